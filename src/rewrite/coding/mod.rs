//! Content codings.

mod deflate;

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use async_compression::Level;
use async_compression::tokio::bufread::GzipEncoder;
use futures_util::{StreamExt, TryStreamExt, future};
use http::{HeaderMap, HeaderName, header};
use tokio_util::io::StreamReader;

use crate::engine::request::list_items;
use crate::rewrite::stream::{self, Chunks};

const MAX_DECODED_BYTES: usize = 1 << 30;
/// Whether this build reads every coding that browsers offer. If not, the site is asked for gzip.
pub const KNOWS_ALL: bool = cfg!(all(feature = "brotli", feature = "zstd"));

#[derive(Clone, Copy)]
pub enum Coding {
    Gzip,
    Deflate,
    #[cfg(feature = "brotli")]
    Brotli,
    #[cfg(feature = "zstd")]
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
        #[cfg(feature = "brotli")]
        "br" => Ok(Coding::Brotli),
        #[cfg(feature = "zstd")]
        "zstd" => Ok(Coding::Zstd),
        _ => Err(name),
    };
    names.enumerate().map(known).collect()
}

/// Undoes the codings. If the body arrives whole but its compressed data lacks an end, browsers
/// show what there is; `needs_end` makes that an error.
pub fn decode(body: Chunks, codings: &[Coding], needs_end: bool) -> Chunks {
    codings.iter().rev().fold(body, |body, &coding| {
        let mut total = 0;
        let is_whole = Arc::new(AtomicBool::new(false));
        let ended = is_whole.clone();
        let body = body.chain(futures_util::stream::poll_fn(move |_| {
            ended.store(true, Relaxed);
            Poll::Ready(None)
        }));
        let decoded = futures_util::stream::once(decoder(body.boxed(), coding)).try_flatten();
        let until_end = decoded.take_while(move |chunk| {
            let lacks_end = chunk.is_err() && is_whole.load(Relaxed);
            future::ready(needs_end || !lacks_end)
        });
        let capped = until_end.map(move |chunk| {
            total += chunk.as_ref().map_or(0, bytes::Bytes::len);
            if total > MAX_DECODED_BYTES {
                Err(io::Error::other("the page decodes to over 1 GiB"))
            } else {
                chunk
            }
        });
        capped.fuse().boxed()
    })
}

async fn decoder(mut body: Chunks, coding: Coding) -> io::Result<Chunks> {
    let mut start = Vec::new();
    while start.len() < 2 {
        match body.try_next().await? {
            Some(chunk) => start.extend(chunk),
            // An empty body is empty in every coding.
            None if start.is_empty() => return Ok(futures_util::stream::empty().boxed()),
            None => break,
        }
    }
    let is_zlib = deflate::is_zlib(&start);
    let reader = StreamReader::new(stream::after(start, body));
    Ok(match coding {
        Coding::Gzip => deflate::gunzip(reader).await?,
        Coding::Deflate => deflate::inflate(reader, is_zlib).await?,
        #[cfg(feature = "brotli")]
        Coding::Brotli => {
            stream::read(async_compression::tokio::bufread::BrotliDecoder::new(reader))
        }
        #[cfg(feature = "zstd")]
        Coding::Zstd => {
            // 8 MiB, the most that HTTP allows (RFC 9659).
            let window = async_compression::zstd::DParameter::window_log_max(23);
            let mut decoder =
                async_compression::tokio::bufread::ZstdDecoder::with_params(reader, &[window]);
            decoder.multiple_members(true);
            stream::read(decoder)
        }
    })
}

pub fn gzip(page: Chunks) -> Chunks {
    stream::read(GzipEncoder::with_quality(StreamReader::new(page), Level::Precise(2)))
}
