//! `[allow]` and `[block]`, added up over all files.

use super::published::Loader;
use crate::config::input::Source;
use crate::config::schema::{Error, File, List, Range, values};
use crate::engine::net::IpSet;
use crate::engine::policy::{Allow, Block};
use crate::engine::published::Format;

pub const NEEDS_DATABASE: &str = "names networks or countries, but there is no database\nadd [geo] databases = [\"GeoLite2-ASN.mmdb\"]";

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
        let geo_key = table
            .asns
            .first()
            .map(|asn| asn.span())
            .or(table.countries.first().map(|country| country.span()));
        if let Some(span) = geo_key.filter(|_| sources[0].keys.geo.databases.is_empty()) {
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
