//! One connection to the site.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::Body;
use futures_util::FutureExt;
use http::{Request, Response};
use http_body::Body as _;
use hyper::body::Incoming;
use hyper::client::conn::TrySendError;
use hyper::client::conn::http1::SendRequest;
use tokio::net::UnixStream;
use tokio::task::coop;
use tokio::time::{Instant, Sleep};

use super::driver::Driver;
use super::outlet::Outlet;
use super::spare::{Copying, Spare};
use super::transport::Transport;
use crate::engine::net::Upstream;
use crate::sources::connect::{self, Reach};

/// The site's response, or why there is none.
pub type Reply = Result<Response<Incoming>, TrySendError<Request<Body>>>;

pub struct Connection {
    pub upstream: Arc<Upstream>,
    pub opened: Instant,
    sender: SendRequest<Body>,
    pub driver: Driver,
    pub spare: Spare,
    /// Putting a timer off is far cheaper than making one, so all requests share this.
    alarm: Pin<Box<Sleep>>,
}

impl Connection {
    pub async fn open(upstream: &Arc<Upstream>) -> io::Result<Self> {
        let outlet = Outlet::new(match &**upstream {
            Upstream::Tcp { host, port, tls: false } => {
                Transport::Tcp(connect::tcp(host, *port, Reach::Anywhere).await?)
            }
            Upstream::Tcp { host, port, tls } => {
                Transport::Other(connect::open(host, *port, *tls, Reach::Anywhere).await?)
            }
            Upstream::Unix(path) => Transport::Other(Box::new(UnixStream::connect(path).await?)),
        });
        let (spare, opened) = (Spare::default(), Instant::now());
        let (sender, work) = connect::handshake(Copying { outlet, spare: spare.clone() }).await?;
        Ok(Self {
            upstream: upstream.clone(),
            opened,
            sender,
            driver: Driver::spawn(work.map(drop).boxed()),
            spare,
            alarm: Box::pin(tokio::time::sleep_until(opened)),
        })
    }

    /// hyper also calls it ready while it holds the end of an upload that the site is not reading.
    pub fn is_ready(&self) -> bool {
        self.sender.is_ready() && !self.spare.has_backlog()
    }

    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    /// The result is to be polled through the driver.
    pub fn send(&mut self, request: Request<Body>) -> impl Future<Output = Reply> + use<> {
        let is_all_head = request.body().is_end_stream();
        self.spare.renew(is_all_head && request.method().is_idempotent());
        // An upload must go on even while nobody reads the response.
        if is_all_head {
            self.driver.borrow();
        }
        // Unconstrained, so that it never waits for the scheduler, of which the driver knows nothing.
        coop::unconstrained(self.sender.try_send_request(request))
    }

    pub fn poll_deadline(&mut self, deadline: Instant, context: &mut Context<'_>) -> Poll<()> {
        if self.alarm.deadline() != deadline {
            self.alarm.as_mut().reset(deadline);
        }
        self.alarm.as_mut().poll(context)
    }
}
