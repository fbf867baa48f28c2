//! What is to be done to the site's response.

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderValue;

use crate::engine::limit::Budget;
use crate::engine::policy::Emails;
use crate::engine::robots::{Amendments, BoundCrawler, Line};

/// What to add to the robots.txt that the site answers with.
#[derive(Clone, Debug)]
pub struct RobotsEdit {
    pub amendments: Arc<Amendments>,
    /// The gate's amended copy, for a site that keeps its file at another path.
    pub copy: Option<Bytes>,
}

/// The pace that a request was spared for naming an asset. It is due if the answer is a page.
#[derive(Clone, Debug)]
pub struct PageCharge {
    pub budgets: Vec<Budget<'static>>,
    pub line: Line,
}

#[derive(Clone, Debug, Default)]
pub struct Effects {
    pub emails: Option<Emails>,
    pub markdown: bool,
    pub page_charge: Option<PageCharge>,
    pub robots: Option<RobotsEdit>,
    /// The trap's path, to link to from this page.
    pub trap_link: Option<Arc<str>>,
    /// A `Set-Cookie`, so no cache may keep the response that gets it.
    pub renewed_pass: Option<HeaderValue>,
    pub robots_tags: Vec<HeaderValue>,
    /// Set where the page's own robots rules bind this client.
    pub bound_crawler: Option<BoundCrawler>,
    /// The line that refuses this request, unless the site answers with a fediverse document.
    pub unless_fediverse: Option<Line>,
    /// Whether other clients get another response, so that no cache may keep this one.
    pub selective_headers: bool,
    /// The same, but only if the response is a page.
    pub selective_pages: bool,
}

impl Effects {
    pub fn changes_pages(&self) -> bool {
        self.must_change_pages() || self.emails.is_some() || self.trap_link.is_some()
    }

    /// Whether a page that cannot be changed is withheld. The other changes are also made for
    /// people, who must get their page even without them.
    pub fn must_change_pages(&self) -> bool {
        self.emails == Some(Emails::Remove) || self.markdown || self.bound_crawler.is_some()
    }
}
