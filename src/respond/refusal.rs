//! Refusals: a person is told what happened and what to do, and a program's operator what rule was broken.

use std::fmt::{Display, Write};

use axum::body::Body;
use compact_str::ToCompactString;
use html_escape::decode_html_entities;
use http::{HeaderName, Response, StatusCode, header};

use super::language::{Html, Texts};
use super::page::{Content, Notice};
use super::redirect::on_this_site;
use super::{PLAIN_TEXT, made, with_header};
use crate::engine::decide::{Case, Help, Reader, Reason, Ruling};
use crate::engine::policy::Action;
use crate::engine::reference::Reference;
use crate::engine::time::seconds_up;

static REFERENCE: HeaderName = HeaderName::from_static("crawlgate-reference");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

pub fn refusal(ruling: &Ruling, reference: Reference, help: Option<&Help>) -> Response<Body> {
    let status = ruling.status.unwrap_or(StatusCode::FORBIDDEN);
    let notice = Notice::new(reference, help);
    let retry = (status == StatusCode::TOO_MANY_REQUESTS).then(|| seconds_up(ruling.wait));
    let mut response = match help.and_then(|help| help.reader.as_ref()) {
        Some(reader) => for_reader(ruling, status, notice, reader),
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
        _ if ruling.case == Case::NoPass => writeln!(text, "This request needs a pass."),
        _ if ruling.case == Case::Passed => writeln!(text, "Send the form again."),
        Some(seconds) => writeln!(text, "Too soon. Try again in {seconds} s."),
        None if ruling.action == Action::Withhold => writeln!(text, "{status}\n"),
        None => writeln!(text, "This request is not allowed."),
    };
    let _ = writeln!(text, "Reason: {}", ruling.why());
    if ruling.case == Case::Ban {
        let _ = writeln!(text, "The ban ends in {} s.", seconds_up(ruling.wait));
    }
    if matches!(ruling.reason, Reason::Robots(_)) {
        text.push_str("This site enforces its /robots.txt.\n");
    }
    let _ = writeln!(text, "Reference: {}", notice.reference);
    text.extend(notice.contact.into_iter().flat_map(|contact| ["Contact: ", contact, "\n"]));
    text
}

/// What happened, and what to do: a heading and its paragraphs, as HTML.
fn wording<'t>(ruling: &Ruling, reader: &Reader, texts: &'t Texts) -> (&'t Html, Vec<String>) {
    let (title, cause) = match ruling.case {
        Case::Rule => (&texts.refused, Some(&texts.blocked_page)),
        Case::Network => (&texts.refused, Some(&texts.blocked_network)),
        Case::Browser => (&texts.refused, Some(&texts.blocked_browser)),
        Case::Ban => (&texts.refused, Some(&texts.banned)),
        Case::OwnLimit => (&texts.too_many, Some(&texts.over_limit)),
        Case::Busy => (&texts.busy, None),
        Case::NoPass => (&texts.refused, Some(&texts.unchecked)),
        Case::Passed => (&texts.ready, None),
    };
    let mut paragraphs = Vec::from_iter(cause.map(Html::to_string));
    match ruling.case {
        Case::Ban | Case::OwnLimit | Case::Busy => {
            paragraphs.push(texts.retry_after(seconds_up(ruling.wait)));
        }
        // In a tab of its own, since this one holds what was typed.
        Case::NoPass if reader.sent_form => paragraphs.push(format!(
            "<a id=\"crawlgate\" href=\"{}\" target=\"_blank\">{}</a>",
            html_escape::encode_double_quoted_attribute(&on_this_site(&ruling.target)),
            texts.check_first
        )),
        _ => {}
    }
    if !reader.sent_form {
        return (title, paragraphs);
    }
    if ruling.case == Case::Busy {
        paragraphs.insert(0, format!("<strong>{title}</strong>"));
    }
    paragraphs.push(texts.resend.to_string());
    (&texts.unsent, paragraphs)
}

fn for_reader(
    ruling: &Ruling,
    status: StatusCode,
    notice: Notice,
    reader: &Reader,
) -> Response<Body> {
    let texts = Texts::accepted_by(reader.languages.as_ref());
    let (title, paragraphs) = wording(ruling, reader, texts);
    if !reader.sees_page {
        // A script may show it.
        let html = format!("{title}\n{}\n{}", paragraphs.join(" "), texts.reference);
        let mut text = format!("{}: {}\n", decode_html_entities(&html), notice.reference);
        if let Some(contact) = notice.contact {
            let _ =
                writeln!(text, "{}: {contact}", decode_html_entities(&texts.contact.to_string()));
        }
        return with_header(made(status, PLAIN_TEXT, text), header::CONTENT_LANGUAGE, texts.tag);
    }
    let paragraphs: String = paragraphs.iter().flat_map(|text| ["<p>", text, "</p>"]).collect();
    let controls =
        if status.is_success() { &"" as &dyn Display } else { &notice.html(texts, true) };
    let content = Content { state: "refused", title, paragraphs: &paragraphs, controls };
    with_header(content.respond(status, None, texts), header::CONTENT_SECURITY_POLICY, POLICY)
}
