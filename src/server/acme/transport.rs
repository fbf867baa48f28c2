//! Requests to the CA, over the gate's own connections and roots.

use axum::BoxError;
use axum::body::Body;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, header};
use http_body_util::Limited;
use instant_acme::{BodyWrapper, BytesResponse, Error, HttpClient};
use url::{Position, Url};

use crate::sources::connect::{self, Reach};
use crate::sources::fetch::USER_AGENT;

const MAX_BYTES: usize = 1 << 20;

pub struct Transport;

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
    let response = sender.send_request(request).await?;
    Ok(response.map(|body| Limited::new(body, MAX_BYTES)).into())
}
