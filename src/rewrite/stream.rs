//! Running a page through a filter, chunk by chunk.

use std::io;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

/// An error cuts the client's connection.
pub type Chunks = BoxStream<'static, io::Result<Bytes>>;

pub trait Filter: Send + Sized + 'static {
    /// Takes the next chunk, and gives what is ready.
    fn write(&mut self, chunk: Bytes) -> io::Result<Bytes>;

    /// Gives what was held back.
    fn finish(self) -> io::Result<Bytes>;

    fn run(self, input: Chunks) -> Chunks {
        let step = async |state: Option<(Self, Chunks)>| {
            let Some((mut filter, mut input)) = state else { return Ok(None) };
            tokio::task::coop::consume_budget().await;
            Ok(Some(match input.try_next().await? {
                Some(chunk) => (filter.write(chunk)?, Some((filter, input))),
                None => (filter.finish()?, None),
            }))
        };
        let output = stream::try_unfold(Some((self, input)), step);
        output.try_filter(|chunk| std::future::ready(!chunk.is_empty())).boxed()
    }
}

/// Bytes that were read ahead, then the rest.
pub fn after(start: impl Into<Bytes>, rest: Chunks) -> Chunks {
    stream::iter([Ok(start.into())]).chain(rest).boxed()
}
