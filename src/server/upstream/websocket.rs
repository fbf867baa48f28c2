//! The one upgrade that is passed on. An h2c tunnel would carry later requests past the gate.

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;

use http::{HeaderMap, HeaderValue, header};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};

use super::headers;

const READ_BYTES: usize = 16 << 10;

pub fn is_offered(headers: &HeaderMap) -> bool {
    headers::lists(headers, header::UPGRADE, "websocket")
}

pub fn offer(headers: &mut HeaderMap) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
}

pub async fn tunnel(client: OnUpgrade, site: OnUpgrade) {
    if let Ok((client, site)) = tokio::try_join!(client, site) {
        let (from_client, to_client) = tokio::io::split(TokioIo::new(client));
        let (from_site, to_site) = tokio::io::split(TokioIo::new(site));
        let _ = tokio::try_join!(copy(from_client, to_site), copy(from_site, to_client));
    }
}

/// Unlike tokio's, this holds no buffer while it waits to read, as a WebSocket mostly does.
async fn copy(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    loop {
        let read = poll_fn(|context| {
            let mut space = [MaybeUninit::uninit(); READ_BYTES];
            let mut buffer = ReadBuf::uninit(&mut space);
            Pin::new(&mut from)
                .poll_read(context, &mut buffer)
                .map_ok(|()| buffer.filled().to_vec())
        });
        let bytes = read.await?;
        if bytes.is_empty() {
            return to.shutdown().await;
        }
        to.write_all(&bytes).await?;
        to.flush().await?;
    }
}
