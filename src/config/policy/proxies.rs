//! `trusted_proxies` and `client_header`.

use super::published::Loader;
use crate::config::input::Source;
use crate::config::schema::{Trusted, value, values};
use crate::engine::net::networks;
use crate::engine::published::Format;
use crate::engine::request::{Proxies, X_FORWARDED_FOR};

const AMAZON_RANGES: &str = "https://ip-ranges.amazonaws.com/ip-ranges.json";

pub fn compile(sources: &[Source], loader: &Loader) -> Proxies {
    let (mut ranges, mut published, mut unix) = (Vec::new(), None, false);
    for trusted in values(sources.iter().flat_map(|source| &source.keys.trusted_proxies)) {
        match trusted {
            Trusted::Ranges(more) => ranges.extend(more),
            Trusted::Unix => unix = true,
            Trusted::Private => {
                ranges.extend(networks::ranges(networks::PRIVATE));
                unix = true;
            }
            Trusted::Cloudfront => {
                let format = Format::ServiceRanges("CLOUDFRONT_ORIGIN_FACING");
                published = Some(loader.remote(AMAZON_RANGES, format, true));
            }
        }
    }
    let header = value(&sources[0].keys.client_header).unwrap_or(X_FORWARDED_FOR.clone());
    Proxies { ranges: ranges.into_iter().collect(), unix, published, header }
}
