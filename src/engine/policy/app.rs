//! `app`: what is known of the software behind a site.

use std::sync::Arc;

use crate::engine::request::{CookiePattern, PathSet};
use crate::engine::robots::Routes;

#[derive(Debug)]
pub struct App {
    pub name: String,
    pub routes: Routes,
    /// The default of `[shield] sessions`.
    pub sessions: Option<Arc<[CookiePattern]>>,
    /// What the app's own programs fetch.
    pub programs: PathSet,
}
