//! The future of a gated request.

use std::pin::Pin;
use std::task::{Context, Poll};

use axum::BoxError;
use axum::body::Body;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::Response;
use pin_project_lite::pin_project;

pin_project! {
    /// The response of a [`GateService`](super::GateService).
    pub struct ResponseFuture<F, E> {
        #[pin]
        pub(super) step: Step<F, E>,
    }
}

pin_project! {
    /// Most requests are decided at once, and need no box.
    #[project = StepProjection]
    pub enum Step<F, E> {
        Answered { response: Option<Response<Body>> },
        Passed { #[pin] inner: F },
        Boxed { rest: BoxFuture<'static, Result<Response<Body>, E>> },
    }
}

impl<F, E, Out> Future for Step<F, E>
where
    F: Future<Output = Result<Response<Out>, E>>,
    Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Output = Result<Response<Body>, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match self.project() {
            StepProjection::Answered { response } => {
                response.take().map_or(Poll::Pending, |response| Poll::Ready(Ok(response)))
            }
            StepProjection::Passed { inner } => {
                inner.poll(context).map_ok(|response| response.map(Body::new))
            }
            StepProjection::Boxed { rest } => rest.as_mut().poll(context),
        }
    }
}

impl<F, E> Future for ResponseFuture<F, E>
where
    Step<F, E>: Future,
{
    type Output = <Step<F, E> as Future>::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().step.poll(context)
    }
}
