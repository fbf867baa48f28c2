//! Running a page through a filter, chunk by chunk.

use std::io;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;

pub const CHUNK_BYTES: usize = 16 << 10;

/// How long a page may keep its thread from other requests.
const TURN: Duration = Duration::from_micros(250);

/// An error cuts the client's connection.
pub type Chunks = BoxStream<'static, io::Result<Bytes>>;

pub trait Filter: Send + Sized + 'static {
    /// Takes the next chunk, and gives what is ready.
    fn write(&mut self, chunk: Bytes) -> io::Result<Bytes>;

    /// Gives what was held back.
    fn finish(self) -> io::Result<Bytes>;

    fn run(self, input: Chunks) -> Chunks {
        let running = Running { filter: self, input, rest: Bytes::new(), turn: Instant::now() };
        let next = |running: Option<Running<Self>>| async move {
            match running {
                Some(running) => running.step().await.map(Some),
                None => Ok(None),
            }
        };
        let outputs = stream::try_unfold(Some(running), next);
        outputs.try_filter(|output| std::future::ready(!output.is_empty())).fuse().boxed()
    }
}

struct Running<F> {
    filter: F,
    input: Chunks,
    /// What the filter has not yet been given of the last chunk.
    rest: Bytes,
    /// When it last gave way.
    turn: Instant,
}

impl<F: Filter> Running<F> {
    /// The output for one piece of the input, and itself unless that was the end.
    async fn step(mut self) -> io::Result<(Bytes, Option<Self>)> {
        if self.rest.is_empty() {
            match self.input.try_next().await? {
                Some(chunk) => self.rest = chunk,
                None => return Ok((self.filter.finish()?, None)),
            }
        }
        // By time, since the decoder before it and the encoder after it work in the same turn.
        if self.turn.elapsed() > TURN {
            tokio::task::yield_now().await;
            self.turn = Instant::now();
        }
        let piece = self.rest.split_to(self.rest.len().min(CHUNK_BYTES));
        Ok((self.filter.write(piece)?, Some(self)))
    }
}

/// Bytes that were read ahead, then the rest.
pub fn after(start: impl Into<Bytes>, rest: Chunks) -> Chunks {
    stream::iter([Ok(start.into())]).chain(rest).boxed()
}

pub fn read(reader: impl AsyncRead + Send + 'static) -> Chunks {
    ReaderStream::with_capacity(reader, CHUNK_BYTES).boxed()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Uses up its turn on every piece.
    struct Slow;

    impl Filter for Slow {
        fn write(&mut self, chunk: Bytes) -> io::Result<Bytes> {
            std::thread::sleep(TURN * 2);
            Ok(chunk)
        }

        fn finish(self) -> io::Result<Bytes> {
            Ok(Bytes::new())
        }
    }

    #[tokio::test]
    async fn other_tasks_run_in_the_middle_of_a_large_chunk() {
        let other = tokio::spawn(async {});
        let page = after(vec![b'a'; 3 * CHUNK_BYTES], stream::empty().boxed());
        let pieces: Vec<_> = Slow.run(page).try_collect().await.unwrap();
        assert!(other.is_finished());
        assert_eq!(pieces.concat().len(), 3 * CHUNK_BYTES);
    }
}
