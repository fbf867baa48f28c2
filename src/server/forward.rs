//! Passing a request to the site and its answer back, both as streams.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderValue, Method, Request, Response, StatusCode, Version, header};
use http_body::{Body as _, Frame, SizeHint};
use hyper::body::Incoming;
use tower::Service;

use super::headers;
use super::pool::Connection;
use crate::engine::upstream::Upstream;
use crate::engine::verdict::Verdict;
use crate::events::Throttle;
use crate::layer::view::Link;
use crate::respond;
use crate::sources::{clock, describe};

/// Sends each request to the upstream that its verdict names.
#[derive(Clone, Copy, Debug)]
pub struct Forwarder;

impl Service<Request<Body>> for Forwarder {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        Box::pin(async { Ok(forward(request).await) })
    }
}

async fn forward(request: Request<Body>) -> Response<Body> {
    static FAULTS: Throttle = Throttle::new(Duration::from_secs(1), 10);
    let (mut parts, body) = request.into_parts();
    if parts.method == Method::CONNECT {
        return respond::plain(StatusCode::METHOD_NOT_ALLOWED, "This server opens no tunnels.");
    }
    let extensions = std::mem::take(&mut parts.extensions);
    let verdict = extensions.get::<Verdict>();
    let Some((verdict, upstream)) =
        verdict.and_then(|v| Some((v, v.forwarding.upstream.as_ref()?)))
    else {
        return respond::plain(
            StatusCode::MISDIRECTED_REQUEST,
            "No site is served under this name.",
        );
    };
    headers::for_upstream(
        &mut parts,
        verdict,
        extensions.get::<Link>().and_then(|link| link.peer.address()),
    );
    if !parts.headers.contains_key(header::HOST) {
        parts
            .headers
            .extend(HeaderValue::try_from(upstream.authority()).map(|host| (header::HOST, host)));
    }
    if !body.is_end_stream() && !parts.headers.contains_key(header::CONTENT_LENGTH) {
        // Without it, hyper would drop the body of a GET.
        parts.headers.insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    match send(upstream, Request::from_parts(parts, body)).await {
        Ok((response, connection)) => {
            let (mut parts, body) = response.into_parts();
            headers::strip(&mut parts.headers, |_| false);
            parts.version = Version::HTTP_11;
            Response::from_parts(parts, Body::new(Download { body, connection: Some(connection) }))
        }
        Err(error) => {
            if FAULTS.pass(clock::now()).is_some() {
                tracing::error!("upstream {upstream}: {error}");
            }
            respond::plain(
                StatusCode::BAD_GATEWAY,
                "The site is not answering. Please try again shortly.",
            )
        }
    }
}

async fn send(
    upstream: &Arc<Upstream>,
    mut request: Request<Body>,
) -> Result<(Response<Incoming>, Connection), String> {
    if let Some(mut connection) = Connection::reuse(upstream) {
        // The origin may close an idle connection just as we write to it.
        let repeatable = request.method().is_idempotent() && request.body().is_end_stream();
        let (parts, body) = request.into_parts();
        let spare = repeatable.then(|| Request::from_parts(parts.clone(), Body::empty()));
        request = match connection.sender.try_send_request(Request::from_parts(parts, body)).await {
            Ok(response) => return Ok((response, connection)),
            Err(mut error) => {
                error.take_message().or(spare).ok_or_else(|| describe(&error.into_error()))?
            }
        };
    }
    let mut connection = Connection::open(upstream).await.map_err(|error| describe(&error))?;
    let response =
        connection.sender.send_request(request).await.map_err(|error| describe(&error))?;
    Ok((response, connection))
}

/// The site's response body. Its connection returns to the pool once it has been read whole.
struct Download {
    body: Incoming,
    connection: Option<Connection>,
}

impl http_body::Body for Download {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        if frame.is_none()
            && let Some(connection) = self.connection.take()
        {
            connection.release();
        }
        Poll::Ready(frame)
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
