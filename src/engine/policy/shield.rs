//! `[shield]`

use std::sync::Arc;

use crate::engine::request::CookiePattern;
use crate::engine::shield::SharedShield;
use crate::engine::text::named_enum;

named_enum! {
    #[derive(Default)]
    ShieldMode, "shield mode" {
        #[default]
        Auto = "auto",
        /// Whatever claims to be a browser needs a pass, besides.
        Always = "always",
        Off = "off",
    }
}

#[derive(Clone, Debug, Default)]
pub struct ShieldSettings {
    pub mode: ShieldMode,
    pub concurrency: Option<usize>,
    pub has_no_copies: bool,
    /// Cookies that the site sets only at sign-in.
    pub sessions: Option<Arc<[CookiePattern]>>,
    /// What has been learned of the site's upstream. It outlives reloads.
    pub shared: Arc<SharedShield>,
}
