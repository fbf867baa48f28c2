//! HTTP/1 request heads as they were sent, since hyper hides a length beside a transfer coding.
//!
//! A pipelined head comes in the same read as what precedes it, so this follows the framing of the
//! connection's bytes. hyper checks that framing. A request without a body is only counted.

/// What an idle connection may keep.
const KEPT_BYTES: usize = 2048;

#[derive(Debug, Default)]
pub struct Heads {
    /// What was read, less the bodies.
    bytes: Vec<u8>,
    /// Heads at the start of `bytes` whose requests have begun.
    begun: usize,
    next: Next,
}

/// What the connection's next byte belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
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
        // hyper reads on only once it has begun every whole head.
        if self.begun > 0 && self.bytes.ends_with(b"\r\n\r\n") {
            self.begun = 0;
            self.bytes.clear();
        }
        self.drop_begun();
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

    /// Bytes that hold the head of the next request. They start with it if that has a body.
    pub fn current(&mut self, has_body: bool) -> &[u8] {
        if has_body {
            self.drop_begun();
        }
        &self.bytes
    }

    /// Passes the current head, and a body of this length; `None` is a chunked one.
    pub fn begin_request(&mut self, length: Option<u64>) {
        if self.next == Next::OtherProtocol {
            return;
        }
        self.begun += 1;
        if length != Some(0) || self.bytes.capacity() > KEPT_BYTES {
            self.drop_begun();
            self.next = length.map_or(Next::ChunkSize(0), Next::Body);
            let skipped = self.bytes.len() - self.next.skip(&self.bytes).len();
            self.bytes.drain(..skipped);
            if self.bytes.is_empty() {
                self.bytes.shrink_to(KEPT_BYTES);
            }
        }
    }

    fn drop_begun(&mut self) {
        for _ in 0..std::mem::take(&mut self.begun) {
            let head = self.bytes.trim_ascii_start();
            let mut end = self.bytes.len() - head.len();
            for line in head.split_inclusive(|&byte| byte == b'\n') {
                end += line.len();
                if matches!(line, b"\r\n" | b"\n") {
                    break;
                }
            }
            self.bytes.drain(..end);
        }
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
