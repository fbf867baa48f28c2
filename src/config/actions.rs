//! A rule's `action`, with the keys that go with it.

use std::path::Path;
use std::sync::Arc;

use http::{HeaderValue, StatusCode};

use super::files::unreadable;
use super::schema::RuleTable;
use super::value::value;
use super::{Role, Watched};
use crate::engine::decide::{Outcome, Page};
use crate::engine::text::named_enum;

named_enum! {
    Verb, "action" {
        Allow = "allow",
        Block = "block",
        Serve = "serve",
        Redirect = "redirect",
        Route = "route",
        Markdown = "markdown",
        Decoy = "decoy",
        Challenge = "challenge",
    }
}

named_enum! {
    /// What a request past a rule's limit gets.
    Over, "answer past a limit" {
        Limit = "limit",
        Challenge = "challenge",
    }
}

/// Served files are held in memory.
const MAX_FILE_BYTES: usize = 16 << 20;

/// Errors continue the sentence "rule NAME ...". Relative files start at `folder`.
pub fn compile(
    table: &RuleTable,
    role: Role,
    folder: &Path,
    watched: &mut Watched,
) -> Result<Option<Outcome>, String> {
    let verb = value(&table.action);
    check_keys(table, verb)?;
    // A ban with no limit to break is for the request itself.
    let banning = (table.ban.is_some() && table.limit.is_none()).then_some(Verb::Block);
    let Some(verb) = verb.or(banning) else { return Ok(None) };
    Ok(Some(match verb {
        Verb::Allow | Verb::Route | Verb::Markdown | Verb::Challenge if banning.is_some() => {
            return Err(
                "would ban those whom it lets in\nremove `ban`, or add a `limit` for it to enforce"
                    .into(),
            );
        }
        Verb::Challenge => return Ok(None),
        Verb::Allow => Outcome::Pass,
        Verb::Block => Outcome::Block,
        Verb::Markdown => Outcome::Markdown,
        Verb::Decoy => Outcome::Decoy { with_links: true },
        Verb::Serve => Outcome::Serve(Arc::new(page(table, folder, watched)?)),
        Verb::Redirect => redirect(table)?,
        Verb::Route if role == Role::Layer => {
            return Err("routes to another upstream, which only the proxy can do\nuse `redirect`, or branch on the verdict in a handler".into());
        }
        Verb::Route => {
            let upstream = value(&table.upstream)
                .ok_or("has nowhere to route to\nadd upstream = \"http://127.0.0.1:4000\"")?;
            Outcome::Route(Arc::new(upstream.within(folder)))
        }
    }))
}

fn check_keys(table: &RuleTable, verb: Option<Verb>) -> Result<(), String> {
    let owned: [(&str, bool, &[Verb]); 6] = [
        ("file", table.file.is_some(), &[Verb::Serve]),
        ("text", table.text.is_some(), &[Verb::Serve]),
        ("content_type", table.content_type.is_some(), &[Verb::Serve]),
        ("status", table.status.is_some(), &[Verb::Serve, Verb::Redirect]),
        ("to", table.to.is_some(), &[Verb::Redirect]),
        ("upstream", table.upstream.is_some(), &[Verb::Route]),
    ];
    match owned
        .iter()
        .find(|(_, is_set, owners)| *is_set && !verb.is_some_and(|verb| owners.contains(&verb)))
    {
        Some((key, _, owners)) => Err(format!(
            "has `{key}`, which its action does not use\nset action = \"{}\", or remove the key",
            owners[0]
        )),
        None => Ok(()),
    }
}

fn page(table: &RuleTable, folder: &Path, watched: &mut Watched) -> Result<Page, String> {
    let (body, guessed) = match (value(&table.file), &table.text) {
        (None, Some(text)) => (text.clone().into_bytes(), mime::TEXT_PLAIN),
        (Some(file), None) => {
            let path = folder.join(file);
            let body = watched.read(&path).map_err(|error| unreadable(&path, &error))?;
            (body, mime_guess::from_path(path).first_or_octet_stream())
        }
        _ => return Err("must serve either a `file` or a `text`\nset one of the two".into()),
    };
    if body.len() > MAX_FILE_BYTES {
        return Err(
            "serves a file of over 16 MiB\nuse `redirect` or `route` for large files".into()
        );
    }
    let is_utf8_text = guessed.type_() == mime::TEXT && str::from_utf8(&body).is_ok();
    let guessed = format!("{guessed}{}", if is_utf8_text { "; charset=utf-8" } else { "" });
    let content_type = value(&table.content_type).or(HeaderValue::try_from(guessed).ok());
    let status = StatusCode::from_u16(table.status.unwrap_or(200)).ok();
    let status = status.filter(|status| matches!(status.as_u16(), 200..=203 | 400..=599));
    Ok(Page {
        status: status
            .ok_or("has a `status` that cannot carry a page\nuse 200, or one from 400 to 599")?,
        content_type: content_type.ok_or("has no usable content type\nset `content_type`")?,
        body: body.into(),
    })
}

fn redirect(table: &RuleTable) -> Result<Outcome, String> {
    let to = value(&table.to)
        .filter(|to| ["/", "http://", "https://"].iter().any(|start| to.starts_with(start)));
    let to = to.ok_or("has no URL or path to redirect to\nadd to = \"https://mirror.example{path}\" or to = \"/for-bots\"")?;
    let status = StatusCode::from_u16(table.status.unwrap_or(302)).ok();
    let status = status.filter(|status| matches!(status.as_u16(), 301..=303 | 307 | 308));
    Ok(Outcome::Redirect(
        status.ok_or("has a `status` that is no redirect\nuse 301, 302, 303, 307 or 308")?,
        to.into(),
    ))
}
