//! The pages of a challenge.

use std::fmt::Display;
use std::sync::LazyLock;

use axum::body::Body;
use http::{HeaderValue, Response, StatusCode, header};
use url::{Position, Url};

use super::language::{Html, Texts};
use super::page::{self, Notice};
use super::{NO_STORE, PLAIN_TEXT, made, redirect, with_header};
use crate::engine::challenge::{
    BY_CLICK, BY_REDIRECT, BY_WAITING, BY_WAITING_WITH_COOKIES, CARRIER_SECONDS, CLICK_TYPE,
    Challenges, Exchange, Grade, PARAMETER, PASS_COOKIE, PROBE_COOKIE, Provenance, RETRY_SECONDS,
    Step, Strength, TICKET_SECONDS, Token, answer_url, probe_for,
};
use crate::engine::request::X_ROBOTS_TAG;

/// Adds the fragment to the page's link or form, and follows it unless told to wait.
const FOLLOW: &str = include_str!("follow.js");
const SOLVE: &str = concat!(include_str!("follow.js"), include_str!("solve.js"));
/// nginx by default answers 502 to a head of over 4 KB. The rest is for the headers that are added later.
const MAX_HEAD: usize = 3800;
/// The longest delay of a refresh that takes the page's place in Chromium's history. After a
/// longer one, Back leads to that page, and so forward again.
const IN_PLACE_SECONDS: u64 = 1;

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
    let challenges = &exchange.challenges;
    let pages = Pages { exchange, challenges, notice, https, restores, is_long: false };
    let response = pages.step();
    if head_bytes(&response) <= MAX_HEAD {
        response
    } else {
        Pages { is_long: true, ..pages }.step()
    }
}

fn head_bytes(response: &Response<Body>) -> usize {
    response.headers().iter().map(|(name, value)| name.as_str().len() + value.len() + 4).sum()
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
        let target = &next[Position::BeforePath..Position::AfterQuery];
        if head_bytes(response) + provenance.carrier(target, 0).1.len() > MAX_HEAD {
            provenance.shorten();
        }
        set_carrier(response, &provenance, target, https);
        response.headers_mut().insert(header::CACHE_CONTROL, NO_STORE);
    }
    // It soon expires by itself, which is better than a 502.
    if head_bytes(response) <= MAX_HEAD {
        set_cookie(response, &name, "", 0, https);
    }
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

fn refresh_tag(seconds: u64, url: &str) -> String {
    let url = html_escape::encode_double_quoted_attribute(url);
    format!("<meta http-equiv=\"refresh\" content=\"{seconds}; url={url}\">")
}

/// The script, with the texts that it shows if the page stays after its browser has passed.
fn script(code: &str, attributes: &str, Texts { checked, if_file, .. }: &Texts) -> String {
    format!(
        "<script id=\"crawlgate-script\" data-checked=\"{checked}\" data-file=\"{if_file}\"{attributes}>{code}</script>\
         <noscript><p>{if_file}</p></noscript>"
    )
}

/// The answer is in the URL, since forward-auth sees no body.
fn button(next: &str, texts @ Texts { proceed, .. }: &Texts) -> String {
    let action = html_escape::encode_double_quoted_attribute(next);
    format!(
        "<form id=\"crawlgate\" method=\"post\" action=\"{action}\" enctype=\"{CLICK_TYPE}\"><button>{proceed}</button></form>{}",
        script(FOLLOW, " data-wait", texts)
    )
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
        // The script changes this paragraph, and the heading before it.
        let status =
            |text: &dyn Display| format!("<p id=\"crawlgate-text\" role=\"status\">{text}</p>");
        match self {
            Self::Cookie => ("cookie", &texts.moment, status(checking)),
            Self::Work => {
                let notice = format!("<noscript><p><strong>{needs_script}</strong></p></noscript>");
                ("work", &texts.moment, status(&format_args!("{checking} {calculating}")) + &notice)
            }
            Self::Click => ("click", &texts.confirm, status(&texts.press)),
            Self::Confirm => ("confirm", &texts.confirm, status(&texts.from_elsewhere)),
            Self::NoCookies => (
                "no-cookies",
                &texts.needs_cookie,
                status(&format_args!("{allow_cookies} {retries}")),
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
    restores: bool,
    /// Whether the URL is too long for the response's head, so that a page must lead on.
    is_long: bool,
}

impl Pages<'_> {
    fn step(&self) -> Response<Body> {
        match self.exchange.step {
            Step::Ask(strength) => self.ask(strength),
            Step::Script => {
                made(StatusCode::OK, HeaderValue::from_static("text/javascript"), SOLVE)
            }
            Step::NoCookies => {
                self.retry(State::NoCookies, &(self.ticket(Grade::CookieTicket) + BY_WAITING))
            }
            Step::Busy => self.retry(State::Busy, "again"),
            Step::Failed if self.exchange.is_cut => {
                self.page(State::Failed, |texts| format!("<p>{}.</p>", texts.needs_cookie))
            }
            Step::Failed => self.leading("again", |next| {
                self.page(State::Failed, |texts| link(next, &texts.try_again))
            }),
            Step::Admit(pass) => self.admit(pass),
        }
    }

    /// A response that leads to the URL with this answer, and the cookies that must come back with it.
    fn leading(
        &self,
        answer: &str,
        respond: impl FnOnce(&str) -> Response<Body>,
    ) -> Response<Body> {
        let Exchange { target, provenance, step, .. } = self.exchange;
        let by_page = Some(provenance).filter(|_| !answer.ends_with(BY_REDIRECT));
        let (url, rest) =
            answer_url(&redirect::on_this_site(target), by_page.and_then(Provenance::for_url));
        let mut response = respond(&(url + answer));
        if *step != Step::Failed {
            set_cookie(&mut response, PROBE_COOKIE, &probe_for(answer), TICKET_SECONDS, self.https);
            let referer = by_page.and_then(|provenance| provenance.referer_note(target));
            self.set_notes(&mut response, &Vec::from_iter(referer.into_iter().chain(rest)));
        }
        response
    }

    fn set_notes(&self, response: &mut Response<Body>, notes: &[(String, String)]) {
        for (name, value) in notes {
            set_cookie(response, name, value, TICKET_SECONDS, self.https);
        }
        for name in
            self.exchange.spent.iter().filter(|&name| notes.iter().all(|note| note.0 != *name))
        {
            set_cookie(response, name, "", 0, self.https);
        }
    }

    fn admit(&self, pass: Option<Token>) -> Response<Body> {
        let Exchange { target, provenance, audience, .. } = self.exchange;
        let url = redirect::on_this_site(target);
        let from_page = self.exchange.from_page || self.is_long;
        let is_restored = self.restores && self.exchange.keeps_cookies;
        let mut response = if from_page && self.exchange.is_foreign && !is_restored {
            // Only the visitor's own click may make another site's request look like this one's.
            self.page(State::Confirm, |texts| {
                link(&url, &texts.proceed) + &script(FOLLOW, " data-wait", texts)
            })
        } else if self.is_long {
            self.moment(&url)
        } else {
            let back =
                with_header(made(StatusCode::SEE_OTHER, PLAIN_TEXT, ""), header::LOCATION, url);
            match self.exchange.is_at_answer {
                true => with_header(back, header::REFERRER_POLICY, "strict-origin"),
                false => back,
            }
        };
        if let Some(pass) = pass {
            let text = self.challenges.signer.sign(pass, audience);
            let seconds = self.challenges.seconds_valid(pass.grade);
            set_cookie(&mut response, PASS_COOKIE, &text, seconds, self.https);
        }
        if from_page && self.restores {
            set_carrier(&mut response, provenance, target, self.https);
        }
        self.set_notes(&mut response, &[]);
        response
    }

    fn ticket(&self, grade: Grade) -> String {
        let id = self.exchange.ticket_id.unwrap_or_else(|| Token::plain_id(fastrand::u64(..)));
        let ticket = Token { grade, id, issued: self.exchange.issued };
        self.challenges.signer.sign(ticket, &self.exchange.audience)
    }

    // Each refresh names a URL, which loses the fragment unless the script is first. One without a URL
    // is no way out: on a URL with a fragment, browsers only scroll, and the page would stay for ever.
    fn refreshing(
        &self,
        state: State,
        seconds: u64,
        next: &str,
        controls: impl FnOnce(&Texts) -> String,
    ) -> Response<Body> {
        match self.is_long {
            true => self.page(state, |texts| controls(texts) + &refresh_tag(seconds, next)),
            false => with_header(
                self.page(state, controls),
                header::REFRESH,
                format!("{seconds}; url={next}"),
            ),
        }
    }

    /// A page that leads on at once.
    fn moment(&self, next: &str) -> Response<Body> {
        self.refreshing(State::Cookie, 0, next, |texts| {
            link(next, &texts.proceed) + &script(FOLLOW, "", texts)
        })
    }

    /// A page that gives this answer after a while. Its script is a little sooner, and keeps the fragment.
    fn retry(&self, state: State, answer: &str) -> Response<Body> {
        let controls = |next: &str, texts @ Texts { moment, cookie_lost, retries, .. }: &Texts| {
            let (link, delay) =
                (link(next, &texts.try_again), format!(" data-delay=\"{RETRY_SECONDS}\""));
            if matches!(state, State::Busy) {
                return format!("{link}<script id=\"crawlgate-script\"{delay}>{FOLLOW}</script>");
            }
            let lost = format!(
                "{delay} data-moment=\"{moment}\" data-lost=\"{cookie_lost} {retries}\" data-kept=\"{BY_WAITING_WITH_COOKIES}\""
            );
            let (script, sooner) =
                (script(FOLLOW, &lost, texts), refresh_tag(IN_PLACE_SECONDS, next));
            format!("{link}{script}<noscript>{sooner}</noscript>")
        };
        let mut page = self.leading(answer, |next| {
            self.refreshing(state, RETRY_SECONDS, next, |texts| controls(next, texts))
        });
        page.headers_mut().insert(header::RETRY_AFTER, RETRY_SECONDS.into());
        page
    }

    fn ask(&self, strength: Strength) -> Response<Body> {
        let ticket = self.ticket(match strength {
            Strength::Redirect => Grade::RedirectTicket,
            Strength::Cookie => Grade::CookieTicket,
            Strength::Work => Grade::WorkTicket,
            Strength::Click => Grade::ClickTicket,
        });
        match strength {
            Strength::Redirect if !self.is_long => self.leading(&(ticket + BY_REDIRECT), |next| {
                with_header(
                    made(StatusCode::TEMPORARY_REDIRECT, PLAIN_TEXT, ""),
                    header::LOCATION,
                    next,
                )
            }),
            Strength::Redirect | Strength::Cookie => {
                self.leading(&ticket, |next| self.moment(next))
            }
            Strength::Work => self
                .leading(&ticket, |next| self.page(State::Work, |texts| self.solver(next, texts))),
            Strength::Click => self.leading(&(ticket + BY_CLICK), |next| {
                self.page(State::Click, |texts| button(next, texts))
            }),
        }
    }

    fn solver(&self, next: &str, texts @ Texts { calculating, try_again, .. }: &Texts) -> String {
        let (link, bits) =
            (html_escape::encode_double_quoted_attribute(next), self.challenges.difficulty);
        let (script, refresh) = (
            script(SOLVE, "", texts),
            refresh_tag(IN_PLACE_SECONDS, &format!("{next}{BY_WAITING}")),
        );
        // The second copy of the script is for a proxy in front that forbids inline ones.
        format!(
            "<progress id=\"crawlgate\" aria-label=\"{calculating}\" data-next=\"{link}\" data-bits=\"{bits}\" hidden></progress>\
             {script}<script src=\"?{PARAMETER}script\" async></script>\
             <noscript>{refresh}<p><a href=\"{link}{BY_WAITING}\">{try_again}</a></p></noscript>"
        )
    }

    fn page(&self, state: State, controls: impl FnOnce(&Texts) -> String) -> Response<Body> {
        let texts =
            Texts::accepted_by(self.exchange.languages.as_ref().map_or(b"", HeaderValue::as_bytes));
        let (state, title, paragraphs) = state.wording(texts);
        let is_end = matches!(self.exchange.step, Step::Failed | Step::Busy | Step::NoCookies);
        // An answer may have to travel as the Referer, whatever a proxy in front says, but not to the site.
        let policy = if matches!(self.exchange.step, Step::Admit(_)) {
            "strict-origin"
        } else {
            "same-origin"
        };
        let (controls, notice) = (controls(texts), self.notice.html(texts, is_end));
        let controls = format!("<meta name=\"referrer\" content=\"{policy}\">{controls}{notice}");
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
