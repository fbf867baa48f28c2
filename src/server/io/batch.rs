//! Batched writes: the short messages of many connections are sent one right after another.
//!
//! A send that finds its reader asleep pays for waking it, and sends in a row wake it once. So a
//! message is queued until the tasks that are ready have run. No timer is involved: an idle thread
//! sends at once. Without this, a browser's request takes 8% more CPU at full load.

use std::cell::RefCell;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker, ready};

use parking_lot::Mutex;
use tokio::io::ReadBuf;
use tokio::task::coop;

use super::transport::Transport;

/// The longest message that is queued. Copying a longer one would cost more than it saves.
const MAX_QUEUED: usize = 16 << 10;

/// The writers with a queued message; `None` once those are sent.
type Batch = Mutex<Option<Vec<BatchedWriter>>>;

thread_local! {
    static OPEN_BATCH: RefCell<Weak<Batch>> = const { RefCell::new(Weak::new()) };
}

/// A transport whose writes can be queued for a batch. All its bytes stay in order.
pub struct BatchedWriter(Arc<Mutex<Shared>>);

struct Shared {
    transport: Box<dyn Transport>,
    unsent: Vec<u8>,
    /// Whether a batch will send `unsent`. Otherwise the owning task must.
    is_queued: bool,
    owner: Waker,
}

impl Shared {
    fn stream(&mut self) -> Pin<&mut dyn Transport> {
        Pin::new(&mut *self.transport)
    }

    fn poll_drain(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.is_queued = false;
        while !self.unsent.is_empty() {
            match ready!(Pin::new(&mut *self.transport).poll_write(context, &self.unsent))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                all if all == self.unsent.len() => self.unsent = Vec::new(),
                some => drop(self.unsent.drain(..some)),
            }
        }
        Poll::Ready(Ok(()))
    }

    fn poll_flush(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_drain(context))?;
        self.stream().poll_flush(context)
    }

    /// Tries once to send the queued message. A full or broken socket is left to the owning task.
    fn deliver(&mut self) {
        let context = &mut Context::from_waker(Waker::noop());
        if self.is_queued && !matches!(self.poll_flush(context), Poll::Ready(Ok(()))) {
            self.owner.wake_by_ref();
        }
    }
}

impl BatchedWriter {
    pub fn new(transport: Box<dyn Transport>) -> Self {
        let (unsent, owner) = (Vec::new(), Waker::noop().clone());
        Self(Arc::new(Mutex::new(Shared { transport, unsent, is_queued: false, owner })))
    }

    /// Queues a message for the batch. The caller must flush whenever it is woken, as hyper does.
    pub fn poll_queue(
        &self,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let length = slices.iter().map(|slice| slice.len()).sum();
        if length > MAX_QUEUED {
            return self.poll_write(context, slices);
        }
        let mut shared = self.0.lock();
        ready!(shared.poll_drain(context))?;
        shared.unsent.reserve_exact(length);
        slices.iter().for_each(|slice| shared.unsent.extend_from_slice(slice));
        shared.owner.clone_from(context.waker());
        shared.is_queued = true;
        drop(shared);
        join_batch(Self(self.0.clone()));
        Poll::Ready(Ok(length))
    }

    pub fn poll_write(
        &self,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut shared = self.0.lock();
        ready!(shared.poll_drain(context))?;
        shared.stream().poll_write_vectored(context, slices)
    }

    pub fn poll_flush(&self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut shared = self.0.lock();
        if shared.is_queued { Poll::Ready(Ok(())) } else { shared.poll_flush(context) }
    }

    /// Sends the queued message now.
    pub fn poll_drain(&self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.lock().poll_drain(context)
    }

    pub fn poll_shutdown(&self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let shared = &mut *self.0.lock();
        if !shared.unsent.is_empty() {
            shared.unsent.drain(..shared.transport.write_last(&shared.unsent));
        }
        ready!(shared.poll_drain(context))?;
        shared.stream().poll_shutdown(context)
    }

    pub fn poll_read(
        &self,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.0.lock().stream().poll_read(context, buffer)
    }

    pub fn reset_on_close(&self) {
        self.0.lock().transport.reset_on_close();
    }
}

fn join_batch(writer: BatchedWriter) {
    OPEN_BATCH.with_borrow_mut(|open| {
        if let Some(batch) = open.upgrade()
            && let Some(writers) = &mut *batch.lock()
        {
            return writers.push(writer);
        }
        let mut writers = Vec::with_capacity(64);
        writers.push(writer);
        let batch = Arc::new(Mutex::new(Some(writers)));
        *open = Arc::downgrade(&batch);
        // A new task runs after those that are ready.
        tokio::spawn(coop::unconstrained(async move {
            let writers = batch.lock().take();
            writers.into_iter().flatten().for_each(|writer| writer.0.lock().deliver());
        }));
    });
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use tokio::io::{AsyncReadExt, DuplexStream};

    use super::*;
    use crate::sources::connect::Duplex;

    fn pipe(room: usize) -> (BatchedWriter, DuplexStream) {
        let (ours, theirs) = tokio::io::duplex(room);
        (BatchedWriter::new(Box::new(Box::new(ours) as Box<dyn Duplex>)), theirs)
    }

    async fn queue(writer: &BatchedWriter, text: &str) {
        let slices = [IoSlice::new(text.as_bytes())];
        assert_eq!(poll_fn(|cx| writer.poll_queue(cx, &slices)).await.unwrap(), text.len());
    }

    /// Flushes whenever it is woken, and ends only on a fault.
    fn own(writer: &BatchedWriter) -> impl Future<Output = io::Error> {
        poll_fn(|cx| ready!(writer.poll_flush(cx)).err().map_or(Poll::Pending, Poll::Ready))
    }

    #[tokio::test(start_paused = true)]
    async fn what_is_queued_goes_out_by_itself_even_from_a_dropped_writer() {
        let mut readers = Vec::new();
        for number in 0..300 {
            let (writer, reader) = pipe(64);
            queue(&writer, &number.to_string()).await;
            readers.push(reader);
        }
        for (number, mut reader) in readers.into_iter().enumerate() {
            let mut text = String::new();
            reader.read_to_string(&mut text).await.unwrap();
            assert_eq!(text, number.to_string());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_socket_falls_to_the_owner_and_nothing_overtakes() {
        let (writer, mut reader) = pipe(3);
        tokio::spawn(async move {
            queue(&writer, "first ").await;
            poll_fn(|cx| writer.poll_write(cx, &[IoSlice::new(b"+")])).await.unwrap();
            queue(&writer, "second ").await;
            queue(&writer, "third").await;
            own(&writer).await
        });
        let mut text = [0; 19];
        let read = reader.read_exact(&mut text);
        tokio::time::timeout(std::time::Duration::from_secs(1), read).await.unwrap().unwrap();
        assert_eq!(&text, b"first +second third");
    }

    #[tokio::test(start_paused = true)]
    async fn the_owner_hears_of_a_broken_socket() {
        let (writer, _) = pipe(64);
        let owner = tokio::spawn(async move {
            queue(&writer, "lost").await;
            own(&writer).await
        });
        let fault = tokio::time::timeout(std::time::Duration::from_secs(1), owner).await;
        assert_eq!(fault.unwrap().unwrap().kind(), io::ErrorKind::BrokenPipe);
    }
}
