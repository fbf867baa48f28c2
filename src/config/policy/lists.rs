//! `[allow]` and `[block]`, added up over all files, and each site's own.

use super::published::Loader;
use crate::config::input::Source;
use crate::config::schema::{AllowTable, BlockTable, Error, List, Range, values};
use crate::engine::net::IpSet;
use crate::engine::policy::{Allow, Block, Site};
use crate::engine::published::Format;

pub const NEEDS_DATABASE: &str = "names networks or countries, but there is no database\nadd [geo] databases = [\"GeoLite2-ASN.mmdb\"]";

pub fn top_level(sources: &[Source], loader: &mut Loader) -> Result<(Allow, Block), Error> {
    let allows: Vec<_> = sources.iter().map(|source| &source.keys.allow).collect();
    let blocks: Vec<_> = sources.iter().map(|source| (source, &source.keys.block)).collect();
    Ok((allow(&allows), block(&blocks, &sources[0], loader)?))
}

/// `sites` are the `[[site]]`s, in the order of the files.
pub fn add_to_sites(
    sites: &mut [Site],
    sources: &[Source],
    loader: &mut Loader,
) -> Result<(), Error> {
    let tables = sources
        .iter()
        .flat_map(|source| source.keys.site.iter().map(move |site| (source, site.get_ref())));
    for (site, (source, keys)) in sites.iter_mut().zip(tables) {
        site.allow = keys.allow.as_ref().map(|table| allow(&[table]));
        site.block = keys
            .block
            .as_ref()
            .map(|table| block(&[(source, table)], &sources[0], loader))
            .transpose()?;
    }
    Ok(())
}

fn allow(tables: &[&AllowTable]) -> Allow {
    Allow {
        ips: ranges(tables.iter().map(|table| &table.ips)),
        paths: values(tables.iter().flat_map(|table| &table.paths)).collect(),
    }
}

fn block(
    written: &[(&Source, &BlockTable)],
    main: &Source,
    loader: &mut Loader,
) -> Result<Block, Error> {
    let tables = || written.iter().map(|(_, table)| *table);
    let (mut lists, mut agent_lists) = (Vec::new(), Vec::new());
    for (source, table) in written {
        for name in &table.ip_files {
            lists.push(loader.named(source, name, Format::Ranges)?);
        }
        for name in &table.agent_files {
            agent_lists.push(loader.named(source, name, Format::Agents)?);
        }
        let geo_key = table
            .asns
            .first()
            .map(|asn| asn.span())
            .or(table.countries.first().map(|country| country.span()));
        if let Some(span) = geo_key.filter(|_| main.keys.geo.databases.is_empty()) {
            return Err(source.error(span, format!("[block] {NEEDS_DATABASE}")));
        }
    }
    Ok(Block {
        agents: values(tables().flat_map(|table| &table.agents).map(|agent| agent.get_ref()))
            .collect(),
        classes: values(tables().flat_map(|table| &table.classes)).collect(),
        agent_lists,
        except: values(tables().flat_map(|table| &table.except).map(|name| name.get_ref()))
            .collect(),
        ips: ranges(tables().map(|table| &table.ips)),
        lists,
        asns: values(tables().flat_map(|table| &table.asns).map(|asn| asn.get_ref())).collect(),
        countries: values(
            tables().flat_map(|table| &table.countries).map(|country| country.get_ref()),
        )
        .collect(),
    })
}

fn ranges<'a>(lists: impl Iterator<Item = &'a List<Range>>) -> IpSet {
    values(lists.flatten()).map(|range| range.0).collect()
}
