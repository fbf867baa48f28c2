//! The wrappers of deflate data, read as browsers read them: checksums and trailing bytes are
//! ignored, which the libraries' gzip and zlib decoders refuse to do.

use std::io;

use async_compression::tokio::bufread::DeflateDecoder;
use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use tokio::io::{AsyncBufReadExt, AsyncReadExt};
use tokio_util::io::StreamReader;

use crate::rewrite::stream::{self, CHUNK_BYTES, Chunks};

type Reader = StreamReader<Chunks, Bytes>;
type Decoder = DeflateDecoder<Reader>;

/// Whether `deflate` data starts with its zlib header (RFC 1950), which some servers leave out.
pub fn is_zlib(start: &[u8]) -> bool {
    matches!(*start, [method, flags, ..]
        if method & 0x8f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31))
}

pub async fn inflate(mut reader: Reader, is_zlib: bool) -> io::Result<Chunks> {
    if is_zlib {
        reader.read_u16().await?;
    }
    Ok(stream::read(Decoder::new(reader)))
}

pub async fn gunzip(reader: Reader) -> io::Result<Chunks> {
    let first = next_member(reader).await?.ok_or_else(|| io::Error::other("it is not gzip"))?;
    Ok(futures_util::stream::try_unfold(first, next_chunk).boxed())
}

async fn next_chunk(mut member: Decoder) -> io::Result<Option<(Bytes, Decoder)>> {
    let mut chunk = BytesMut::with_capacity(CHUNK_BYTES);
    while member.read_buf(&mut chunk).await? == 0 {
        let mut reader = member.into_inner();
        let _checksum_and_length = reader.read_u64().await?;
        let Some(next) = next_member(reader).await? else { return Ok(None) };
        member = next;
    }
    Ok(Some((chunk.freeze(), member)))
}

/// Passes a gzip member's header (RFC 1952). `None` if something else follows, or nothing.
async fn next_member(mut reader: Reader) -> io::Result<Option<Decoder>> {
    const CHECKSUM: u8 = 2;
    const EXTRA: u8 = 4;
    const NAME: u8 = 8;
    const COMMENT: u8 = 16;
    for expected in [0x1f, 0x8b, 8] {
        if reader.fill_buf().await?.first() != Some(&expected) {
            return Ok(None);
        }
        reader.consume(1);
    }
    let flags = reader.read_u8().await?;
    reader.read_exact(&mut [0; 6]).await?;
    if flags & EXTRA != 0 {
        let length = reader.read_u16_le().await?;
        reader.read_exact(&mut vec![0; length.into()]).await?;
    }
    for text in [NAME, COMMENT] {
        while flags & text != 0 && reader.read_u8().await? != 0 {}
    }
    if flags & CHECKSUM != 0 {
        reader.read_u16().await?;
    }
    Ok(Some(Decoder::new(reader)))
}
