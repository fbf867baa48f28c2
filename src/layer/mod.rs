//! The gate as tower middleware.

mod body;
mod extract;
mod handle;
mod service;
pub mod view;

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use http::{HeaderValue, Request, Response, header};
use tower::{Layer, Service, ServiceExt};

pub use self::service::{GateService, ResponseFuture};
use crate::config::Error;
use crate::engine::decide::Verdict;
use crate::engine::policy::RobotsSource;
use crate::gate::{DecisionContext, Finisher, Gate};
use crate::sources::robots::Origin;

/// A service that answers every request, from any thread.
pub trait App:
    Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send>
    + Clone
    + Send
    + Sync
    + 'static
{
}

impl<S> App for S where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send>
        + Clone
        + Send
        + Sync
        + 'static
{
}

/// The app's word that a client is signed in, which puts it first in the shield's queue.
///
/// Insert it into a request's extensions in a layer outside the gate, or into a response's in a
/// handler. The gate then remembers that client's session cookie, and its address and User-Agent.
///
/// ```
/// use axum::{Extension, response::IntoResponse};
///
/// async fn account() -> impl IntoResponse {
///     (Extension(crawlgate::SignedIn), "Your account")
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct SignedIn;

/// Puts a [`Gate`] in front of a service. Made by [`Gate::layer`].
#[derive(Clone, Debug)]
pub struct GateLayer(Gate);

impl<S> Layer<S> for GateLayer {
    type Service = GateService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        GateService::new(self.0.clone(), None, inner)
    }
}

impl Gate {
    /// A layer for `Router::layer` or any tower stack.
    ///
    /// A layer wraps each route apart and cannot ask the app for `/robots.txt`, so this fails
    /// unless robots.txt comes from a file, a string or a URL.
    pub fn layer(&self) -> Result<GateLayer, Error> {
        if self
            .config()
            .policy
            .sites
            .serving()
            .any(|site| matches!(site.robots, RobotsSource::Site))
        {
            return Err(Error::new(
                "a layer cannot ask the app for /robots.txt, so it would enforce nothing\n\
                 use `gate.wrap(router)`, or set `[robots] file` or `url`, or build the gate with `robots_txt`",
            ));
        }
        Ok(GateLayer(self.clone()))
    }

    /// Puts the gate in front of a whole app, which it asks for its own `/robots.txt`.
    pub fn wrap(&self, router: Router) -> Router {
        // Builds the handlers' services once, rather than for every request.
        Router::new().fallback_service(self.around(router.with_state(())))
    }

    /// Decides on a request without answering it, for servers that are not built on tower.
    ///
    /// It charges budgets and is logged like any other, and [`Verdict::response`] has the answer
    /// to send. The peer's address is read from an axum
    /// `ConnectInfo<SocketAddr>` or a plain `SocketAddr` among the request's extensions.
    pub async fn decide(&self, request: &http::request::Parts) -> Verdict {
        let mut finisher = Finisher::new(self);
        let verdict = finisher.judge(view::of(request), DecisionContext::default()).await;
        let status = verdict.status().filter(|_| verdict.enforced());
        finisher.update(|record| (record.status, record.cancelled) = (status, false));
        verdict
    }

    pub(crate) fn around<S: App>(&self, site: S) -> GateService<S> {
        GateService::new(self.clone(), Some(origin(site.clone())), site)
    }
}

/// A service as the site that robots.txt is asked of.
pub fn origin(site: impl App) -> Arc<Origin> {
    Arc::new(move |request| {
        let answer = site.clone().oneshot(request);
        Box::pin(async {
            let Ok(mut answer) = answer.await;
            // What the app gives to someone whom it takes for signed in must not become a copy.
            if answer.extensions().get::<SignedIn>().is_some() {
                answer
                    .headers_mut()
                    .append(header::CACHE_CONTROL, HeaderValue::from_static("private"));
            }
            Ok(answer)
        })
    })
}
