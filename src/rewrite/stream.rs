//! Running a page through a filter, chunk by chunk.

use std::io;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tokio::io::AsyncRead;
use tokio::task::coop;
use tokio_util::io::ReaderStream;

pub const CHUNK_BYTES: usize = 16 << 10;

/// An error cuts the client's connection.
pub type Chunks = BoxStream<'static, io::Result<Bytes>>;

pub trait Filter: Send + Sized + 'static {
    /// Takes the next chunk, and gives what is ready.
    fn write(&mut self, chunk: Bytes) -> io::Result<Bytes>;

    /// Gives what was held back.
    fn finish(self) -> io::Result<Bytes>;

    fn run(self, mut input: Chunks) -> Chunks {
        let mut running = Some(self);
        let next = move |context: &mut Context<'_>| {
            while let Some(filter) = &mut running {
                ready!(coop::poll_proceed(context)).made_progress();
                let output = match ready!(input.poll_next_unpin(context)) {
                    Some(chunk) => chunk.and_then(|chunk| filter.write(chunk)),
                    None => running.take().map_or(Ok(Bytes::new()), Self::finish),
                };
                running.take_if(|_| output.is_err());
                if !output.as_ref().is_ok_and(Bytes::is_empty) {
                    return Poll::Ready(Some(output));
                }
            }
            Poll::Ready(None)
        };
        stream::poll_fn(next).boxed()
    }
}

/// Bytes that were read ahead, then the rest.
pub fn after(start: impl Into<Bytes>, rest: Chunks) -> Chunks {
    stream::iter([Ok(start.into())]).chain(rest).boxed()
}

pub fn read(reader: impl AsyncRead + Send + 'static) -> Chunks {
    ReaderStream::with_capacity(reader, CHUNK_BYTES).boxed()
}
