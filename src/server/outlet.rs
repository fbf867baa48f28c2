//! Sending the messages of many connections in one go.
//!
//! A send that finds its reader asleep pays for waking it, which can cost more than deciding on the
//! request did. So a short message is only posted here, and goes out with the others once the tasks
//! that are ready have had their turn. No timer is involved: an idle thread sends at once.

use std::cell::RefCell;
use std::io::{self, IoSlice};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker, ready};

use parking_lot::Mutex;
use tokio::io::ReadBuf;
use tokio::task::coop;

use super::transport::Transport;

/// Copying a longer message would cost more than it saves.
const MAX_POSTED: usize = 16 << 10;

/// Enough for a busy thread's batches, and at most 2 MiB.
const MAX_EMPTIED: usize = 128;

/// `None` once it has gone out.
type Batch = Mutex<Option<Vec<Outlet>>>;

thread_local! {
    static OPEN_BATCH: RefCell<Weak<Batch>> = const { RefCell::new(Weak::new()) };
    /// The buffers of sent messages. Unlike new ones, they are still in the processor's cache.
    static EMPTIED: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// A transport that keeps all its bytes in order, posted or not.
pub struct Outlet(Arc<Mutex<Line>>);

struct Line {
    transport: Transport,
    unsent: Vec<u8>,
    /// Whether a batch will see to `unsent`. Otherwise the owner must.
    is_posted: bool,
    owner: Waker,
}

impl Line {
    fn poll_drain(&mut self, context: &mut Context<'_>, is_last: bool) -> Poll<io::Result<()>> {
        self.is_posted = false;
        while !self.unsent.is_empty() {
            match ready!(self.transport.poll_write_eagerly(context, &self.unsent, is_last))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                all if all == self.unsent.len() => recycle(std::mem::take(&mut self.unsent)),
                some => drop(self.unsent.drain(..some)),
            }
        }
        Poll::Ready(Ok(()))
    }

    fn poll_flush(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_drain(context, false))?;
        self.transport.poll_flush(context)
    }

    /// One attempt. The owner then meets a full or broken socket for itself.
    fn deliver(&mut self) {
        let context = &mut Context::from_waker(Waker::noop());
        if self.is_posted && !matches!(self.poll_flush(context), Poll::Ready(Ok(()))) {
            self.owner.wake_by_ref();
        }
    }
}

impl Outlet {
    pub fn new(transport: Transport) -> Self {
        let (unsent, owner) = (Vec::new(), Waker::noop().clone());
        Self(Arc::new(Mutex::new(Line { transport, unsent, is_posted: false, owner })))
    }

    /// As `poll_write`, but only for a caller that flushes whenever it is woken, as hyper does.
    pub fn poll_post(
        &self,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let length = slices.iter().map(|slice| slice.len()).sum();
        if length > MAX_POSTED {
            return self.poll_write(context, slices);
        }
        let mut line = self.0.lock();
        ready!(line.poll_drain(context, false))?;
        line.unsent = EMPTIED.with_borrow_mut(Vec::pop).unwrap_or_default();
        line.unsent.reserve_exact(length);
        slices.iter().for_each(|slice| line.unsent.extend_from_slice(slice));
        line.owner.clone_from(context.waker());
        line.is_posted = true;
        drop(line);
        join_batch(Self(self.0.clone()));
        Poll::Ready(Ok(length))
    }

    pub fn poll_write(
        &self,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut line = self.0.lock();
        ready!(line.poll_drain(context, false))?;
        line.transport.poll_write(context, slices)
    }

    pub fn poll_flush(&self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut line = self.0.lock();
        if line.is_posted { Poll::Ready(Ok(())) } else { line.poll_flush(context) }
    }

    /// Sends what was posted now.
    pub fn poll_drain(&self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.lock().poll_drain(context, false)
    }

    pub fn poll_shutdown(&self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut line = self.0.lock();
        ready!(line.poll_drain(context, true))?;
        line.transport.poll_shutdown(context)
    }

    pub fn poll_read(
        &self,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.0.lock().transport.watched()?.poll_read(context, buffer)
    }

    pub fn poll_read_eagerly(
        &self,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.0.lock().transport.poll_read_eagerly(context, buffer)
    }

    pub fn forbid_clean_close(&self) {
        self.0.lock().transport.forbid_clean_close();
    }
}

fn recycle(mut buffer: Vec<u8>) {
    buffer.clear();
    EMPTIED.with_borrow_mut(|emptied| {
        if emptied.len() < MAX_EMPTIED {
            emptied.push(buffer);
        }
    });
}

fn join_batch(outlet: Outlet) {
    OPEN_BATCH.with_borrow_mut(|open| {
        if let Some(batch) = open.upgrade()
            && let Some(outlets) = &mut *batch.lock()
        {
            return outlets.push(outlet);
        }
        let mut outlets = Vec::with_capacity(64);
        outlets.push(outlet);
        let batch = Arc::new(Mutex::new(Some(outlets)));
        *open = Arc::downgrade(&batch);
        // A new task runs after those that are ready.
        tokio::spawn(coop::unconstrained(async move {
            let outlets = batch.lock().take();
            outlets.into_iter().flatten().for_each(|outlet| outlet.0.lock().deliver());
        }));
    });
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use tokio::io::{AsyncReadExt, DuplexStream};

    use super::*;

    fn pipe(room: usize) -> (Outlet, DuplexStream) {
        let (ours, theirs) = tokio::io::duplex(room);
        (Outlet::new(Transport::Other(Box::new(ours))), theirs)
    }

    async fn post(outlet: &Outlet, text: &str) {
        let slices = [IoSlice::new(text.as_bytes())];
        assert_eq!(poll_fn(|cx| outlet.poll_post(cx, &slices)).await.unwrap(), text.len());
    }

    /// Flushes whenever it is woken, and ends only on a fault.
    fn own(outlet: &Outlet) -> impl Future<Output = io::Error> {
        poll_fn(|cx| ready!(outlet.poll_flush(cx)).err().map_or(Poll::Pending, Poll::Ready))
    }

    #[tokio::test(start_paused = true)]
    async fn what_is_posted_goes_out_by_itself_even_from_a_dropped_outlet() {
        let mut readers = Vec::new();
        for number in 0..300 {
            let (outlet, reader) = pipe(64);
            post(&outlet, &number.to_string()).await;
            readers.push(reader);
        }
        for (number, mut reader) in readers.into_iter().enumerate() {
            let mut text = String::new();
            reader.read_to_string(&mut text).await.unwrap();
            assert_eq!(text, number.to_string());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn buffers_pass_between_connections_empty_and_only_so_many_are_kept() {
        for text in ["a long first message", "short"] {
            let pipes: Vec<_> = (0..2 * MAX_EMPTIED).map(|_| pipe(64)).collect();
            for (outlet, _) in &pipes {
                post(outlet, text).await;
            }
            for (outlet, mut reader) in pipes {
                drop(outlet);
                let mut got = String::new();
                reader.read_to_string(&mut got).await.unwrap();
                assert_eq!(got, text);
            }
            assert_eq!(EMPTIED.with_borrow(Vec::len), MAX_EMPTIED);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_socket_falls_to_the_owner_and_nothing_overtakes() {
        let (outlet, mut reader) = pipe(3);
        tokio::spawn(async move {
            post(&outlet, "first ").await;
            poll_fn(|cx| outlet.poll_write(cx, &[IoSlice::new(b"+")])).await.unwrap();
            post(&outlet, "second ").await;
            post(&outlet, "third").await;
            own(&outlet).await
        });
        let mut text = [0; 19];
        let read = reader.read_exact(&mut text);
        tokio::time::timeout(std::time::Duration::from_secs(1), read).await.unwrap().unwrap();
        assert_eq!(&text, b"first +second third");
    }

    #[tokio::test(start_paused = true)]
    async fn the_owner_hears_of_a_broken_socket() {
        let (outlet, _) = pipe(64);
        let owner = tokio::spawn(async move {
            post(&outlet, "lost").await;
            own(&outlet).await
        });
        let fault = tokio::time::timeout(std::time::Duration::from_secs(1), owner).await;
        assert_eq!(fault.unwrap().unwrap().kind(), io::ErrorKind::BrokenPipe);
    }
}
