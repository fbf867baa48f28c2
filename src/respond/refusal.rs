//! Refusals: a page for a person, and text that tells a crawler's operator what rule was broken.

use std::fmt::Write;

use axum::body::Body;
use compact_str::ToCompactString;
use http::{HeaderName, Response, StatusCode, header};

use super::language::Texts;
use super::page::{Content, Notice};
use super::{PLAIN_TEXT, made, with_header};
use crate::engine::decide::{Help, Reason, Ruling};
use crate::engine::policy::Action;
use crate::engine::reference::Reference;
use crate::engine::time::seconds_up;

static REFERENCE: HeaderName = HeaderName::from_static("crawlgate-reference");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

pub fn refusal(ruling: &Ruling, reference: Reference, help: Option<&Help>) -> Response<Body> {
    let status = ruling.status.unwrap_or(StatusCode::FORBIDDEN);
    let notice = Notice { reference, contact: help.and_then(|help| help.contact.as_deref()) };
    let retry = (status == StatusCode::TOO_MANY_REQUESTS).then(|| seconds_up(ruling.wait));
    let mut response = match help.and_then(|help| help.page.as_ref()) {
        Some(languages) => page(ruling, status, notice, Texts::accepted_by(languages.as_bytes())),
        None => made(status, PLAIN_TEXT, text(ruling, status, retry, notice)),
    };
    response.headers_mut().extend(retry.map(|seconds| (header::RETRY_AFTER, seconds.into())));
    with_reference(response, reference)
}

pub fn with_reference(response: Response<Body>, reference: Reference) -> Response<Body> {
    with_header(response, REFERENCE.clone(), reference.to_compact_string().as_str())
}

fn text(ruling: &Ruling, status: StatusCode, retry: Option<u64>, notice: Notice) -> String {
    let mut text = String::with_capacity(224);
    let _ = match retry {
        Some(seconds) => writeln!(text, "Too soon. Try again in {seconds} s."),
        None if ruling.action == Action::Withhold => writeln!(text, "{status}\n"),
        None => writeln!(text, "This request is not allowed."),
    };
    let _ = writeln!(text, "Reason: {}", ruling.why());
    if matches!(ruling.reason, Reason::Robots(_)) {
        text.push_str("This site enforces its /robots.txt.\n");
    }
    let _ = writeln!(text, "Reference: {}", notice.reference);
    text.extend(notice.contact.into_iter().flat_map(|contact| ["Contact: ", contact, "\n"]));
    text
}

fn page(ruling: &Ruling, status: StatusCode, notice: Notice, texts: &Texts) -> Response<Body> {
    let (title, wait) = match status {
        StatusCode::TOO_MANY_REQUESTS => {
            (&texts.busy, format!("<p>{} ({} s)</p>", texts.try_again, seconds_up(ruling.wait)))
        }
        _ => (&texts.refused, String::new()),
    };
    let reason = ruling.why().to_string();
    let paragraphs = format!(
        "{wait}<p lang=\"en\" dir=\"ltr\">Reason: {}</p>",
        html_escape::encode_text(&reason)
    );
    let content = Content {
        state: "refused",
        title,
        paragraphs: &paragraphs,
        controls: &notice.html(texts, true),
    };
    with_header(content.respond(status, None, texts), header::CONTENT_SECURITY_POLICY, POLICY)
}
