//! Bodies that tell the connection's activity whose turn it is.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};

use super::activity::Activity;

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    FromClient,
    ToClient,
}

pub struct Metered<B> {
    pub body: B,
    pub activity: Arc<Activity>,
    direction: Direction,
    stalled: bool,
}

impl<B> Metered<B> {
    pub fn request(body: B, activity: Arc<Activity>) -> Self {
        Self { body, activity, direction: Direction::FromClient, stalled: false }
    }

    /// A response body, which ends its request when it is dropped.
    pub fn response(body: B, activity: Arc<Activity>) -> Self {
        Self { body, activity, direction: Direction::ToClient, stalled: false }
    }
}

impl<B: Body<Data = Bytes> + Unpin> Body for Metered<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let this = self.get_mut();
        let polled = Pin::new(&mut this.body).poll_frame(context);
        let mut state = this.activity.lock();
        // A request waits for the client when it has nothing; a response, once it has handed over.
        let stalled = polled.is_pending() == (this.direction == Direction::FromClient);
        state.stalls = state.stalls + u32::from(stalled) - u32::from(this.stalled);
        // A whole response is dropped at once, which notes the time.
        let is_over =
            this.direction == Direction::ToClient && !state.http2 && this.body.is_end_stream();
        if !is_over && (polled.is_ready() || (stalled && !this.stalled)) {
            state.progressed = Instant::now();
        }
        this.stalled = stalled;
        match &polled {
            Poll::Ready(Some(Ok(frame))) => {
                state.moved += frame.data_ref().map_or(0, Bytes::len) as u64
            }
            Poll::Ready(Some(Err(_))) => state.broken |= this.direction == Direction::ToClient,
            _ => {}
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl<B> Drop for Metered<B> {
    fn drop(&mut self) {
        let mut state = self.activity.lock();
        state.stalls -= u32::from(self.stalled);
        if self.direction == Direction::ToClient {
            state.end_request();
        }
    }
}
