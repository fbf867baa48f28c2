//! Data that someone else publishes: read from a file, or fetched and refreshed from a URL.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arc_swap::ArcSwapOption;

use super::agents::Agents;
use super::keys::Keys;
use super::lines::Unreadable;
use super::ranges;
use crate::engine::net::IpSet;
use crate::engine::text::Words;
use crate::engine::time::Moment;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Ranges,
    /// One service's part of a list that has many, as Amazon's does.
    ServiceRanges(&'static str),
    Keys,
    Agents,
}

#[derive(Debug)]
pub enum Content {
    Ranges(IpSet),
    Keys(Keys),
    Agents(Box<Agents>),
}

#[derive(Debug)]
pub struct Snapshot {
    pub content: Content,
    /// `None` for a file, which its owner keeps current.
    pub fetched: Option<Moment>,
}

/// A list of ranges, names or keys. The engine only reads it; whoever can do I/O fills it.
#[derive(Debug)]
pub struct PublishedList {
    /// The URL, or the file's name.
    pub name: String,
    pub format: Format,
    pub snapshot: ArcSwapOption<Snapshot>,
    /// When to fetch next, as a `Moment`; `NEVER` for files, and while a fetch is under way.
    pub due: AtomicU64,
    /// Why the last fetch failed, or why there will be none.
    pub failure: ArcSwapOption<String>,
}

pub const NEVER: u64 = u64::MAX;
const OFFLINE: &str = "the gate is offline";

impl Format {
    pub fn read(self, bytes: &[u8]) -> Result<Content, Unreadable> {
        let text = encoding_rs::UTF_8.decode(bytes).0;
        Ok(match self {
            Self::Ranges => Content::Ranges(ranges::parse(&text, None)?),
            Self::ServiceRanges(service) => Content::Ranges(ranges::parse(&text, Some(service))?),
            Self::Agents => Content::Agents(Agents::parse(&text)?.into()),
            Self::Keys => Content::Keys(Keys::parse(&text)?),
        })
    }
}

impl Content {
    pub fn len(&self) -> usize {
        match self {
            Self::Ranges(ranges) => ranges.len(),
            Self::Keys(keys) => keys.len(),
            Self::Agents(agents) => agents.names.len(),
        }
    }
}

impl Snapshot {
    pub fn lists(&self, address: IpAddr) -> bool {
        matches!(&self.content, Content::Ranges(ranges) if ranges.contains(address))
    }
}

impl PublishedList {
    pub fn remote(url: &str, format: Format) -> Self {
        Self {
            name: url.to_owned(),
            format,
            snapshot: None.into(),
            due: 0.into(),
            failure: None.into(),
        }
    }

    pub fn local(name: &str, format: Format, content: Content) -> Self {
        let snapshot = Some(Arc::new(Snapshot { content, fetched: None })).into();
        Self { snapshot, due: NEVER.into(), ..Self::remote(name, format) }
    }

    /// A list that will not be fetched.
    pub fn offline(url: &str, format: Format) -> Self {
        let failure = Some(Arc::new(OFFLINE.to_owned())).into();
        Self { due: NEVER.into(), failure, ..Self::remote(url, format) }
    }

    /// Its name for the owner, without a URL's password or query.
    pub fn label(&self) -> String {
        let url = url::Url::parse(&self.name).ok().filter(url::Url::has_host);
        url.map_or_else(|| self.name.clone(), |url| url.origin().ascii_serialization() + url.path())
    }

    /// Its name for a refused client. Even a URL's path may hold a key.
    pub fn public_name(&self) -> &str {
        if self.name.contains("://") {
            "a published list"
        } else {
            self.name.rsplit('/').next().unwrap_or_default()
        }
    }

    /// Its entry that the User-Agent matches, unless that may just be what a person uses.
    pub fn find_agent(&self, words: &Words, is_personal: impl Fn(&str) -> bool) -> Option<String> {
        let snapshot = self.snapshot.load();
        let Content::Agents(agents) = &snapshot.as_deref()?.content else { return None };
        let name = agents.names.find(words)?;
        if is_personal(name) { agents.takers.find(words) } else { Some(name) }.map(str::to_owned)
    }

    /// Whether its first fetch has yet to end.
    pub fn is_pending(&self) -> bool {
        self.snapshot.load().is_none() && self.failure.load().is_none()
    }

    /// Whether its last fetch failed. One that is never to be fetched has not.
    #[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
    pub fn is_failing(&self) -> bool {
        self.failure.load().as_deref().is_some_and(|failure| failure != OFFLINE)
    }

    pub fn lists(&self, address: IpAddr) -> bool {
        self.snapshot.load().as_deref().is_some_and(|snapshot| snapshot.lists(address))
    }
}
