//! Content codings.

use std::io;

use async_compression::Level;
use async_compression::tokio::bufread::{
    BrotliDecoder, GzipDecoder, GzipEncoder, ZlibDecoder, ZstdDecoder,
};
use async_compression::zstd::DParameter;
use futures_util::StreamExt;
use http::{HeaderMap, HeaderName, header};
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};

use super::stream::Chunks;
use crate::engine::request::list_items;

const MAX_DECODED_BYTES: usize = 1 << 30;
const CHUNK_BYTES: usize = 16 << 10;
/// 8 MiB, the most that HTTP allows (RFC 9659).
const ZSTD_WINDOW_BITS: u32 = 23;

#[derive(Clone, Copy)]
pub enum Coding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = String> {
    list_items(headers, name)
        .map(|item| String::from_utf8_lossy(item).replace(' ', "").to_ascii_lowercase())
}

pub fn accepts_gzip(headers: &HeaderMap) -> bool {
    let weight = |item: &str| item.strip_prefix("gzip;q=")?.parse::<f32>().ok();
    items(headers, header::ACCEPT_ENCODING).any(|item| item == "gzip" || weight(&item) > Some(0.0))
}

/// The codings in the order they were applied, or the first that is unknown.
pub fn of(headers: &HeaderMap) -> Result<Vec<Coding>, String> {
    let names = items(headers, header::CONTENT_ENCODING)
        .filter(|name| !name.is_empty() && name != "identity");
    let known = |(depth, name): (usize, String)| match name.as_str() {
        _ if depth > 1 => Err(name),
        "gzip" | "x-gzip" => Ok(Coding::Gzip),
        "deflate" => Ok(Coding::Deflate),
        "br" => Ok(Coding::Brotli),
        "zstd" => Ok(Coding::Zstd),
        _ => Err(name),
    };
    names.enumerate().map(known).collect()
}

pub fn decode(body: Chunks, codings: &[Coding]) -> Chunks {
    codings.iter().rev().fold(body, |body, coding| {
        let reader = StreamReader::new(body);
        match coding {
            Coding::Deflate => capped(ZlibDecoder::new(reader)),
            Coding::Brotli => capped(BrotliDecoder::new(reader)),
            Coding::Gzip => {
                let mut decoder = GzipDecoder::new(reader);
                decoder.multiple_members(true);
                capped(decoder)
            }
            Coding::Zstd => {
                let mut decoder = ZstdDecoder::with_params(
                    reader,
                    &[DParameter::window_log_max(ZSTD_WINDOW_BITS)],
                );
                decoder.multiple_members(true);
                capped(decoder)
            }
        }
    })
}

pub fn gzip(page: Chunks) -> Chunks {
    ReaderStream::with_capacity(
        GzipEncoder::with_quality(StreamReader::new(page), Level::Precise(2)),
        CHUNK_BYTES,
    )
    .boxed()
}

fn capped(decoder: impl AsyncRead + Send + 'static) -> Chunks {
    let mut total = 0;
    let count = move |chunk: io::Result<bytes::Bytes>| {
        total += chunk.as_ref().map_or(0, bytes::Bytes::len);
        if total > MAX_DECODED_BYTES {
            Err(io::Error::other("the page decodes to over 1 GiB"))
        } else {
            chunk
        }
    };
    ReaderStream::with_capacity(decoder, CHUNK_BYTES).map(count).boxed()
}
