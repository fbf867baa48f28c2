//! What answers the requests that come through a listener.

use std::convert::Infallible;

use axum::Router;
use axum::body::Body;
use http::{Request, Response};
use tower::Service;

use crate::layer::view::ConnectionInfo;

pub type Answer = Result<Response<Body>, Infallible>;

pub trait Handler: Send + Sync + 'static {
    type Future: Future<Output = Answer> + Send;

    fn handle(&self, request: Request<Body>, link: ConnectionInfo) -> Self::Future;
}

impl Handler for Router {
    type Future = <Self as Service<Request<Body>>>::Future;

    fn handle(&self, mut request: Request<Body>, link: ConnectionInfo) -> Self::Future {
        request.extensions_mut().insert(link);
        self.clone().call(request)
    }
}
