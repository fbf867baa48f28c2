//! HTTP/1 request heads as they were sent, since hyper hides a length beside a transfer coding.
//!
//! A pipelined head comes in the same read as what precedes it, so this follows the framing of the
//! connection's bytes. hyper checks that framing. It is here to refuse ambiguous requests, not for speed.

/// What an idle connection may keep.
const KEPT_BYTES: usize = 2048;

#[derive(Debug, Default)]
pub struct Heads {
    /// What was read, less the bodies.
    bytes: Vec<u8>,
    next: Next,
}

/// The header lines of one request.
#[derive(Default)]
pub struct Fields {
    pub bytes: usize,
    pub has_length: bool,
}

/// What the connection's next byte belongs to.
#[derive(Clone, Copy, Debug, Default)]
enum Next {
    #[default]
    Head,
    Body(u64),
    ChunkSize(u64),
    ChunkExtension(u64),
    /// A chunk's data and the line break after it.
    Chunk(u64),
    Trailer {
        is_empty: bool,
    },
    OtherProtocol,
}

impl Heads {
    pub fn read(&mut self, bytes: &[u8]) {
        let rest = self.next.skip(bytes);
        self.bytes.extend_from_slice(rest);
        if self.bytes.starts_with(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n") {
            self.stop();
        }
    }

    /// For a connection that no longer speaks HTTP/1.
    pub fn stop(&mut self) {
        *self = Self { next: Next::OtherProtocol, ..Self::default() };
    }

    /// Passes the next head, and a body of this length; `None` is a chunked one.
    pub fn pass(&mut self, length: Option<u64>) -> Fields {
        let (mut fields, mut rest) = (Fields::default(), self.bytes.trim_ascii_start());
        let mut lines = std::iter::from_fn(|| rest.split_off(..=memchr::memchr(b'\n', rest)?));
        // Without a request line, the request came by another protocol.
        if lines.next().is_none() {
            return fields;
        }
        for line in lines.take_while(|line| !matches!(*line, b"\r\n" | b"\n")) {
            fields.bytes += line.len();
            fields.has_length |=
                line.get(..15).is_some_and(|name| name.eq_ignore_ascii_case(b"content-length:"));
        }
        self.next = length.map_or(Next::ChunkSize(0), Next::Body);
        let passed = self.bytes.len() - self.next.skip(rest).len();
        self.bytes.drain(..passed);
        if self.bytes.is_empty() {
            self.bytes.shrink_to(KEPT_BYTES);
        }
        fields
    }
}

impl Next {
    /// Returns what follows the body.
    fn skip<'a>(&mut self, mut bytes: &'a [u8]) -> &'a [u8] {
        loop {
            *self = match (*self, bytes.first()) {
                (Self::OtherProtocol, _) => return &[],
                (Self::Body(0), _) => Self::Head,
                (Self::Chunk(0), _) => Self::ChunkSize(0),
                (Self::Head, _) | (_, None) => return bytes,
                (Self::Body(left), _) => Self::Body(advance(&mut bytes, left)),
                (Self::Chunk(left), _) => Self::Chunk(advance(&mut bytes, left)),
                (in_line, Some(&byte)) => {
                    bytes = &bytes[1..];
                    in_line.after(byte)
                }
            };
        }
    }

    /// A step within a chunk's first line, or a trailer.
    fn after(self, byte: u8) -> Self {
        match (self, byte) {
            (Self::ChunkSize(0) | Self::ChunkExtension(0), b'\n') => {
                Self::Trailer { is_empty: true }
            }
            (Self::ChunkSize(size) | Self::ChunkExtension(size), b'\n') => {
                Self::Chunk(size.saturating_add(2))
            }
            (Self::ChunkSize(size), _) => match char::from(byte).to_digit(16) {
                Some(digit) => Self::ChunkSize(size.saturating_mul(16) | u64::from(digit)),
                None => Self::ChunkExtension(size),
            },
            (Self::Trailer { is_empty: true }, b'\n') => Self::Head,
            (Self::Trailer { .. }, byte) if byte != b'\r' => {
                Self::Trailer { is_empty: byte == b'\n' }
            }
            _ => self,
        }
    }
}

/// Passes up to `count` bytes, and returns how many are still to come.
fn advance(bytes: &mut &[u8], count: u64) -> u64 {
    let passed = count.min(bytes.len() as u64);
    *bytes = &bytes[passed as usize..];
    count - passed
}
