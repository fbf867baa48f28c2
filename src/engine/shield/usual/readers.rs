//! Which URLs have been read before. People mostly want those, and a swarm the others.

/// More than the URLs that a site's audience shares, in 384 KB.
const SLOTS: usize = 1 << 16;

/// Who has read a URL, as one who asks for it sees that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReadBy {
    Nobody,
    /// Or only the excess, so that a swarm cannot make its own pages look read.
    Itself,
    Others,
}

#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    tag: u16,
    /// The first that was part of the usual traffic.
    first_reader: Option<u8>,
    has_others: bool,
    reads: u8,
}

#[derive(Debug)]
pub struct Readers(Box<[Slot]>);

impl Default for Readers {
    fn default() -> Self {
        Self(vec![Slot::default(); SLOTS].into())
    }
}

fn place(url: u64) -> (usize, u16) {
    (url as usize % SLOTS, (url / SLOTS as u64) as u16)
}

impl Readers {
    pub fn find(&self, url: u64, visitor: u64) -> ReadBy {
        let (index, tag) = place(url);
        match self.0[index] {
            slot if slot.tag != tag || slot.reads == 0 => ReadBy::Nobody,
            slot if slot.has_others
                || slot.first_reader.is_some_and(|first| first != visitor as u8) =>
            {
                ReadBy::Others
            }
            _ => ReadBy::Itself,
        }
    }

    /// Other URLs wear a much-read one out of its slot, but only those of the usual traffic.
    pub fn note(&mut self, url: u64, visitor: u64, is_usual: bool) {
        let (read_by, (index, tag)) = (self.find(url, visitor), place(url));
        let (slot, reader) = (&mut self.0[index], is_usual.then_some(visitor as u8));
        if read_by != ReadBy::Nobody {
            slot.has_others |= is_usual && read_by == ReadBy::Others;
            slot.first_reader = slot.first_reader.or(reader);
            slot.reads = slot.reads.saturating_add(1);
        } else if slot.reads <= 1 {
            *slot = Slot { tag, first_reader: reader, has_others: false, reads: 1 };
        } else if is_usual {
            slot.reads /= 2;
        }
    }
}
