//! Whose fault it is that the site gave no response, and what the client is told.

use std::time::Duration;

use axum::body::Body;
use http::{Response, StatusCode};

use crate::engine::net::Upstream;
use crate::events::Throttle;
use crate::{clock, respond};

pub enum Fault {
    Site(String),
    Timeout(&'static str),
    Client,
    /// The gate has no room.
    Full(&'static str),
}

impl Fault {
    #[cold]
    pub fn answer(self, upstream: &Upstream) -> Response<Body> {
        static FAULTS: Throttle = Throttle::new(Duration::from_secs(1), 10);
        let (status, cause) = match &self {
            Self::Client => {
                let text = "The request's body is malformed or cut short.";
                return respond::not_forwarded(respond::plain(StatusCode::BAD_REQUEST, text));
            }
            Self::Site(cause) => (StatusCode::BAD_GATEWAY, cause.as_str()),
            Self::Full(cause) => (StatusCode::SERVICE_UNAVAILABLE, *cause),
            Self::Timeout(cause) => (StatusCode::GATEWAY_TIMEOUT, *cause),
        };
        if FAULTS.admits(clock::now()) {
            tracing::error!("upstream {upstream}: {cause}");
        }
        let response =
            respond::plain(status, "The site is not answering. Please try again shortly.");
        if matches!(self, Self::Timeout(_)) { response } else { respond::not_forwarded(response) }
    }
}
