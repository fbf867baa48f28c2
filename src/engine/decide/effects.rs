//! What is to be done to the site's response.

use http::HeaderValue;

use crate::engine::limit::Budget;
use crate::engine::policy::Emails;
use crate::engine::robots::{BoundCrawler, Line};

/// A change that the trap needs in a response. Each holds the trap's path.
#[derive(Clone, Debug)]
pub enum TrapEdit {
    /// Disallow it in this robots.txt.
    Warning(std::sync::Arc<str>),
    /// Link to it from this page.
    Link(std::sync::Arc<str>),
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
    pub trap: Option<TrapEdit>,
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
        self.must_change_pages()
            || self.emails.is_some()
            || matches!(self.trap, Some(TrapEdit::Link(_)))
    }

    /// Whether a page that cannot be changed is withheld. The other changes are also made for
    /// people, who must get their page even without them.
    pub fn must_change_pages(&self) -> bool {
        self.emails == Some(Emails::Remove) || self.markdown || self.bound_crawler.is_some()
    }
}
