//! Adding the gate's lines to the robots.txt that the site answers with.

use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use http::{HeaderMap, HeaderValue, Response, header};

use super::{Refusal, coding, failed, headers};
use crate::engine::decide::RobotsEdit;
use crate::engine::request::remove_all;
use crate::engine::robots::{MAX_BYTES, means_no_file};

pub fn ask_for_plain_file(request: &mut HeaderMap) {
    remove_all(request, |name| {
        matches!(name, "accept-encoding" | "range" | "if-none-match" | "if-modified-since")
    });
}

pub async fn amend(
    response: Response<Body>,
    edit: &RobotsEdit,
    head_only: bool,
) -> Result<Response<Body>, Refusal> {
    let (status, amendments) = (response.status(), edit.amendments.clone());
    let (mut headers, text) = match (&edit.copy, coding::of(response.headers())) {
        (Some(copy), _) if moves_file(&response) => (HeaderMap::new(), copy.clone()),
        _ if means_no_file(status) => (HeaderMap::new(), amendments.apply(b"").text.into()),
        _ if status.is_success() && head_only => (response.into_parts().0.headers, Bytes::new()),
        (_, Ok(codings)) if status.is_success() => {
            let (parts, body) = response.into_parts();
            let body = body.into_data_stream().map_err(std::io::Error::other).boxed();
            let (mut chunks, mut written) = (coding::decode(body, &codings, true), Vec::new());
            while written.len() <= MAX_BYTES
                && let Some(chunk) = chunks.try_next().await.map_err(failed)?
            {
                written.extend_from_slice(&chunk);
            }
            let amended = tokio::task::spawn_blocking(move || amendments.apply(&written).text);
            (parts.headers, amended.await.map_err(failed)?.into())
        }
        _ => return Ok(response),
    };
    headers::describe_new_body(&mut headers, false, false);
    // The file also changes with the gate's configuration.
    remove_all(&mut headers, |name| matches!(name, "etag" | "last-modified"));
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    let mut response =
        Response::new(if head_only { headers::unsized_empty_body() } else { text.into() });
    *response.headers_mut() = headers;
    Ok(response)
}

/// Whether it redirects to a path where the gate would not know the file for robots.txt.
fn moves_file(response: &Response<Body>) -> bool {
    let Some(location) = response.headers().get(header::LOCATION) else { return false };
    let path = location.to_str().ok().and_then(|text| text.parse::<http::Uri>().ok());
    response.status().is_redirection() && path.is_none_or(|uri| uri.path() != "/robots.txt")
}
