//! `app`: what is known of the software behind a site.

use std::sync::Arc;

use crate::engine::request::{CookiePattern, PathSet};
use crate::engine::robots::Routes;

#[derive(Debug)]
pub struct App {
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub name: String,
    pub routes: Routes,
    /// The default of `[shield] sessions`.
    pub sessions: Option<Arc<[CookiePattern]>>,
    /// The paths that the app's own programs fetch. No query can make a URL match these.
    pub programs: PathSet,
    /// The same, where the pattern is about the query.
    pub program_queries: PathSet,
}
