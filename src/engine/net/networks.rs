//! Address ranges that are built in, and what makes an address public.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use ipnet::IpNet;

use super::ranges::{IpSet, parse_range};

pub const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 \
    172.16.0.0/12 192.168.0.0/16 ::/127 fc00::/7 fe80::/10";

pub const CLOUDFLARE: &str = "103.21.244.0/22 103.22.200.0/22 103.31.4.0/22 104.16.0.0/13 \
    104.24.0.0/14 108.162.192.0/18 131.0.72.0/22 141.101.64.0/18 162.158.0.0/15 172.64.0.0/13 \
    173.245.48.0/20 188.114.96.0/20 190.93.240.0/20 197.234.240.0/22 198.41.128.0/17 \
    2400:cb00::/32 2405:8100::/32 2405:b500::/32 2606:4700::/32 2803:f800::/32 2a06:98c0::/29 \
    2c0f:f248::/32";

pub const FASTLY: &str = "23.235.32.0/20 43.249.72.0/22 103.244.50.0/24 103.245.222.0/23 \
    103.245.224.0/24 104.156.80.0/20 140.248.64.0/18 140.248.128.0/17 146.75.0.0/17 \
    151.101.0.0/16 157.52.64.0/18 167.82.0.0/17 167.82.128.0/20 167.82.160.0/20 167.82.224.0/20 \
    172.111.64.0/18 185.31.16.0/22 199.27.72.0/21 199.232.0.0/16 2a04:4e40::/32 2a04:4e42::/32";

static NOT_PUBLIC: LazyLock<IpSet> =
    LazyLock::new(|| [PRIVATE, CLOUDFLARE, FASTLY].into_iter().flat_map(ranges).collect());

static NOT_ROUTED: LazyLock<IpSet> = LazyLock::new(|| ranges(PRIVATE).collect());

pub fn is_private(address: IpAddr) -> bool {
    NOT_ROUTED.contains(address.to_canonical())
}

pub fn ranges(list: &str) -> impl Iterator<Item = IpNet> {
    list.split_whitespace().filter_map(|range| parse_range(range).ok())
}

/// Whether the address is one client's own, rather than private or a CDN's with many behind it.
pub fn is_public(address: IpAddr) -> bool {
    !NOT_PUBLIC.contains(address)
}

/// The address as limits count it: IPv6 by /64.
pub fn host_prefix(address: IpAddr) -> IpAddr {
    truncate(address, 32, 64)
}

/// The /24 or /48 around an address.
pub fn network_prefix(address: IpAddr) -> IpAddr {
    truncate(address, 24, 48)
}

fn truncate(address: IpAddr, v4_bits: u32, v6_bits: u32) -> IpAddr {
    match address {
        IpAddr::V4(v4) => Ipv4Addr::from(u32::from(v4) & u32::MAX << (32 - v4_bits)).into(),
        IpAddr::V6(v6) => Ipv6Addr::from(u128::from(v6) & u128::MAX << (128 - v6_bits)).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_range_is_readable() {
        for list in [PRIVATE, CLOUDFLARE, FASTLY] {
            assert_eq!(ranges(list).count(), list.split_whitespace().count());
        }
    }

    #[test]
    fn proxies_are_not_public_but_documentation_ranges_are() {
        for address in ["127.0.0.1", "::1", "100.64.0.1", "fd00::1", "162.158.1.1", "151.101.1.1"] {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in ["203.0.113.9", "198.18.0.1", "2001:db8::1"] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }
}
