//! What is to be done to the site's response.

use http::HeaderValue;

use super::class::named_enum;
use super::page_rules::Reader;

pub static X_ROBOTS_TAG: http::HeaderName = http::HeaderName::from_static("x-robots-tag");

named_enum! {
    /// What becomes of e-mail addresses. Where rules differ, the later variant wins.
    Emails, "treatment of addresses" {
        Obfuscate = "obfuscate",
        Remove = "remove",
    }
}

#[derive(Clone, Debug, Default)]
pub struct Effects {
    pub emails: Option<Emails>,
    pub markdown: bool,
    pub robots_tags: Vec<HeaderValue>,
    /// Set where the page's own robots rules bind this client.
    pub reader: Option<Reader>,
    /// Whether other clients get another response, so that no cache may keep this one.
    pub selective_headers: bool,
    /// The same, but only if the response is a page.
    pub selective_pages: bool,
}

impl Effects {
    pub fn changes_pages(&self) -> bool {
        self.emails.is_some() || self.markdown || self.reader.is_some()
    }

    pub fn only_obfuscates(&self) -> bool {
        self.emails == Some(Emails::Obfuscate) && !self.markdown && self.reader.is_none()
    }
}
