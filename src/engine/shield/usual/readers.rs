//! Which URLs have had several readers. People mostly want those, and a swarm the others.

/// 256 KB.
const SLOTS: usize = 1 << 16;

/// For each slot: a URL's tag, its last reader's, and how many it has had.
#[derive(Debug)]
pub struct Readers(Box<[[u8; 4]]>);

impl Default for Readers {
    fn default() -> Self {
        Self(vec![[0; 4]; SLOTS].into())
    }
}

impl Readers {
    /// Notes a reader, and gives whether the URL had another before. URLs that are asked for once
    /// wear a much-read one out of its slot, but only `may_evict`, so that a flood cannot.
    pub fn note(&mut self, url: u64, visitor: u64, may_evict: bool) -> bool {
        let [.., first, second] = url.to_le_bytes();
        let (slot, reader) = (&mut self.0[url as usize % SLOTS], visitor as u8);
        match *slot {
            [a, b, last, count] if (a, b) == (first, second) => {
                *slot = [a, b, reader, count.saturating_add(u8::from(last != reader))];
                return slot[3] > 1;
            }
            [.., 0 | 1] => *slot = [first, second, reader, 1],
            [.., count] if may_evict => slot[3] = count / 2,
            _ => {}
        }
        false
    }
}
