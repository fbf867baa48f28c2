//! What a rule can do to a request.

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
    }
}

named_enum! {
    /// What becomes of e-mail addresses. Where rules differ, the later variant wins.
    Emails, "treatment of addresses" {
        Obfuscate = "obfuscate",
        Remove = "remove",
    }
}
