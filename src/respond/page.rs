//! The small page that people get from the gate, and the reference on it.

use axum::body::Body;
use html_escape::encode_double_quoted_attribute as escape;
use http::{Response, StatusCode, header};

use super::language::{Html, Texts};
use super::{HTML, made, with_header};
use crate::engine::reference::Reference;

const PAGE: &str = include_str!("page.html");

pub struct Content<'a> {
    pub state: &'a str,
    pub title: &'a Html,
    pub paragraphs: &'a str,
    pub controls: &'a str,
}

/// What a visitor can quote, and to whom.
#[derive(Clone, Copy)]
pub struct Notice<'a> {
    pub reference: Reference,
    pub contact: Option<&'a str>,
}

impl Content<'_> {
    /// `template` is the user's own page.
    pub fn respond(
        self,
        status: StatusCode,
        template: Option<&str>,
        texts: &Texts,
    ) -> Response<Body> {
        let Self { state, title, paragraphs, controls } = self;
        let values = [
            ("{{lang}}", texts.tag),
            ("{{dir}}", texts.dir.as_str()),
            ("{{title}}", title.as_str()),
            ("{{state}}", state),
            ("{{message}}", &format!("<h1>{title}</h1>\n{paragraphs}\n")),
            ("{{challenge}}", controls),
        ];
        let response = made(status, HTML, fill(template.unwrap_or(PAGE), &values));
        with_header(response, header::CONTENT_LANGUAGE, texts.tag)
    }
}

impl Notice<'_> {
    /// `invites` also says whom to give it to, if the owner can be reached.
    pub fn html(self, texts: &Texts, invites: bool) -> String {
        let mut html =
            format!("<p><small>{}: <code dir=\"ltr\">{}</code>", texts.reference, self.reference);
        if let Some(contact) = self.contact.filter(|_| invites) {
            html += &format!("<br>{}: {}", texts.contact, link(contact));
        }
        html + "</small></p>"
    }
}

fn link(contact: &str) -> String {
    let scheme =
        match ["https://", "http://", "mailto:"].iter().any(|scheme| contact.starts_with(scheme)) {
            true => "",
            false if contact.contains('@') && !contact.contains([' ', ':']) => "mailto:",
            false => return escape(contact).into_owned(),
        };
    format!("<a dir=\"ltr\" href=\"{scheme}{0}\">{0}</a>", escape(contact))
}

/// Fills in `{{name}}`s in one pass, so that what is put in is never searched.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut html = String::with_capacity(
        values.iter().fold(template.len(), |sum, (_, value)| sum + value.len()),
    );
    let mut rest = template;
    while let Some(at) = memchr::memmem::find(rest.as_bytes(), b"{{") {
        let known = values.iter().find(|(name, _)| rest[at..].starts_with(name));
        let (name, value) = known.unwrap_or(&("{", "{"));
        html.extend([&rest[..at], value]);
        rest = &rest[at + name.len()..];
    }
    html + rest
}
