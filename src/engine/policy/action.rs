//! What a rule can do to a request.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderValue, StatusCode};

use crate::engine::net::Upstream;
use crate::engine::text::named_enum;

named_enum! {
    /// What the gate does with a request.
    #[non_exhaustive]
    Action, "action" {
        /// Let it through.
        Allow = "allow",
        /// Refuse it with 403.
        Block = "block",
        /// Refuse it with 429 and `Retry-After`.
        Limit = "limit",
        /// Answer with a file or text from the configuration.
        Serve = "serve",
        /// Send the client elsewhere.
        Redirect = "redirect",
        /// Pass it to another upstream.
        Route = "route",
        /// Give the site's page as Markdown.
        Markdown = "markdown",
        /// Answer with a generated page.
        Decoy = "decoy",
        /// Ask the browser to show that it is one, or take its answer.
        Challenge = "challenge",
        /// Keep the site's response from the client. Only the [`Record`](crate::Record) of a
        /// finished request can say so.
        Withhold = "withhold",
    }
}

/// The keys of a rule that go with its action. Each action reads only its own.
#[derive(Debug, Default)]
pub struct ActionParams {
    /// For `serve` and `redirect`.
    pub status: Option<StatusCode>,
    /// For `serve`: the content type and the body.
    pub page: Option<(HeaderValue, Bytes)>,
    /// For `redirect`. It may hold `{host}` and `{path}`.
    pub to: String,
    /// For `route`.
    pub upstream: Option<Arc<Upstream>>,
}

named_enum! {
    /// What becomes of e-mail addresses. Where rules differ, the later variant wins.
    Emails, "treatment of addresses" {
        Obfuscate = "obfuscate",
        Remove = "remove",
    }
}
