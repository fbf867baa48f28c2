//! Lists of User-Agent names: one a line, or as ai.robots.txt publishes them.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::lines::{self, Unreadable};
use crate::engine::text::{AgentList, AgentPattern};

const HEADINGS: [&str; 7] =
    ["name", "names", "agent", "agents", "useragent", "useragents", "crawler"];

#[derive(Debug)]
pub struct Agents {
    pub names: AgentList,
    /// Those that hold even in a person's browser or device, which may be called anything else.
    pub takers: AgentList,
    /// Left out, since they match browsers or search engines.
    pub too_broad: Vec<AgentPattern>,
}

impl Agents {
    pub fn parse(text: &str) -> Result<Self, Unreadable> {
        let is_json = text.trim_start().starts_with(['{', '[']);
        let all = if is_json { from_json(text) } else { from_lines(text) }?;
        let (names, too_broad): (Vec<_>, _) =
            all.into_iter().partition(|name| name.bystanders().is_none());
        let takers = names.iter().filter(|name| name.names_taker()).cloned().collect();
        Ok(Self { names: names.into_iter().collect(), takers, too_broad })
    }
}

/// An array of names, or an object with an object for each name.
fn from_json(text: &str) -> Result<Vec<AgentPattern>, Unreadable> {
    let names: Result<Vec<String>, _> = if text.trim_start().starts_with('[') {
        serde_json::from_str(text)
    } else {
        serde_json::from_str::<BTreeMap<String, BTreeMap<String, IgnoredAny>>>(text)
            .map(|names| names.into_keys().collect())
    };
    let names = names.map_err(|error| {
        let help = "give an array of names, or ai.robots.txt's robots.json";
        Unreadable::new(error.line(), "", format!("unreadable JSON: {error}\n{help}"))
    })?;
    names
        .iter()
        .map(|name| pattern(name).map_err(|fault| Unreadable::new(1, name, fault)))
        .collect()
}

fn from_lines(text: &str) -> Result<Vec<AgentPattern>, Unreadable> {
    let (mut names, mut column) = (Vec::new(), None);
    for (number, line) in lines::entries(text) {
        let is_heading = |cell: &str| {
            HEADINGS.contains(&cell.to_lowercase().replace([' ', '-', '_'], "").as_str())
        };
        if names.is_empty()
            && column.is_none()
            && let Some(found) = lines::cells(line).position(is_heading)
        {
            column = Some(found);
            continue;
        }
        let name = name_in(line, column)
            .map_err(str::to_owned)
            .and_then(|name| name.map(pattern).transpose());
        names.extend(name.map_err(|fault| Unreadable::new(number, line, fault))?);
    }
    Ok(names)
}

/// `column` is where a header row put the names.
fn name_in(line: &str, column: Option<usize>) -> Result<Option<&str>, &'static str> {
    if line.starts_with('<') {
        return Err("this is a web page, not a list of names\ndownload the raw file");
    }
    if line.starts_with(['{', '[']) {
        return Err("JSON starts here, after other text\nremove all that is around it");
    }
    if let Some((key, value)) = line.split_once(':') {
        match (key.trim().to_ascii_lowercase().as_str(), value.trim()) {
            ("user-agent", name) => return Ok(Some(name)),
            ("disallow", "/") => return Ok(None),
            ("allow" | "disallow", _) => {
                return Err(
                    "this robots.txt does not refuse every name in it\nlist only the names to block",
                );
            }
            _ => {}
        }
    }
    let mut cells = lines::cells(line);
    match column {
        // A whole User-Agent has separators of its own.
        None | Some(0)
            if line.split([',', ';', '\t']).next().is_some_and(|first| first.contains('(')) =>
        {
            Ok(Some(lines::unquoted(line)))
        }
        Some(column) => Ok(cells.nth(column).filter(|name| !name.is_empty())),
        None if cells.clone().filter(|cell| !cell.is_empty()).count() > 1 => Err(
            "this line holds several names or columns\nwrite one name a line, or add a header row with a column `name`",
        ),
        None => Ok(cells.find(|cell| !cell.is_empty())),
    }
}

fn pattern(name: &str) -> Result<AgentPattern, String> {
    if name.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER) {
        return Err("this is not UTF-8 text\nsave the file as UTF-8".to_owned());
    }
    // Lists made for web servers escape these.
    name.trim().replace("\\ ", " ").replace("\\.", ".").replace("\\-", "-").parse()
}
