//! A proxy of nothing but hyper, which shows what the HTTP stack costs by itself. It has no limits
//! or retries, and changes no header.

use std::cell::RefCell;
use std::net::SocketAddr;

use axum::BoxError;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self as client, SendRequest};
use hyper::server::conn::http1 as server;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};

thread_local! {
    static POOL: RefCell<Vec<SendRequest<Incoming>>> = const { RefCell::new(Vec::new()) };
}

pub async fn serve(address: SocketAddr, origin: SocketAddr) {
    let listener = TcpListener::bind(address).await.unwrap();
    while let Ok((stream, _)) = listener.accept().await {
        stream.set_nodelay(true).unwrap();
        let service = hyper::service::service_fn(move |request| forward(request, origin));
        tokio::spawn(server::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn forward(
    request: Request<Incoming>,
    origin: SocketAddr,
) -> Result<Response<Incoming>, BoxError> {
    let idle = POOL.with_borrow_mut(|pool| {
        pool.iter().rposition(SendRequest::is_ready).map(|index| pool.remove(index))
    });
    let mut sender = match idle {
        Some(sender) => sender,
        None => Box::pin(connect(origin)).await?,
    };
    let response = sender.send_request(request).await?;
    POOL.with_borrow_mut(|pool| pool.push(sender));
    Ok(response)
}

async fn connect(origin: SocketAddr) -> Result<SendRequest<Incoming>, BoxError> {
    let stream = TcpStream::connect(origin).await?;
    stream.set_nodelay(true)?;
    let (sender, connection) = client::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender)
}
