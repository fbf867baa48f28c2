//! `[allow]` and `[block]`, added up over all files.

use super::Error;
use super::feeds::Loader;
use super::files::Source;
use super::schema::{File, List};
use super::value::{Range, values};
use crate::engine::agent_list::{AgentList, AgentPattern};
use crate::engine::catalogue::Catalogue;
use crate::engine::feed::Format;
use crate::engine::policy::{Allow, Block};

use crate::engine::ranges::IpSet;
use crate::engine::words::Words;

pub const NEEDS_DATABASE: &str = "names networks or countries, but there is no database\nadd [geo] databases = [\"GeoLite2-ASN.mmdb\"]";

/// A name that matches this would turn away most people.
const TYPICAL_BROWSER: &str = "Mozilla/5.0 (Windows NT 10.0; Linux; Android; iPhone; Macintosh) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141 Firefox/140 Mobile Safari/537.36";

pub fn allow(sources: &[Source]) -> Allow {
    Allow {
        ips: ranges(sources, |file| &file.allow.ips),
        paths: values(sources.iter().flat_map(|source| &source.keys.allow.paths)).collect(),
    }
}

pub fn block(sources: &[Source], loader: &mut Loader) -> Result<Block, Error> {
    let tables = || sources.iter().map(|source| &source.keys.block);
    let mut lists = Vec::new();
    for source in sources {
        for name in &source.keys.block.ip_files {
            lists.push(loader.named(source, name, Format::Ranges)?);
        }
        let table = &source.keys.block;
        let by_place = table
            .asns
            .first()
            .map(|asn| asn.span())
            .or(table.countries.first().map(|country| country.span()));
        if let Some(span) = by_place.filter(|_| sources[0].keys.geo.databases.is_empty()) {
            return Err(source.error(span, format!("[block] {NEEDS_DATABASE}")));
        }
    }
    Ok(Block {
        agents: values(tables().flat_map(|table| &table.agents).map(|agent| agent.get_ref()))
            .collect(),
        classes: values(tables().flat_map(|table| &table.classes)).collect(),
        ips: ranges(sources, |file| &file.block.ips),
        lists,
        asns: values(tables().flat_map(|table| &table.asns).map(|asn| asn.get_ref())).collect(),
        countries: values(
            tables().flat_map(|table| &table.countries).map(|country| country.get_ref()),
        )
        .collect(),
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
