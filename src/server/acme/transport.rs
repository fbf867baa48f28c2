//! Requests to the CA, over the gate's own connections and roots.

use std::fmt;
use std::time::SystemTime;

use axum::BoxError;
use axum::body::Body;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderValue, Method, Request, StatusCode, header};
use http_body_util::Limited;
use instant_acme::{BodyWrapper, BytesResponse, Error, HttpClient, Problem};
use url::{Position, Url};

use crate::sources::connect::{self, Reach};
use crate::sources::fetch::USER_AGENT;

const MAX_BYTES: usize = 1 << 20;

/// The longest `Retry-After` that is believed, in seconds. Let's Encrypt's limits refill within a week.
const LONGEST_WAIT: u64 = 7 * 86_400;
/// How long renewal information lasts if the CA does not say, as RFC 9773 suggests.
pub const ADVICE_LASTS: i64 = 6 * 3600;

pub struct Transport;

/// A 429 or 5xx. The library would drop its `Retry-After`, and its status unless the body is JSON.
#[derive(Debug)]
pub struct Busy {
    pub status: StatusCode,
    pub wait: i64,
    detail: String,
}

impl fmt::Display for Busy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the CA answered {}{}", self.status, self.detail)
    }
}

impl std::error::Error for Busy {}

pub fn busy(error: &Error) -> Option<&Busy> {
    let Error::Other(error) = error else { return None };
    error.downcast_ref()
}

impl HttpClient for Transport {
    fn request(
        &self,
        request: Request<BodyWrapper<Bytes>>,
    ) -> BoxFuture<'static, Result<BytesResponse, Error>> {
        Box::pin(async { send(request.map(Body::new)).await.map_err(Error::Other) })
    }
}

async fn send(mut request: Request<Body>) -> Result<BytesResponse, BoxError> {
    let url = Url::parse(&request.uri().to_string())?;
    *request.uri_mut() = url[Position::BeforePath..Position::AfterQuery].parse()?;
    let headers = request.headers_mut();
    headers.insert(header::HOST, url[Position::BeforeHost..Position::AfterPort].parse()?);
    headers.insert(header::USER_AGENT, USER_AGENT.parse()?);
    let (host, port) =
        (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(443));
    let stream = connect::open(host, port, url.scheme() != "http", Reach::Anywhere).await?;
    let (mut sender, work) = connect::handshake(stream).await?;
    tokio::spawn(work);
    let is_get = request.method() == Method::GET;
    let response = sender.send_request(request).await?;
    let mut response = BytesResponse::from(response.map(|body| Limited::new(body, MAX_BYTES)));
    let (status, headers) = (response.parts.status, &mut response.parts.headers);
    let wait = headers.remove(header::RETRY_AFTER).as_ref().and_then(seconds);
    if status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error() {
        let body = response.body.into_bytes().await.unwrap_or_default();
        let detail = serde_json::from_slice::<Problem>(&body).ok().and_then(|body| body.detail);
        let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
        return Err(Busy { status, wait: wait.unwrap_or(0), detail }.into());
    }
    // The library panics on a huge wait, and reads no renewal information without one.
    if let Some(wait) = wait.or(is_get.then_some(ADVICE_LASTS)) {
        headers.insert(header::RETRY_AFTER, wait.into());
    }
    Ok(response)
}

fn seconds(retry_after: &HeaderValue) -> Option<i64> {
    let text = retry_after.to_str().ok()?;
    let until = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    Some(text.parse().ok().or_else(|| Some(until()?.as_secs() + 1))?.min(LONGEST_WAIT) as i64)
}
