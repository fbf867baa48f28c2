//! A rule's `action`, with the keys that go with it.

use std::path::Path;
use std::sync::Arc;

use http::{HeaderValue, StatusCode};

use crate::config::input::{Role, Watched, unreadable};
use crate::config::schema::{RuleTable, value};
use crate::engine::policy::{Action, ActionParams};

/// The largest file that a rule may serve, since it is kept in memory.
const MAX_FILE_BYTES: usize = 16 << 20;

/// Compiles the action. Errors continue the sentence "rule NAME ...". Relative files start at `folder`.
pub fn compile(
    table: &RuleTable,
    role: Role,
    folder: &Path,
    watched: &mut Watched,
) -> Result<(Option<Action>, ActionParams), String> {
    let named = value(&table.action).map(|action| action.0);
    check_keys(table, named)?;
    // Without a limit, `ban` applies to the first match, which is then blocked.
    let banning = (table.ban.is_some() && table.limit.is_none()).then_some(Action::Block);
    let action = named.or(banning);
    let params = match action {
        Some(Action::Allow | Action::Route | Action::Markdown | Action::Challenge)
            if banning.is_some() =>
        {
            return Err(
                "would ban those whom it lets in\nremove `ban`, or add a `limit` for it to enforce"
                    .into(),
            );
        }
        Some(Action::Serve) => page(table, folder, watched)?,
        Some(Action::Redirect) => redirect(table)?,
        Some(Action::Route) if role == Role::Layer => {
            return Err("routes to another upstream, which only the proxy can do\nuse `redirect`, or branch on the verdict in a handler".into());
        }
        Some(Action::Route) => {
            let upstream = value(&table.upstream)
                .ok_or("has nowhere to route to\nadd upstream = \"http://127.0.0.1:4000\"")?;
            ActionParams { upstream: Some(Arc::new(upstream.within(folder))), ..Default::default() }
        }
        _ => ActionParams::default(),
    };
    Ok((action, params))
}

fn check_keys(table: &RuleTable, action: Option<Action>) -> Result<(), String> {
    let keys: [(&str, bool, &[Action]); 6] = [
        ("file", table.file.is_some(), &[Action::Serve]),
        ("text", table.text.is_some(), &[Action::Serve]),
        ("content_type", table.content_type.is_some(), &[Action::Serve]),
        ("status", table.status.is_some(), &[Action::Serve, Action::Redirect]),
        ("to", table.to.is_some(), &[Action::Redirect]),
        ("upstream", table.upstream.is_some(), &[Action::Route]),
    ];
    match keys.iter().find(|(_, is_set, actions)| {
        *is_set && !action.is_some_and(|action| actions.contains(&action))
    }) {
        Some((key, _, actions)) => Err(format!(
            "has `{key}`, which its action does not use\nset action = \"{}\", or remove the key",
            actions[0]
        )),
        None => Ok(()),
    }
}

fn page(table: &RuleTable, folder: &Path, watched: &mut Watched) -> Result<ActionParams, String> {
    let (body, guessed) = match (value(&table.file), &table.text) {
        (None, Some(text)) => (text.clone().into_bytes(), mime::TEXT_PLAIN),
        (Some(file), None) => {
            let path = folder.join(file);
            let body = watched
                .read_up_to(&path, MAX_FILE_BYTES)
                .map_err(|error| unreadable(&path, &error))?;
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
    let status =
        status.ok_or("has a `status` that cannot carry a page\nuse 200, or one from 400 to 599")?;
    let content_type = content_type.ok_or("has no usable content type\nset `content_type`")?;
    let page = Some((content_type, body.into()));
    Ok(ActionParams { status: Some(status), page, ..Default::default() })
}

fn redirect(table: &RuleTable) -> Result<ActionParams, String> {
    let to = value(&table.to)
        .filter(|to| ["/", "http://", "https://"].iter().any(|start| to.starts_with(start)));
    let to = to.ok_or("has no URL or path to redirect to\nadd to = \"https://mirror.example{path}\" or to = \"/for-bots\"")?;
    let status = StatusCode::from_u16(table.status.unwrap_or(302)).ok();
    let status = status.filter(|status| matches!(status.as_u16(), 301..=303 | 307 | 308));
    let status =
        status.ok_or("has a `status` that is no redirect\nuse 301, 302, 303, 307 or 308")?;
    Ok(ActionParams { status: Some(status), to, ..Default::default() })
}
