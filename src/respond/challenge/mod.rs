//! The pages of a challenge.

use std::sync::LazyLock;

use axum::body::Body;
use http::{Response, StatusCode, header};

use super::{HTML, PLAIN_TEXT, made, redirect, with_header};
use crate::engine::challenge::{
    Challenges, Exchange, Grade, PARAMETER, PASS_COOKIE, PROBE_COOKIE, Step, Strength,
    TICKET_SECONDS, Token,
};
use crate::engine::request::X_ROBOTS_TAG;

const PAGE: &str = include_str!("page.html");
const SCRIPT: &str = include_str!("solve.js");

/// No script runs but ours. Styles and images are open to the site, for pages that users supply.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    let hash = super::csp_hash(SCRIPT);
    format!(
        "default-src 'none'; script-src 'self' {hash}; style-src 'self' 'unsafe-inline'; \
         img-src 'self' data:; font-src 'self'; base-uri 'none'; form-action 'none'"
    )
});

pub fn answer(exchange: &Exchange, https: bool) -> Response<Body> {
    Pages { exchange, challenges: &exchange.challenges, https }.answer()
}

struct Pages<'a> {
    exchange: &'a Exchange,
    challenges: &'a Challenges,
    https: bool,
}

impl Pages<'_> {
    fn answer(&self) -> Response<Body> {
        let asked_for = redirect::on_this_site(&self.exchange.target);
        let again = format!(
            "<p><a href=\"{}\">Try again</a></p>",
            html_escape::encode_double_quoted_attribute(&asked_for)
        );
        match self.exchange.step {
            Step::Ask(strength) => self.ask(strength, &asked_for),
            Step::Script => {
                made(StatusCode::OK, header::HeaderValue::from_static("text/javascript"), SCRIPT)
            }
            Step::NoCookies => self.page("no-cookies", include_str!("no-cookies.html"), &again),
            Step::Failed => self.page("failed", include_str!("failed.html"), &again),
            Step::Admit(pass) => {
                let response = with_header(
                    made(StatusCode::SEE_OTHER, PLAIN_TEXT, ""),
                    header::LOCATION,
                    asked_for,
                );
                let Some(pass) = pass else { return response };
                let text = self.challenges.signer.sign(pass, &self.exchange.audience);
                self.with_cookie(
                    response,
                    PASS_COOKIE,
                    &text,
                    self.challenges.seconds_valid(pass.grade),
                )
            }
        }
    }

    fn ask(&self, strength: Strength, asked_for: &str) -> Response<Body> {
        let grade =
            if strength == Strength::Work { Grade::WorkTicket } else { Grade::CookieTicket };
        let ticket = Token { grade, id: fastrand::u64(..), issued: self.exchange.now.seconds() };
        let ticket = self.challenges.signer.sign(ticket, &self.exchange.audience);
        let next = format!(
            "{asked_for}{}{PARAMETER}{ticket}",
            if asked_for.contains('?') { '&' } else { '?' }
        );
        let link = html_escape::encode_double_quoted_attribute(&next);
        let response = match strength {
            Strength::Cookie => {
                let controls = format!(
                    "<p><a id=\"crawlgate\" href=\"{link}\">Continue</a></p><script>{SCRIPT}</script>"
                );
                with_header(
                    self.page("cookie", include_str!("cookie.html"), &controls),
                    header::REFRESH,
                    format!("0; url={next}"),
                )
            }
            Strength::Work => {
                // The second copy of the script is for a proxy in front that forbids inline ones.
                let controls = format!(
                    "<progress id=\"crawlgate\" aria-label=\"Checking\" data-next=\"{link}\" data-bits=\"{}\" hidden></progress>\
                     <script>{SCRIPT}</script><script src=\"?{PARAMETER}script\" async></script>",
                    self.challenges.difficulty,
                );
                self.page("work", include_str!("work.html"), &controls)
            }
        };
        self.with_cookie(response, PROBE_COOKIE, "1", TICKET_SECONDS)
    }

    fn page(&self, state: &str, message: &str, controls: &str) -> Response<Body> {
        let template = self.challenges.page.as_deref().unwrap_or(PAGE);
        // The controls hold the client's text, so they go in last and are never searched.
        let html = template
            .replace("{{state}}", state)
            .replace("{{message}}", message)
            .replace("{{challenge}}", controls);
        let response = with_header(
            made(StatusCode::TOO_MANY_REQUESTS, HTML, html),
            header::CONTENT_SECURITY_POLICY,
            POLICY.as_str(),
        );
        // Lynx does not know `no-store`, and would show this page again in place of the site's.
        let response = with_header(response, header::PRAGMA, "no-cache");
        with_header(
            with_header(response, X_ROBOTS_TAG.clone(), "noindex"),
            header::RETRY_AFTER,
            "30",
        )
    }

    fn with_cookie(
        &self,
        response: Response<Body>,
        name: &str,
        value: &str,
        seconds: u64,
    ) -> Response<Body> {
        let secure = if self.https { "; Secure" } else { "" };
        with_header(
            response,
            header::SET_COOKIE,
            format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"),
        )
    }
}
