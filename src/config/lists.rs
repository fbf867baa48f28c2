//! `[allow]`, `[block]` and `trusted_proxies`, added up over all files.

use super::files::Source;
use super::schema::{File, List, Located};
use super::value::{Range, values};
use super::{Error, Watched};
use crate::engine::address::{Proxies, X_FORWARDED_FOR};
use crate::engine::agent_list::{AgentList, AgentPattern};
use crate::engine::catalogue::Catalogue;
use crate::engine::policy::{Allow, Block};
use crate::engine::range_list;
use crate::engine::ranges::IpSet;
use crate::engine::words::Words;

/// A name that matches this would turn away most people.
const TYPICAL_BROWSER: &str = "Mozilla/5.0 (Windows NT 10.0; Linux; Android; iPhone; Macintosh) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141 Firefox/140 Mobile Safari/537.36";

pub fn proxies(sources: &[Source]) -> Proxies {
    Proxies {
        ranges: ranges(sources, |file| &file.trusted_proxies),
        header: X_FORWARDED_FOR.clone(),
    }
}

pub fn allow(sources: &[Source]) -> Allow {
    Allow {
        ips: ranges(sources, |file| &file.allow.ips),
        paths: values(sources.iter().flat_map(|source| &source.keys.allow.paths)).collect(),
    }
}

pub fn block(sources: &[Source], watched: &mut Watched) -> Result<Block, Error> {
    let tables = || sources.iter().map(|source| &source.keys.block);
    let mut lists = Vec::new();
    for source in sources {
        for name in &source.keys.block.ip_files {
            lists.push((name.get_ref().text.as_str().into(), range_file(source, name, watched)?));
        }
    }
    Ok(Block {
        agents: values(tables().flat_map(|table| &table.agents).map(|agent| agent.get_ref()))
            .collect(),
        classes: values(tables().flat_map(|table| &table.classes)).collect(),
        ips: ranges(sources, |file| &file.block.ips),
        lists,
    })
}

pub fn range_file(source: &Source, name: &Located, watched: &mut Watched) -> Result<IpSet, Error> {
    range_list::parse(&source.read(name, watched)?).map_err(|wrong| {
        Error::new(wrong.message).at_line(
            &source.path(name).display().to_string(),
            wrong.line,
            &wrong.text,
        )
    })
}

fn ranges(sources: &[Source], key: impl Fn(&File) -> &List<Range>) -> IpSet {
    values(sources.iter().flat_map(|source| key(&source.keys))).map(|range| range.0).collect()
}

/// Names that will not match what their author had in mind.
pub fn warnings(sources: &[Source], catalogue: &Catalogue) -> Vec<Error> {
    let mut warnings = Vec::new();
    let browser = Words::new(TYPICAL_BROWSER.as_bytes());
    let partial = |name: &str| {
        let known = catalogue.meant_by(name)?;
        Some(format!(
            "`{name}` does not match {known}, since names match as whole words\ndid you mean `{known}`?"
        ))
    };
    for source in sources {
        for agent in &source.keys.block.agents {
            let name = &agent.get_ref().text;
            let hits_people =
                AgentList::from_iter([AgentPattern(name.clone())]).find(&browser).is_some();
            let message = hits_people.then(|| {
                format!("`{name}` blocks ordinary browsers\nuse a word that only the bot sends")
            });
            warnings.extend(
                message
                    .or_else(|| partial(name))
                    .map(|message| source.error(agent.span(), message)),
            );
        }
        for rule in &source.keys.rule {
            let names =
                [&rule.get_ref().crawlers].into_iter().flatten().flatten().map(|name| &name.text);
            let names = names.chain(rule.get_ref().agents.iter().flatten().map(|name| &name.text));
            warnings.extend(
                names
                    .filter_map(|name| partial(name))
                    .map(|message| source.error(rule.span(), message)),
            );
        }
    }
    warnings
}
