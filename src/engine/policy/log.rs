//! Which decisions are logged, and how.

use std::path::PathBuf;

use crate::engine::limit::Quota;
use crate::engine::text::named_enum;

named_enum! {
    Decisions, "choice of decisions" {
        Off = "off",
        Refusals = "refusals",
        All = "all",
    }
}

named_enum! {
    Format, "format" {
        Text = "text",
        Json = "json",
    }
}

/// `[log]`
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub decisions: Decisions,
    pub format: Format,
    /// `None` is standard error.
    pub file: Option<PathBuf>,
    pub queries: bool,
    pub limit: Option<Quota>,
}
