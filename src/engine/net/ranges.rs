//! Sets of address ranges.

use std::net::IpAddr;

use ipnet::{IpNet, Ipv4Net, Ipv4Subnets, Ipv6Subnets};

/// Reads an address or a range. Host bits are dropped, and `::ffff:a.b.c.d` is IPv4.
pub fn parse_range(text: &str) -> Result<IpNet, String> {
    let text = text.trim();
    let read = || match text.split_once('/') {
        Some((address, length)) => IpNet::new(address.parse().ok()?, length.parse().ok()?).ok(),
        None => text.parse::<IpAddr>().ok().map(IpNet::from),
    };
    let range = read().ok_or_else(|| {
        format!("`{text}` is not an address or a range\nwrite it like 203.0.113.7, 203.0.113.0/24 or 2001:db8::/32")
    })?;
    let unmapped = match (range, range.addr().to_canonical()) {
        (IpNet::V6(_), IpAddr::V4(address)) => {
            range.prefix_len().checked_sub(96).and_then(|length| Ipv4Net::new(address, length).ok())
        }
        _ => None,
    };
    Ok(unmapped.map_or(range, IpNet::V4).trunc())
}

/// As `parse_range`, and also `FIRST-LAST`, `ADDRESS/NETMASK` and octets padded to three digits.
pub fn parse_span(text: &str) -> Result<Vec<IpNet>, String> {
    let address = |text: &str| -> Option<IpAddr> {
        let text = text.trim();
        let padded = || {
            let octets: Option<Vec<u8>> = text
                .split('.')
                .map(|octet| octet.parse().ok().filter(|_| octet.len() == 3))
                .collect();
            <[u8; 4]>::try_from(octets?).ok().map(IpAddr::from)
        };
        text.parse().ok().or_else(padded).map(|address: IpAddr| address.to_canonical())
    };
    let other_form = || {
        if let Some((network, mask)) = text.split_once('/') {
            return Some(vec![
                IpNet::with_netmask(address(network)?, address(mask)?).ok()?.trunc(),
            ]);
        }
        let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
        match (address(first)?, address(last)?) {
            (first, last) if first > last => None,
            (IpAddr::V4(first), IpAddr::V4(last)) => {
                Some(Ipv4Subnets::new(first, last, 0).map(IpNet::V4).collect())
            }
            (IpAddr::V6(first), IpAddr::V6(last)) => {
                Some(Ipv6Subnets::new(first, last, 0).map(IpNet::V6).collect())
            }
            _ => None,
        }
    };
    parse_range(text).map(|range| vec![range]).or_else(|fault| other_form().ok_or(fault))
}

#[derive(Debug, Default)]
pub struct IpSet {
    v4: Intervals<u32>,
    v6: Intervals<u128>,
}

impl IpSet {
    pub fn contains(&self, address: IpAddr) -> bool {
        match address {
            IpAddr::V4(address) => self.v4.contains(address.into()),
            IpAddr::V6(address) => self.v6.contains(address.into()),
        }
    }

    /// Ranges held, after overlapping ones were merged.
    pub fn len(&self) -> usize {
        self.v4.spans.len() + self.v6.spans.len()
    }
}

impl FromIterator<IpNet> for IpSet {
    fn from_iter<I: IntoIterator<Item = IpNet>>(ranges: I) -> Self {
        let (mut v4, mut v6) = (Vec::new(), Vec::new());
        for range in ranges {
            match range {
                IpNet::V4(net) => v4.push((net.network().into(), net.broadcast().into())),
                IpNet::V6(net) => v6.push((net.network().into(), net.broadcast().into())),
            }
        }
        Self { v4: Intervals::new(v4), v6: Intervals::new(v6) }
    }
}

/// Sorted, disjoint spans. An index of equal slices of the covered space narrows a search to a few
/// neighbours, so a huge list costs two cache misses rather than twenty.
#[derive(Debug, Default)]
struct Intervals<T> {
    spans: Vec<(T, T)>,
    /// For each slice, the number of spans that start before it.
    index: Vec<u32>,
    slice_bits: u32,
}

impl<T: Copy + Ord + Into<u128>> Intervals<T> {
    fn new(mut spans: Vec<(T, T)>) -> Self {
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            let overlaps = next.0 <= kept.1;
            if overlaps {
                kept.1 = kept.1.max(next.1);
            }
            overlaps
        });
        spans.shrink_to_fit();
        let (Some(first), Some(last)) = (spans.first(), spans.last()) else {
            return Self { spans, index: Vec::new(), slice_bits: 0 };
        };
        let (low, width) = (first.0.into(), last.1.into() - first.0.into());
        let index_bits = (spans.len() / 8).max(2).ilog2();
        let slice_bits = (u128::BITS - width.leading_zeros()).saturating_sub(index_bits);
        let mut index = vec![0; (width >> slice_bits) as usize + 2];
        for span in &spans {
            index[((span.0.into() - low) >> slice_bits) as usize + 1] += 1;
        }
        for slice in 1..index.len() {
            index[slice] += index[slice - 1];
        }
        Self { spans, index, slice_bits }
    }

    fn contains(&self, value: T) -> bool {
        let find = || {
            let offset = value.into().checked_sub(self.spans.first()?.0.into())?;
            let slice = usize::try_from(offset >> self.slice_bits).ok()?;
            let (from, to) =
                (*self.index.get(slice)? as usize, *self.index.get(slice + 1)? as usize);
            let after = from + self.spans[from..to].partition_point(|span| span.0 <= value);
            self.spans.get(after.checked_sub(1)?)
        };
        find().is_some_and(|span| value <= span.1)
    }
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, Ipv6Addr};

    use proptest::prelude::*;

    use super::*;

    fn address() -> impl Strategy<Value = IpAddr> {
        prop_oneof![
            any::<u8>().prop_map(|n| Ipv4Addr::new(10, 0, n >> 4, n << 4).into()),
            any::<u32>().prop_map(|n| Ipv4Addr::from(n).into()),
            any::<u8>().prop_map(|n| Ipv6Addr::from(u128::from(n) << 120 | 1).into()),
        ]
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn agrees_with_a_plain_search(
            ranges in prop::collection::vec((address(), prop_oneof![20 => 22u8..=32, 1 => 0u8..22]), 0..90),
            probes in prop::collection::vec(address(), 40),
        ) {
            let ranges: Vec<_> = ranges.into_iter().map(|(a, n)| IpNet::new(a, n).unwrap()).collect();
            let set: IpSet = ranges.iter().copied().collect();
            for probe in probes.into_iter().chain(ranges.iter().map(IpNet::broadcast)) {
                prop_assert_eq!(set.contains(probe), ranges.iter().any(|range| range.contains(&probe)));
            }
        }
    }

    #[test]
    fn reads_ranges_as_people_type_them() {
        for text in [" 192.0.2.0/24 ", "192.0.2.77/24", "::ffff:192.0.2.0/120"] {
            assert_eq!(parse_range(text).unwrap().to_string(), "192.0.2.0/24");
        }
        assert_eq!(parse_range("2001:DB8::1").unwrap().to_string(), "2001:db8::1/128");
        assert!(parse_range("192.0.2.0/33").is_err());
    }
}
