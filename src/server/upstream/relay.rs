//! Bodies on their way to and from the site.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::BoxError;
use axum::body::Body;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{HeaderValue, Request, header};
use http_body::{Body as _, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::{Instant, Sleep, sleep, timeout};

use super::headers;
use super::interim::{Interim, Turn};
use super::pool::{self, Connection};

/// How long a body is held back for a site that may never say `100 Continue`.
const CONTINUE_AFTER: Duration = Duration::from_secs(1);

pub struct Upload {
    body: Body,
    interim: Arc<Interim>,
    /// Ends when the site wants the body. Reading it earlier would tell the client to send it.
    continue_signal: Option<BoxFuture<'static, ()>>,
}

impl Upload {
    pub fn attach(request: &mut Request<Body>, interim: &Arc<Interim>) {
        let expects = headers::lists(request.headers(), header::EXPECT, "100-continue");
        let continue_signal = expects.then(|| interim.clone()).map(|interim| {
            async move { _ = timeout(CONTINUE_AFTER, interim.body_wanted.notified()).await }.boxed()
        });
        // Without it, hyper would drop the body of a GET.
        if !request.headers().contains_key(header::CONTENT_LENGTH) {
            let chunked = HeaderValue::from_static("chunked");
            request.headers_mut().insert(header::TRANSFER_ENCODING, chunked);
        }
        let body = std::mem::take(request.body_mut());
        *request.body_mut() = Body::new(Self { body, interim: interim.clone(), continue_signal });
    }
}

impl http_body::Body for Upload {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        if let Some(continue_signal) = &mut self.continue_signal {
            ready!(continue_signal.as_mut().poll(context));
            self.continue_signal = None;
        }
        let mut polled = Pin::new(&mut self.body).poll_frame(context);
        if let Poll::Ready(Some(Ok(frame))) = &mut polled {
            frame.trailers_mut().into_iter().for_each(headers::clean_trailers);
        }
        *self.interim.turn.lock() = Some(match polled {
            Poll::Pending => Turn::Client,
            Poll::Ready(Some(Err(_))) => Turn::ClientFailed,
            Poll::Ready(_) => Turn::SiteSince(Instant::now()),
        });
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
    timeout: Option<Duration>,
    silence: Option<Pin<Box<Sleep>>>,
    /// An error, held back for one poll, in which hyper sends what came before it.
    fault: Option<hyper::Error>,
}

impl Download {
    pub fn body(body: Incoming, connection: Connection, timeout: Option<Duration>) -> Body {
        if body.is_end_stream() {
            pool::release(connection);
            return Body::empty();
        }
        let connection = Some(connection);
        Body::new(Self { body, connection, timeout, silence: None, fault: None })
    }
}

impl http_body::Body for Download {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let this = self.get_mut();
        if let Some(fault) = this.fault.take() {
            return Poll::Ready(Some(Err(fault.into())));
        }
        if this.connection.is_none() {
            return Poll::Ready(None);
        }
        let Poll::Ready(frame) = Pin::new(&mut this.body).poll_frame(context) else {
            let Some(timeout) = this.timeout else { return Poll::Pending };
            ready!(
                this.silence.get_or_insert_with(|| Box::pin(sleep(timeout))).poll_unpin(context)
            );
            return Poll::Ready(Some(Err("the site stopped sending".into())));
        };
        this.silence = None;
        let frame = match frame.transpose() {
            Ok(frame) => frame,
            Err(fault) => {
                (this.fault, this.connection) = (Some(fault), None);
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
        };
        if frame.is_none() || this.body.is_end_stream() {
            this.connection.take().into_iter().for_each(pool::release);
        }
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
