//! One connection to the site.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::Body;
use http::{Request, Response};
use http_body::Body as _;
use hyper::body::Incoming;
use hyper::client::conn::TrySendError;
use hyper::client::conn::http1::SendRequest;
use tokio::net::UnixStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, Sleep};

use super::sent_head::SentHead;
use super::stream::UpstreamStream;
use crate::engine::net::Upstream;
use crate::server::io::{BatchedWriter, Transport};
use crate::sources::connect::{self, Reach};

/// The site's response, or why there is none.
pub type Reply = Result<Response<Incoming>, TrySendError<Request<Body>>>;

pub struct Connection {
    pub upstream: Arc<Upstream>,
    pub opened: Instant,
    sender: SendRequest<Body>,
    pub sent_head: SentHead,
    /// One timer for all its requests, since postponing one is far cheaper than making one.
    timer: Pin<Box<Sleep>>,
}

impl Connection {
    pub async fn open(
        upstream: &Arc<Upstream>,
        descriptor: Option<OwnedSemaphorePermit>,
    ) -> io::Result<Self> {
        let writer = BatchedWriter::new(match &**upstream {
            Upstream::Tcp { host, port, tls: false } => {
                Transport::Tcp(connect::tcp(host, *port, Reach::Anywhere).await?)
            }
            Upstream::Tcp { host, port, tls } => {
                Transport::Other(connect::open(host, *port, *tls, Reach::Anywhere).await?)
            }
            Upstream::Unix(path) => Transport::Other(Box::new(UnixStream::connect(path).await?)),
        });
        let (sent_head, opened) = (SentHead::default(), Instant::now());
        let (sender, work) =
            connect::handshake(UpstreamStream::new(writer, sent_head.clone(), descriptor)).await?;
        tokio::spawn(work);
        Ok(Self {
            upstream: upstream.clone(),
            opened,
            sender,
            sent_head,
            timer: Box::pin(tokio::time::sleep_until(opened)),
        })
    }

    /// Whether it can take a request. hyper says so even while it holds the end of an upload that
    /// the site is not reading.
    pub fn is_ready(&self) -> bool {
        self.sender.is_ready() && !self.sent_head.has_backlog()
    }

    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    pub fn send(&mut self, request: Request<Body>) -> impl Future<Output = Reply> + use<> {
        self.sent_head.renew(request.body().is_end_stream() && request.method().is_idempotent());
        self.sender.try_send_request(request)
    }

    pub fn poll_deadline(&mut self, deadline: Instant, context: &mut Context<'_>) -> Poll<()> {
        if self.timer.deadline() != deadline {
            self.timer.as_mut().reset(deadline);
        }
        self.timer.as_mut().poll(context)
    }
}
