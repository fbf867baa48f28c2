//! Fetching a URL within limits.

use std::time::Duration;

use async_compression::tokio::bufread::GzipDecoder;
use axum::body::Body;
use base64::Engine;
use futures_util::{TryFutureExt, TryStreamExt};
use http::{Method, Request, Response, StatusCode, header};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::io::StreamReader;
use url::{Position, Url};

use super::connect::{self, Reach};
use super::describe;

pub const USER_AGENT: &str = concat!("crawlgate/", env!("CARGO_PKG_VERSION"));

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: usize,
    pub time: Duration,
    pub redirects: usize,
}

#[derive(Debug)]
pub struct Fetched {
    pub url: Url,
    pub status: StatusCode,
    #[cfg(feature = "cli")]
    pub headers: http::HeaderMap,
    /// Longer than the limit if the reply was; reading stops there.
    pub body: Vec<u8>,
}

/// Fetches from the server that the URL names.
pub async fn get(url: Url, limits: Limits, reach: Reach) -> Result<Fetched, String> {
    get_with(url, limits, |url, request| send(url, request, reach)).await
}

/// Posts JSON to a URL of the configuration's. An error does not quote the URL.
pub async fn post(url: Url, body: &serde_json::Value, time: Duration) -> Result<(), String> {
    let request = head(Method::POST, &url).header(header::CONTENT_TYPE, "application/json");
    let request = request.body(body.to_string().into()).map_err(|error| describe(&error))?;
    let timed = tokio::time::timeout(time, send(url, request, Reach::Anywhere)).await;
    let status = timed.map_err(|_| format!("no answer in {time:?}"))??.status();
    status.is_success().then_some(()).ok_or_else(|| format!("it answered {status}"))
}

fn head(method: Method, url: &Url) -> http::request::Builder {
    Request::builder()
        .method(method)
        .uri(&url[Position::BeforePath..Position::AfterQuery])
        .header(header::HOST, &url[Position::BeforeHost..Position::AfterPort])
        .header(header::USER_AGENT, USER_AGENT)
}

async fn send(
    url: Url,
    mut request: Request<Body>,
    reach: Reach,
) -> Result<Response<Body>, String> {
    if !url.username().is_empty() {
        let pair: Vec<u8> = percent_encoding::percent_decode_str(&format!(
            "{}:{}",
            url.username(),
            url.password().unwrap_or_default()
        ))
        .collect();
        let basic = format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(pair));
        request.headers_mut().extend(basic.parse().map(|value| (header::AUTHORIZATION, value)));
    }
    let (host, port) =
        (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(80));
    let stream = connect::open(host, port, url.scheme() == "https", reach);
    let connected = stream.and_then(connect::handshake).await;
    let (mut sender, work) = connected.map_err(|error| describe(&error))?;
    tokio::spawn(work);
    let response = sender.send_request(request).await;
    Ok(response.map_err(|error| describe(&error))?.map(Body::new))
}

/// Fetches through `send`, which also gets each redirect.
pub async fn get_with<F>(
    mut url: Url,
    limits: Limits,
    send: impl Fn(Url, Request<Body>) -> F,
) -> Result<Fetched, String>
where
    F: Future<Output = Result<Response<Body>, String>>,
{
    let follow = async {
        for _ in 0..=limits.redirects {
            let request = head(Method::GET, &url).body(Body::empty());
            let response = send(url.clone(), request.map_err(|error| describe(&error))?).await?;
            let status = response.status();
            let location =
                response.headers().get(header::LOCATION).and_then(|value| value.to_str().ok());
            let Some(location) = location.filter(|_| status.is_redirection()) else {
                return Ok(Fetched {
                    url,
                    status,
                    #[cfg(feature = "cli")]
                    headers: response.headers().clone(),
                    body: read(response, limits.bytes).await?,
                });
            };
            let next =
                url.join(location).ok().filter(|next| matches!(next.scheme(), "http" | "https"));
            url = next.ok_or("it redirects to something that is no web address")?;
        }
        Err("too many redirects".to_owned())
    };
    let timed = tokio::time::timeout(limits.time, follow).await;
    timed.map_err(|_| format!("no whole answer in {:?}", limits.time))?
}

async fn read(response: Response<Body>, max_bytes: usize) -> Result<Vec<u8>, String> {
    let coding = response
        .headers()
        .get(header::CONTENT_ENCODING)
        .map(|coding| coding.as_bytes().to_ascii_lowercase());
    let body =
        StreamReader::new(response.into_body().into_data_stream().map_err(std::io::Error::other));
    let reader: Box<dyn AsyncRead + Send + Unpin> = match coding.as_deref() {
        None | Some(b"identity") => Box::new(body),
        // Static hosts send files that were stored compressed whatever is asked for.
        Some(b"gzip" | b"x-gzip") => Box::new(GzipDecoder::new(body)),
        #[cfg(feature = "brotli")]
        Some(b"br") => Box::new(async_compression::tokio::bufread::BrotliDecoder::new(body)),
        Some(_) => return Err("the answer is compressed, which was not asked for".to_owned()),
    };
    let mut bytes = Vec::new();
    reader
        .take(max_bytes as u64 + 1)
        .read_to_end(&mut bytes)
        .await
        .map_err(|error| describe(&error))?;
    Ok(bytes)
}
