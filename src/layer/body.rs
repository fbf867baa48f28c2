//! A response body that counts its bytes, and finishes the request when it ends or is dropped.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::BoxError;
use bytes::Bytes;
use http::{Method, Response, StatusCode, header};
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;
use tokio::time::Instant;

use crate::gate::Finisher;

pub fn finish_at_end<B>(
    response: Response<B>,
    method: &Method,
    mut finisher: Finisher,
) -> Response<axum::body::Body>
where
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    let (status, body) = (response.status(), response.body());
    let declared = || response.headers().get(header::CONTENT_LENGTH)?.to_str().ok()?.parse().ok();
    let length = body.size_hint().exact().or_else(declared);
    let is_empty = length == Some(0)
        || method == Method::HEAD
        || matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
    finisher.update(|record| (record.status, record.cancelled) = (Some(status), !is_empty));
    if is_empty {
        return response.map(axum::body::Body::new);
    }
    let finisher = Some(finisher);
    response.map(|body| axum::body::Body::new(Counted { body, length, handed_at: None, finisher }))
}

pin_project! {
    struct Counted<B> {
        #[pin]
        body: B,
        // A server drops a body that has reached its declared length, without asking for its end.
        length: Option<u64>,
        // Until the next poll, the response waits for the client.
        handed_at: Option<Instant>,
        finisher: Option<Finisher>,
    }
}

impl<B: Body<Data = Bytes>> Body for Counted<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let mut this = self.project();
        if let (Some(finisher), Some(since)) = (&mut this.finisher, this.handed_at.take()) {
            finisher.waited_for_client(since.elapsed());
        }
        let frame = ready!(this.body.as_mut().poll_frame(context));
        let mut has_ended = frame.is_none() || this.body.is_end_stream();
        if let (Some(finisher), None | Some(Ok(_))) = (&mut this.finisher, &frame) {
            let data = frame.iter().flatten().find_map(Frame::data_ref);
            finisher.update(|record| {
                record.bytes += data.map_or(0, Bytes::len) as u64;
                has_ended |= Some(record.bytes) == *this.length;
                record.cancelled = !has_ended;
            });
        }
        this.finisher.take_if(|_| has_ended);
        if let Some(finisher) = this.finisher {
            finisher.waited_for_client(Duration::ZERO);
            *this.handed_at = Some(Instant::now());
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
