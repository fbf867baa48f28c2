//! The small page that people get from the gate, and the reference on it.

use std::fmt::{self, Display, Write};

use axum::body::Body;
use html_escape::encode_double_quoted_attribute as escape;
use http::{HeaderValue, Response, StatusCode, header};

use super::language::{Html, Texts};
use super::{HTML, made, with_header};
use crate::engine::decide::Help;
use crate::engine::reference::Reference;

const PAGE: &str = include_str!("page.html");
/// Holds all that is filled in for a usual URL, so that the page is not moved as it grows.
const ROOM: usize = 5000;

pub struct Content<'a> {
    pub state: &'a str,
    pub title: &'a Html,
    pub paragraphs: &'a dyn Display,
    pub controls: &'a dyn Display,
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
        let values: [(_, &dyn Display); _] = [
            ("{{lang}}", &texts.tag),
            ("{{dir}}", &texts.dir),
            ("{{title}}", title),
            ("{{state}}", &state),
            ("{{message}}", &format_args!("<h1>{title}</h1>\n{paragraphs}\n")),
            ("{{challenge}}", controls),
        ];
        let response = made(status, HTML, fill(template.unwrap_or(PAGE), &values));
        with_header(response, header::CONTENT_LANGUAGE, HeaderValue::from_static(texts.tag))
    }
}

impl<'a> Notice<'a> {
    pub fn new(reference: Reference, help: Option<&'a Help>) -> Self {
        Self { reference, contact: help.and_then(|help| help.contact.as_deref()) }
    }

    /// `invites` also says whom to give it to, if the owner can be reached.
    pub fn html(self, texts: &Texts, invites: bool) -> impl Display {
        fmt::from_fn(move |f| {
            write!(
                f,
                "<p><small>{}: <code dir=\"ltr\">{}</code>",
                texts.reference, self.reference
            )?;
            if let Some(contact) = self.contact.filter(|_| invites) {
                write!(f, "<br>{}: {}", texts.contact, link(contact))?;
            }
            f.write_str("</small></p>")
        })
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
fn fill(template: &str, values: &[(&str, &dyn Display)]) -> String {
    let (mut html, mut done) = (String::with_capacity(template.len() + ROOM), 0);
    for at in memchr::memchr_iter(b'{', template.as_bytes()) {
        if let Some((name, value)) =
            values.iter().find(|(name, _)| template[at..].starts_with(name))
        {
            let _ = write!(html, "{}{value}", &template[done..at]);
            done = at + name.len();
        }
    }
    html + &template[done..]
}
