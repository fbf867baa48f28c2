//! The pages of a challenge.

use std::sync::LazyLock;

use axum::body::Body;
use http::{HeaderValue, Response, StatusCode, header};
use url::{Position, Url};

use super::language::{Html, Texts};
use super::page::{self, Notice};
use super::{NO_STORE, PLAIN_TEXT, made, redirect, with_header};
use crate::engine::challenge::{
    BY_CLICK, BY_REDIRECT, BY_WAITING, CARRIER_SECONDS, Challenges, Exchange, Grade, PARAMETER,
    PASS_COOKIE, PROBE_COOKIE, PROVENANCE_PARAMETER, Provenance, RETRY_SECONDS, Step, Strength,
    TICKET_SECONDS, Token,
};
use crate::engine::request::X_ROBOTS_TAG;

/// Adds the fragment to the page's link or form, and follows it unless told to wait.
const FOLLOW: &str = include_str!("follow.js");
const SOLVE: &str = include_str!("solve.js");

/// No script runs but ours. Styles and images are open to the site, for pages that users supply.
/// It has no `form-action`, which browsers would also apply to the site's redirects after a click.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    let hash = [FOLLOW, SOLVE].map(super::csp_hash).join(" ");
    format!(
        "default-src 'none'; script-src 'self' {hash}; style-src 'self' 'unsafe-inline'; \
         img-src 'self' data:; font-src 'self'; base-uri 'none'"
    )
});

/// `restores` says whether the gate will be able to restore the next request's provenance.
pub fn answer(exchange: &Exchange, notice: Notice, https: bool, restores: bool) -> Response<Body> {
    let pages = Pages { exchange, challenges: &exchange.challenges, notice, https };
    match exchange.step {
        Step::Ask(strength) => pages.ask(strength),
        Step::Script => made(StatusCode::OK, HeaderValue::from_static("text/javascript"), SOLVE),
        Step::NoCookies => {
            let ticket = pages.ticket(Grade::CookieTicket);
            pages.retry(State::NoCookies, &format!("{ticket}{BY_WAITING}"))
        }
        Step::Busy => pages.retry(State::Busy, "again"),
        Step::Failed => {
            pages.page(State::Failed, |texts| link(&pages.answer_url("again"), &texts.try_again))
        }
        Step::Admit(pass) => pages.admit(pass, restores),
    }
}

/// Uses up the carrier that a request came with. A redirect hands its provenance on, since the
/// browser goes on as if from the challenge's page.
pub fn pass_carrier_on(
    response: &mut Response<Body>,
    (name, mut provenance): (String, Provenance),
    url: &str,
    https: bool,
) {
    let next = || {
        let (url, location) = (Url::parse(url).ok()?, response.headers().get(header::LOCATION)?);
        let next = url.join(str::from_utf8(location.as_bytes()).ok()?).ok()?;
        (next.host() == url.host() && response.status().is_redirection()).then_some(next)
    };
    if let Some(next) = next() {
        provenance.allow_cookies_set_by(response.headers());
        set_carrier(
            response,
            &provenance,
            &next[Position::BeforePath..Position::AfterQuery],
            https,
        );
        response.headers_mut().insert(header::CACHE_CONTROL, NO_STORE);
    }
    set_cookie(response, &name, "", 0, https);
}

fn set_carrier(response: &mut Response<Body>, provenance: &Provenance, target: &str, https: bool) {
    let (name, value) = provenance.carrier(target, fastrand::u32(..));
    set_cookie(response, &name, &value, CARRIER_SECONDS, https);
}

fn set_cookie(response: &mut Response<Body>, name: &str, value: &str, seconds: u64, https: bool) {
    if let Some(line) = crate::engine::challenge::cookie_line(name, value, seconds, https) {
        response.headers_mut().append(header::SET_COOKIE, line);
    }
}

fn link(url: &str, text: &Html) -> String {
    let url = html_escape::encode_double_quoted_attribute(url);
    format!("<p><a id=\"crawlgate\" href=\"{url}\">{text}</a></p>")
}

/// Which page is shown.
#[derive(Clone, Copy)]
enum State {
    Cookie,
    Work,
    Click,
    Confirm,
    NoCookies,
    Busy,
    Failed,
}

impl State {
    /// Its name, its heading, and the paragraphs below that.
    fn wording(self, texts: &Texts) -> (&'static str, &Html, String) {
        let Texts { checking, calculating, needs_script, allow_cookies, retries, .. } = texts;
        let status = |text: &Html| format!("<p role=\"status\">{text}</p>");
        match self {
            Self::Cookie => ("cookie", &texts.moment, status(checking)),
            Self::Work => {
                let notice = format!("<noscript><p><strong>{needs_script}</strong></p></noscript>");
                (
                    "work",
                    &texts.moment,
                    format!("<p role=\"status\">{checking} {calculating}</p>{notice}"),
                )
            }
            Self::Click => ("click", &texts.confirm, format!("<p>{}</p>", texts.press)),
            Self::Confirm => ("confirm", &texts.confirm, String::new()),
            Self::NoCookies => (
                "no-cookies",
                &texts.needs_cookie,
                format!("<p>{allow_cookies}</p>{}", status(retries)),
            ),
            Self::Busy => ("busy", &texts.busy, status(retries)),
            Self::Failed => ("failed", &texts.failed, String::new()),
        }
    }
}

struct Pages<'a> {
    exchange: &'a Exchange,
    challenges: &'a Challenges,
    notice: Notice<'a>,
    https: bool,
}

impl Pages<'_> {
    fn url_with(&self, parameters: &str) -> String {
        let url = redirect::on_this_site(&self.exchange.target);
        format!("{url}{}{parameters}", if url.contains('?') { '&' } else { '?' })
    }

    /// Where one of our pages leads.
    fn answer_url(&self, answer: &str) -> String {
        let provenance = self.exchange.provenance.for_url();
        let provenance = provenance.map(|text| format!("{PROVENANCE_PARAMETER}{text}&"));
        self.url_with(&format!("{}{PARAMETER}{answer}", provenance.unwrap_or_default()))
    }

    fn admit(&self, pass: Option<Token>, restores: bool) -> Response<Body> {
        let Exchange { target, provenance, audience, .. } = self.exchange;
        let url = redirect::on_this_site(target);
        let mut response = if self.exchange.is_foreign && !(restores && self.exchange.keeps_cookies)
        {
            // Only the visitor's own click may make another site's request look like this one's.
            self.page(State::Confirm, |texts| {
                format!("{}<script data-wait>{FOLLOW}</script>", link(&url, &texts.proceed))
            })
        } else {
            with_header(made(StatusCode::SEE_OTHER, PLAIN_TEXT, ""), header::LOCATION, url)
        };
        if let Some(pass) = pass {
            let text = self.challenges.signer.sign(pass, audience);
            let seconds = self.challenges.seconds_valid(pass.grade);
            set_cookie(&mut response, PASS_COOKIE, &text, seconds, self.https);
        }
        if self.exchange.from_page && restores {
            set_carrier(&mut response, provenance, target, self.https);
        }
        response
    }

    fn ticket(&self, grade: Grade) -> String {
        let id = self.exchange.ticket_id.unwrap_or_else(|| Token::plain_id(fastrand::u64(..)));
        let ticket = Token { grade, id, issued: self.exchange.now.seconds() };
        self.challenges.signer.sign(ticket, &self.exchange.audience)
    }

    /// A page that gives this answer after a while. Its script is a little sooner, and keeps the fragment.
    fn retry(&self, state: State, answer: &str) -> Response<Body> {
        let next = self.answer_url(answer);
        let mut page = self.page(state, |texts| {
            let link = link(&next, &texts.try_again);
            format!("{link}<script data-delay=\"{RETRY_SECONDS}\">{FOLLOW}</script>")
        });
        page.headers_mut().insert(header::RETRY_AFTER, RETRY_SECONDS.into());
        self.with_probe(
            with_header(page, header::REFRESH, format!("{RETRY_SECONDS}; url={next}")),
            answer,
        )
    }

    fn with_probe(&self, mut response: Response<Body>, answer: &str) -> Response<Body> {
        let probe = self.exchange.provenance.for_probe(&self.exchange.target, answer);
        set_cookie(&mut response, PROBE_COOKIE, &probe, TICKET_SECONDS, self.https);
        response
    }

    // Each refresh names a URL, which loses the fragment unless the script is first. One without a URL
    // is no way out: on a URL with a fragment, browsers only scroll, and the page would stay for ever.
    fn ask(&self, strength: Strength) -> Response<Body> {
        let ticket = self.ticket(match strength {
            Strength::Redirect => Grade::RedirectTicket,
            Strength::Cookie => Grade::CookieTicket,
            Strength::Work => Grade::WorkTicket,
            Strength::Click => Grade::ClickTicket,
        });
        let response = match strength {
            Strength::Redirect => {
                let next = self.url_with(&format!("{PARAMETER}{ticket}{BY_REDIRECT}"));
                with_header(
                    made(StatusCode::TEMPORARY_REDIRECT, PLAIN_TEXT, ""),
                    header::LOCATION,
                    next,
                )
            }
            Strength::Cookie => {
                let next = self.answer_url(&ticket);
                let page = self.page(State::Cookie, |texts| {
                    format!("{}<script>{FOLLOW}</script>", link(&next, &texts.proceed))
                });
                with_header(page, header::REFRESH, format!("0; url={next}"))
            }
            Strength::Work => self.page(State::Work, |texts| self.solver(&ticket, texts)),
            Strength::Click => self.page(State::Click, |texts| self.button(&ticket, texts)),
        };
        self.with_probe(response, &ticket)
    }

    /// The answer is in the URL, since forward-auth sees no body.
    fn button(&self, ticket: &str, Texts { proceed, .. }: &Texts) -> String {
        let next = self.answer_url(&format!("{ticket}{BY_CLICK}"));
        let action = html_escape::encode_double_quoted_attribute(&next);
        format!(
            "<form id=\"crawlgate\" method=\"post\" action=\"{action}\"><button>{proceed}</button></form>\
             <script data-wait>{FOLLOW}</script>"
        )
    }

    fn solver(&self, ticket: &str, Texts { calculating, try_again, .. }: &Texts) -> String {
        let (next, bits) = (self.answer_url(ticket), self.challenges.difficulty);
        let link = html_escape::encode_double_quoted_attribute(&next);
        // The second copy of the script is for a proxy in front that forbids inline ones.
        format!(
            "<progress id=\"crawlgate\" aria-label=\"{calculating}\" data-next=\"{link}\" data-bits=\"{bits}\" hidden></progress>\
             <script>{SOLVE}</script><script src=\"?{PARAMETER}script\" async></script>\
             <noscript><meta http-equiv=\"refresh\" content=\"{RETRY_SECONDS}; url={link}{BY_WAITING}\">\
             <p><a href=\"{link}{BY_WAITING}\">{try_again}</a></p></noscript>"
        )
    }

    fn page(&self, state: State, controls: impl FnOnce(&Texts) -> String) -> Response<Body> {
        let texts =
            Texts::accepted_by(self.exchange.languages.as_ref().map_or(b"", HeaderValue::as_bytes));
        let (state, title, paragraphs) = state.wording(texts);
        let is_end = matches!(self.exchange.step, Step::Failed | Step::Busy | Step::NoCookies);
        let controls = controls(texts) + &self.notice.html(texts, is_end);
        let content = page::Content { state, title, paragraphs: &paragraphs, controls: &controls };
        let response =
            content.respond(StatusCode::TOO_MANY_REQUESTS, self.challenges.page.as_deref(), texts);
        let response = with_header(response, header::CONTENT_SECURITY_POLICY, POLICY.as_str());
        // Lynx does not know `no-store`, and would show this page again in place of the site's.
        let response = with_header(response, header::PRAGMA, HeaderValue::from_static("no-cache"));
        with_header(
            with_header(response, X_ROBOTS_TAG.clone(), HeaderValue::from_static("noindex")),
            header::RETRY_AFTER,
            HeaderValue::from_static("30"),
        )
    }
}
