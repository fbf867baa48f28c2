//! `trusted_proxies` and `client_header`.

use std::str::FromStr;

use ipnet::IpNet;

use super::files::Source;
use super::published::Loader;
use super::value::{value, values};
use crate::engine::net::{networks, parse_range};
use crate::engine::published::Format;
use crate::engine::request::{Proxies, X_FORWARDED_FOR};
use crate::engine::text::suggest;

const AMAZON_RANGES: &str = "https://ip-ranges.amazonaws.com/ip-ranges.json";

pub enum Trusted {
    Ranges(Vec<IpNet>),
    Cloudfront,
    Unix,
    /// Private ranges and Unix sockets.
    Private,
}

impl FromStr for Trusted {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let built_in = |list| Ok(Self::Ranges(networks::ranges(list).collect()));
        match text.to_ascii_lowercase().as_str() {
            "private" => Ok(Self::Private),
            "unix" => Ok(Self::Unix),
            "cloudflare" => built_in(networks::CLOUDFLARE),
            "fastly" => built_in(networks::FASTLY),
            "cloudfront" => Ok(Self::Cloudfront),
            _ if text.contains(|c: char| c.is_ascii_digit() || c == ':') => {
                parse_range(text).map(|range| Self::Ranges(vec![range]))
            }
            _ => {
                let help = suggest::choices(
                    text,
                    &["private", "unix", "cloudflare", "fastly", "cloudfront"],
                );
                Err(format!("`{text}` is neither an address nor a known set of proxies\n{help}"))
            }
        }
    }
}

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
                published = Some(
                    loader
                        .built_in(AMAZON_RANGES, Format::ServiceRanges("CLOUDFRONT_ORIGIN_FACING")),
                );
            }
        }
    }
    let header = value(&sources[0].keys.client_header).unwrap_or(X_FORWARDED_FOR.clone());
    Proxies { ranges: ranges.into_iter().collect(), unix, published, header }
}
