//! A file's lines, whatever its compression, encoding and line ends.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::formats::MAX_LINE;

const BUFFER: usize = 64 << 10;
/// Four times what `xz -9` needs.
const MAX_XZ_KIB: u32 = 256 << 10;

type Source = Box<dyn Read + Send>;

pub struct Lines {
    reader: BufReader<Source>,
    line: Vec<u8>,
    after_cr: bool,
}

impl Lines {
    pub fn new(source: Source) -> io::Result<Self> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let text = decoder.utf8_passthru(true).strip_bom(true).build(decompress(source)?);
        let reader = BufReader::with_capacity(BUFFER, Box::new(text) as Source);
        Ok(Self { reader, line: Vec::new(), after_cr: false })
    }

    /// A line ends in LF, CRLF or CR. Of one over `MAX_LINE`, one byte more than that is kept.
    pub fn next(&mut self) -> io::Result<Option<&[u8]>> {
        self.line.clear();
        loop {
            let buffer = self.reader.fill_buf()?;
            if buffer.is_empty() {
                return Ok((!self.line.is_empty()).then_some(&self.line[..]));
            }
            if std::mem::take(&mut self.after_cr) && buffer[0] == b'\n' {
                self.reader.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let length = end.unwrap_or(buffer.len());
            self.line.extend_from_slice(&buffer[..length.min(MAX_LINE + 1 - self.line.len())]);
            self.after_cr = buffer.get(length) == Some(&b'\r');
            self.reader.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                return Ok(Some(&self.line));
            }
        }
    }
}

fn decompress(mut source: Source) -> io::Result<Source> {
    let mut start = Vec::new();
    source.by_ref().take(6).read_to_end(&mut start)?;
    let whole = BufReader::with_capacity(BUFFER, Cursor::new(start.clone()).chain(source));
    Ok(match start[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(whole)),
        // pzstd starts with a frame to be skipped.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(whole)?)
        }
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(whole)),
        [0xfd, b'7', b'z', b'X', b'Z', 0] => {
            Box::new(lzma_rust2::XzReader::new_mem_limit(whole, true, MAX_XZ_KIB))
        }
        [b'P', b'K', 3, 4, ..] => return Err(io::Error::other("it is a zip archive; unpack it")),
        _ => Box::new(whole),
    })
}
