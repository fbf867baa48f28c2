//! `[allow]` and `[block]`: a site's own, or those of all files added up.

use super::published::Loader;
use crate::config::input::Source;
use crate::config::schema::{AllowTable, BlockTable, Error, Text, values};
use crate::engine::policy::{Allow, Block};
use crate::engine::published::Format;

pub const NEEDS_DATABASE: &str = "names networks or countries, but there is no database\nadd [geo] databases = [\"GeoLite2-ASN.mmdb\"]";

pub fn allow<'a>(tables: impl Iterator<Item = &'a AllowTable> + Clone) -> Allow {
    Allow {
        ips: values(tables.clone().flat_map(|table| &table.ips)).map(|range| range.0).collect(),
        paths: values(tables.flat_map(|table| &table.paths)).collect(),
    }
}

pub fn block<'a>(
    written: impl Iterator<Item = (&'a Source, &'a BlockTable)> + Clone,
    has_geo: bool,
    loader: &mut Loader,
) -> Result<Block, Error> {
    let (mut lists, mut agent_lists) = (Vec::new(), Vec::new());
    for (source, table) in written.clone() {
        for name in &table.ip_files {
            lists.push(loader.named(source, name, Format::Ranges)?);
        }
        for name in &table.agent_files {
            agent_lists.push(loader.named(source, name, Format::Agents)?);
        }
        let geo_key =
            table.asns.first().map(Text::span).or(table.countries.first().map(Text::span));
        if let Some(span) = geo_key.filter(|_| !has_geo) {
            return Err(source.error(span, format!("[block] {NEEDS_DATABASE}")));
        }
    }
    let tables = || written.clone().map(|(_, table)| table);
    Ok(Block {
        agents: values(tables().flat_map(|table| &table.agents)).collect(),
        classes: values(tables().flat_map(|table| &table.classes)).collect(),
        agent_lists,
        except: values(tables().flat_map(|table| &table.except)).collect(),
        ips: values(tables().flat_map(|table| &table.ips)).map(|range| range.0).collect(),
        lists,
        asns: values(tables().flat_map(|table| &table.asns)).collect(),
        countries: values(tables().flat_map(|table| &table.countries)).collect(),
    })
}
