//! Bodies on their way to and from the site.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::BoxError;
use axum::body::Body;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::Request;
use http_body::{Body as _, Frame, SizeHint};
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, Sleep};

use super::headers;
use super::pool::Connection;

/// How long a body is held back for a site that may never say `100 Continue`.
const CONTINUE_AFTER: Duration = Duration::from_secs(1);

/// Whose turn it is in an upload, so that a slow client is not taken for a slow site.
#[derive(Clone, Copy, Debug)]
pub enum Turn {
    Client,
    SiteSince(Instant),
    ClientFailed,
}

pub struct Upload {
    body: Body,
    turn: Arc<Mutex<Turn>>,
    /// Reading the body tells the client to send it, so that waits until the site wants it.
    go_ahead: Option<BoxFuture<'static, ()>>,
}

impl Upload {
    pub fn attach(request: &mut Request<Body>) -> Arc<Mutex<Turn>> {
        let go_ahead = headers::lists(request.headers(), http::header::EXPECT, "100-continue")
            .then(|| {
                let wanted = Arc::new(Notify::new());
                let told = wanted.clone();
                hyper::ext::on_informational(request, move |_| told.notify_one());
                Box::pin(async move {
                    _ = tokio::time::timeout(CONTINUE_AFTER, wanted.notified()).await
                }) as BoxFuture<_>
            });
        let turn = Arc::new(Mutex::new(Turn::SiteSince(Instant::now())));
        let body = std::mem::take(request.body_mut());
        *request.body_mut() = Body::new(Self { body, turn: turn.clone(), go_ahead });
        turn
    }
}

impl http_body::Body for Upload {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        if let Some(go_ahead) = &mut self.go_ahead {
            ready!(go_ahead.as_mut().poll(context));
            self.go_ahead = None;
        }
        let mut polled = Pin::new(&mut self.body).poll_frame(context);
        *self.turn.lock() = match &mut polled {
            Poll::Pending => Turn::Client,
            Poll::Ready(Some(Err(_))) => Turn::ClientFailed,
            Poll::Ready(frame) => {
                if let Some(trailers) =
                    frame.as_mut().and_then(|frame| frame.as_mut().ok()?.trailers_mut())
                {
                    headers::clean_trailers(trailers);
                }
                Turn::SiteSince(Instant::now())
            }
        };
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// The site's response body. Its connection returns to the pool once it has been read whole.
pub struct Download {
    body: Incoming,
    connection: Option<Connection>,
    /// How long the site may fall silent; `None` for streams that are meant to.
    patience: Option<Duration>,
    silence: Option<Pin<Box<Sleep>>>,
}

impl Download {
    pub fn new(body: Incoming, connection: Connection, patience: Option<Duration>) -> Self {
        Self { body, connection: Some(connection), patience, silence: None }
    }
}

impl http_body::Body for Download {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) else {
            let Some(patience) = self.patience else { return Poll::Pending };
            ready!(
                self.silence
                    .get_or_insert_with(|| Box::pin(tokio::time::sleep(patience)))
                    .as_mut()
                    .poll(context)
            );
            return Poll::Ready(Some(Err("the site stopped sending".into())));
        };
        self.silence = None;
        if frame.is_none()
            && let Some(connection) = self.connection.take()
        {
            connection.release();
        }
        Poll::Ready(frame.map(|frame| frame.map_err(Into::into)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take().filter(|_| self.body.is_end_stream()) {
            connection.release();
        }
    }
}
