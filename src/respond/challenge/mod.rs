//! The pages of a challenge.

use std::fmt::{self, Display};
use std::sync::LazyLock;

use axum::body::Body;
use compact_str::ToCompactString;
use html_escape::encode_double_quoted_attribute as escape;
use http::{HeaderValue, Response, StatusCode, header};
use url::{Position, Url};

use super::language::Texts;
use super::page::{Content, Notice};
use super::{NO_STORE, made, redirect, with_header};
use crate::engine::challenge::{
    BY_CLICK, BY_REDIRECT, BY_WAITING, BY_WAITING_WITH_COOKIES, CARRIER_SECONDS, CLICK_TYPE,
    Exchange, Grade, PARAMETER, PASS_COOKIE, PROBE_COOKIE, Provenance, RETRY_SECONDS, Step,
    Strength, TICKET_SECONDS, Token, answer_url, cookie_line, probe_for,
};
use crate::engine::request::X_ROBOTS_TAG;

/// Adds the fragment to the page's link or form, and follows it unless told to wait.
static FOLLOW: LazyLock<String> = LazyLock::new(|| bare(include_str!("follow.js")));
static SOLVE: LazyLock<String> = LazyLock::new(|| FOLLOW.clone() + &bare(include_str!("solve.js")));
/// nginx by default answers 502 to a head of over 4 KB. The rest is for the headers that are added later.
const MAX_HEAD: usize = 3800;
/// The longest delay of a refresh that takes the page's place in Chromium's history. After a
/// longer one, Back leads to that page, and so forward again.
const IN_PLACE_SECONDS: u64 = 1;

/// No script runs but ours. Styles and images are open to the site, for pages that users supply.
/// It has no `form-action`, which browsers would also apply to the site's redirects after a click.
static POLICY: LazyLock<HeaderValue> = LazyLock::new(|| {
    let hash = [FOLLOW.as_str(), &SOLVE].map(super::csp_hash).join(" ");
    let policy = format!(
        "default-src 'none'; script-src 'self' {hash}; style-src 'self' 'unsafe-inline'; \
         img-src 'self' data:; font-src 'self'; base-uri 'none'"
    );
    HeaderValue::from_static(policy.leak())
});

/// A script without its indentation and comments, which a swarm would be sent millions of times.
fn bare(code: &str) -> String {
    let parts = code.split("/**").map(|part| part.split_once("*/").map_or(part, |(_, rest)| rest));
    let code: String = parts.collect();
    code.split_inclusive('\n').map(str::trim_start).filter(|line| !line.starts_with("//")).collect()
}

/// `restores` says whether the gate will be able to restore the next request's provenance.
pub fn answer(exchange: &Exchange, notice: Notice, https: bool, restores: bool) -> Response<Body> {
    let step = |is_long| Pages { exchange, notice, https, restores, is_long }.step();
    let response = step(false);
    if head_bytes(&response) <= MAX_HEAD { response } else { step(true) }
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
    if let Some(line) = cookie_line(name, value, seconds, https) {
        response.headers_mut().append(header::SET_COOKIE, line);
    }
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

struct Pages<'a> {
    exchange: &'a Exchange,
    notice: Notice<'a>,
    https: bool,
    restores: bool,
    /// Whether the URL is too long for the response's head, so that a page must lead on.
    is_long: bool,
}

impl Pages<'_> {
    fn step(&self) -> Response<Body> {
        let ticket = |grade, way| self.ticket(grade) + way;
        let (state, answer) = match self.exchange.step {
            Step::Script => {
                let kind = HeaderValue::from_static("text/javascript");
                return made(StatusCode::OK, kind, SOLVE.as_str());
            }
            Step::Admit(pass) => return self.admit(pass),
            Step::Ask(Strength::Redirect) if !self.is_long => {
                (None, ticket(Grade::RedirectTicket, BY_REDIRECT))
            }
            Step::Ask(Strength::Redirect) => {
                (Some(State::Cookie), ticket(Grade::RedirectTicket, ""))
            }
            Step::Ask(Strength::Cookie) => (Some(State::Cookie), ticket(Grade::CookieTicket, "")),
            Step::Ask(Strength::Work) => (Some(State::Work), ticket(Grade::WorkTicket, "")),
            Step::Ask(Strength::Click) => {
                (Some(State::Click), ticket(Grade::ClickTicket, BY_CLICK))
            }
            Step::NoCookies => (Some(State::NoCookies), ticket(Grade::CookieTicket, BY_WAITING)),
            Step::Busy => (Some(State::Busy), "again".to_owned()),
            Step::Failed => (Some(State::Failed), "again".to_owned()),
        };
        self.leading(state, &answer)
    }

    fn ticket(&self, grade: Grade) -> String {
        let Exchange { ticket_id, issued, challenges, audience, .. } = self.exchange;
        let id = ticket_id.unwrap_or_else(|| Token::plain_id(fastrand::u64(..)));
        challenges.signer.sign(Token { grade, id, issued: *issued }, audience)
    }

    /// A page, or else a redirect, that leads to the URL with this answer. It sets the cookies that
    /// must come back with that.
    fn leading(&self, state: Option<State>, answer: &str) -> Response<Body> {
        let Exchange { target, provenance, step, .. } = self.exchange;
        let by_page = state.and(Some(provenance));
        let from = by_page.and_then(Provenance::for_url);
        let (next, rest) = answer_url(&redirect::on_this_site(target), from, answer);
        let mut response = match state {
            Some(state) => self.page(state, &next),
            None => redirect::to(StatusCode::TEMPORARY_REDIRECT, next),
        };
        if *step != Step::Failed {
            set_cookie(&mut response, PROBE_COOKIE, probe_for(answer), TICKET_SECONDS, self.https);
            let referer = by_page.and_then(|provenance| provenance.referer_note(target));
            self.set_notes(&mut response, &Vec::from_iter(referer.into_iter().chain(rest)));
        }
        response
    }

    fn set_notes(&self, response: &mut Response<Body>, notes: &[(String, String)]) {
        for (name, value) in notes {
            set_cookie(response, name, value, TICKET_SECONDS, self.https);
        }
        let is_gone = |name: &&String| notes.iter().all(|note| note.0 != **name);
        for name in self.exchange.spent.iter().filter(is_gone) {
            set_cookie(response, name, "", 0, self.https);
        }
    }

    fn admit(&self, pass: Option<Token>) -> Response<Body> {
        let Exchange { target, provenance, audience, challenges, .. } = self.exchange;
        let url = redirect::on_this_site(target);
        let from_page = self.exchange.from_page || self.is_long;
        let is_restored = self.restores && self.exchange.keeps_cookies;
        let mut response = if from_page && self.exchange.is_foreign && !is_restored {
            // Only the visitor's own click may make another site's request look like this one's.
            self.page(State::Confirm, &url)
        } else if self.is_long {
            self.page(State::Cookie, &url)
        } else {
            let back = redirect::to(StatusCode::SEE_OTHER, url);
            match self.exchange.is_at_answer {
                true => with_header(back, header::REFERRER_POLICY, "strict-origin"),
                false => back,
            }
        };
        if let Some(pass) = pass {
            let text = challenges.signer.sign(pass, audience);
            let seconds = challenges.seconds_valid(pass.grade);
            set_cookie(&mut response, PASS_COOKIE, &text, seconds, self.https);
        }
        if from_page && self.restores {
            set_carrier(&mut response, provenance, target, self.https);
        }
        self.set_notes(&mut response, &[]);
        response
    }

    /// A page that leads to `next`.
    fn page(&self, state: State, next: &str) -> Response<Body> {
        let Exchange { step, challenges, languages, .. } = self.exchange;
        let (texts, href) = (Texts::accepted_by(languages.as_ref()), escape(next));
        // Each refresh names a URL, which loses the fragment unless the script is first. One without a URL
        // is no way out: on a URL with a fragment, browsers only scroll, and the page would stay for ever.
        let (name, title, refresh) = match state {
            State::Cookie => ("cookie", &texts.moment, Some(0)),
            State::Work => ("work", &texts.moment, None),
            State::Click => ("click", &texts.confirm, None),
            State::Confirm => ("confirm", &texts.confirm, None),
            State::NoCookies => ("no-cookies", &texts.needs_cookie, Some(RETRY_SECONDS)),
            State::Busy => ("busy", &texts.busy, Some(RETRY_SECONDS)),
            State::Failed => ("failed", &texts.failed, None),
        };
        // An answer may have to travel as the Referer, whatever a proxy in front says, but not to the site.
        let referrer = if matches!(step, Step::Admit(_)) { "strict-origin" } else { "same-origin" };
        let controls = fmt::from_fn(|f| {
            write!(f, "<meta name=\"referrer\" content=\"{referrer}\">")?;
            self.controls(state, &href, texts).fmt(f)?;
            if let Some(seconds) = refresh.filter(|_| self.is_long) {
                refresh_tag(seconds, &href).fmt(f)?;
            }
            let is_end = matches!(step, Step::Failed | Step::Busy | Step::NoCookies);
            self.notice.html(texts, is_end).fmt(f)
        });
        let content = Content {
            state: name,
            title,
            paragraphs: &paragraphs(state, texts),
            controls: &controls,
        };
        let mut response =
            content.respond(StatusCode::TOO_MANY_REQUESTS, challenges.page.as_deref(), texts);
        let retry = refresh.filter(|&seconds| seconds > 0).map(HeaderValue::from);
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_SECURITY_POLICY, POLICY.clone());
        // Lynx does not know `no-store`, and would show this page again in place of the site's.
        headers.insert(header::PRAGMA, const { HeaderValue::from_static("no-cache") });
        headers.insert(&X_ROBOTS_TAG, const { HeaderValue::from_static("noindex") });
        headers
            .insert(header::RETRY_AFTER, retry.unwrap_or(const { HeaderValue::from_static("30") }));
        match refresh.filter(|_| !self.is_long) {
            Some(seconds) => with_header(
                response,
                header::REFRESH,
                [&seconds.to_compact_string(), "; url=", next].concat(),
            ),
            None => response,
        }
    }

    /// The link, form or progress bar that leads to `href`, and the script.
    fn controls(&self, state: State, href: &str, texts: &Texts) -> impl Display {
        let Texts { proceed, try_again, calculating, moment, cookie_lost, retries, .. } = texts;
        let link = move |text| {
            fmt::from_fn(move |f| {
                write!(f, "<p><a id=\"crawlgate\" href=\"{href}\">{text}</a></p>")
            })
        };
        fmt::from_fn(move |f| match state {
            State::Cookie => write!(f, "{}{}", link(proceed), script(&FOLLOW, "", texts)),
            State::Confirm => {
                write!(f, "{}{}", link(proceed), script(&FOLLOW, " data-wait", texts))
            }
            // The answer is in the URL, since forward-auth sees no body.
            State::Click => write!(
                f,
                "<form id=\"crawlgate\" method=\"post\" action=\"{href}\" enctype=\"{CLICK_TYPE}\">\
                 <button>{proceed}</button></form>{}",
                script(&FOLLOW, " data-wait", texts)
            ),
            // The second copy of the script is for a proxy in front that forbids inline ones.
            State::Work => write!(
                f,
                "<progress id=\"crawlgate\" aria-label=\"{calculating}\" data-next=\"{href}\" data-bits=\"{}\" hidden></progress>\
                 {}<script src=\"?{PARAMETER}script\" async></script>\
                 <noscript>{}<p><a href=\"{href}{BY_WAITING}\">{try_again}</a></p></noscript>",
                self.exchange.challenges.difficulty,
                script(&SOLVE, "", texts),
                refresh_tag(IN_PLACE_SECONDS, format_args!("{href}{BY_WAITING}"))
            ),
            // The script of these two is a little sooner than their refresh, and keeps the fragment.
            State::Busy => write!(
                f,
                "{}<script id=\"crawlgate-script\" data-delay=\"{RETRY_SECONDS}\">{}</script>",
                link(try_again),
                *FOLLOW
            ),
            State::NoCookies => {
                let lost = format_args!(
                    " data-delay=\"{RETRY_SECONDS}\" data-moment=\"{moment}\" \
                     data-lost=\"{cookie_lost} {retries}\" data-kept=\"{BY_WAITING_WITH_COOKIES}\""
                );
                let (script, sooner) =
                    (script(&FOLLOW, lost, texts), refresh_tag(IN_PLACE_SECONDS, href));
                write!(f, "{}{script}<noscript>{sooner}</noscript>", link(try_again))
            }
            State::Failed if self.exchange.is_cut => write!(f, "<p>{}.</p>", texts.needs_cookie),
            State::Failed => link(try_again).fmt(f),
        })
    }
}

/// What stands below the heading.
fn paragraphs(state: State, texts: &Texts) -> impl Display {
    // The script changes this paragraph, and the heading before it.
    const STATUS: &str = "<p id=\"crawlgate-text\" role=\"status\">";
    let Texts { checking, calculating, needs_script, allow_cookies, retries, .. } = texts;
    fmt::from_fn(move |f| match state {
        State::Cookie => write!(f, "{STATUS}{checking}</p>"),
        State::Work => write!(
            f,
            "{STATUS}{checking} {calculating}</p><noscript><p><strong>{needs_script}</strong></p></noscript>"
        ),
        State::Click => write!(f, "{STATUS}{}</p>", texts.press),
        State::Confirm => write!(f, "{STATUS}{}</p>", texts.from_elsewhere),
        State::NoCookies => write!(f, "{STATUS}{allow_cookies} {retries}</p>"),
        State::Busy => write!(f, "{STATUS}{retries}</p>"),
        State::Failed => Ok(()),
    })
}

fn refresh_tag(seconds: u64, href: impl Display) -> impl Display {
    fmt::from_fn(move |f| {
        write!(f, "<meta http-equiv=\"refresh\" content=\"{seconds}; url={href}\">")
    })
}

/// The script, with the texts that it shows if the page stays after its browser has passed.
fn script(
    code: &str,
    attributes: impl Display,
    Texts { checked, if_file, .. }: &Texts,
) -> impl Display {
    fmt::from_fn(move |f| {
        write!(
            f,
            "<script id=\"crawlgate-script\" data-checked=\"{checked}\" data-file=\"{if_file}\"{attributes}>{code}</script>\
         <noscript><p>{if_file}</p></noscript>"
        )
    })
}
