//! The trap: the line in robots.txt that warns of it, and the link that leads to it.

use axum::body::Body;
use futures_util::StreamExt;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};

use super::stream::Chunks;
use super::{Refusal, failed, headers};
use crate::engine::robots::{MAX_BYTES, disallow_everywhere};

/// Appends the link. It is empty, hidden and out of the tab order, so that no person meets it.
pub fn with_link(page: Chunks, path: &str) -> Chunks {
    let link = format!(
        "<a href=\"{path}\" rel=\"nofollow\" hidden aria-hidden=\"true\" tabindex=\"-1\"></a>"
    );
    page.chain(futures_util::stream::iter([Ok(link.into())])).boxed()
}

pub fn ask_for_plain_file(request: &mut HeaderMap) {
    for name in
        [header::ACCEPT_ENCODING, header::RANGE, header::IF_NONE_MATCH, header::IF_MODIFIED_SINCE]
    {
        request.remove(name);
    }
}

pub async fn amend_robots(response: Response<Body>, path: &str) -> Result<Response<Body>, Refusal> {
    let (mut parts, source) = match response.status() {
        StatusCode::NOT_FOUND | StatusCode::GONE => {
            (Response::new(()).into_parts().0, bytes::Bytes::new())
        }
        StatusCode::OK if !response.headers().contains_key(header::CONTENT_ENCODING) => {
            let (parts, body) = response.into_parts();
            (parts, axum::body::to_bytes(body, 4 * MAX_BYTES).await.map_err(failed)?)
        }
        _ => return Ok(response),
    };
    headers::describe_new_body(&mut parts.headers, false, false);
    parts
        .headers
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    let path = path.to_owned();
    let amended = tokio::task::spawn_blocking(move || disallow_everywhere(&source, &path))
        .await
        .map_err(failed)?;
    Ok(Response::from_parts(parts, amended.into()))
}
