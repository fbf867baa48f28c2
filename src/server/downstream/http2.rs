//! HTTP/2 streams, each with limits of its own, so that none can harm the others on its connection.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use hyper_util::server::conn::auto::Http2Builder;

use super::activity::Activity;

const MAX_STREAMS: u32 = 128;
/// What a stream may upload ahead of the site's reading.
const WINDOW_BYTES: u32 = 128 << 10;

tokio::task_local! {
    /// The activity of this task's stream.
    static STREAM: OnceLock<Arc<Activity>>;
}

pub fn configure(http2: &mut Http2Builder<'_, Executor>) {
    http2
        .max_concurrent_streams(MAX_STREAMS)
        .initial_stream_window_size(WINDOW_BYTES)
        // Room for all, so that stalled uploads cannot use up the others' share.
        .initial_connection_window_size(MAX_STREAMS * WINDOW_BYTES)
        // A browser cancels all that it asked for when the visitor moves on.
        .max_pending_accept_reset_streams(4 * MAX_STREAMS as usize);
}

/// Runs each stream in a task, and resets one whose client has stalled for `body_time`.
#[derive(Clone, Copy)]
pub struct Executor {
    pub body_time: Duration,
}

impl<F: Future<Output: Send> + Send + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, stream: F) {
        let body_time = self.body_time;
        tokio::spawn(STREAM.scope(OnceLock::new(), async move {
            tokio::select! {
                biased;
                _ = stream => {}
                () = stalled(body_time) => {}
            }
        }));
    }
}

async fn stalled(body_time: Duration) {
    loop {
        let since = STREAM.with(|stream| stream.get()?.lock().stalled_since());
        if since.is_some_and(|since| since.elapsed() >= body_time) {
            return;
        }
        tokio::time::sleep_until((since.unwrap_or_else(Instant::now) + body_time).into()).await;
    }
}

/// Has the stream watched by the task that calls this.
pub fn watch(stream: &Arc<Activity>) {
    let _ = STREAM.try_with(|slot| slot.set(stream.clone()));
}
