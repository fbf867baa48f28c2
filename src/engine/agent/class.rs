//! The kinds of client, and how sure the gate is of a name.

use crate::engine::text::named_enum;

named_enum! {
    /// What kind of client a request comes from.
    Class, "class" {
        /// Browsers, in-app and text browsers, TVs.
        Browser = "browser",
        /// Command-line tools, libraries, apps, webhooks and anything unrecognised.
        Tool = "tool",
        /// Uptime checks and cache warmers.
        Monitor = "monitor",
        /// Feed and podcast readers.
        Feed = "feed",
        /// Link previews and fediverse servers.
        Preview = "preview",
        /// Search engines.
        Search = "search",
        /// Crawlers that collect in bulk for AI.
        Ai = "ai",
        /// AI agents that fetch for a person.
        Assistant = "assistant",
        /// Marketing and backlink crawlers.
        Seo = "seo",
        /// Advertising crawlers.
        Ads = "ads",
        /// Web archives.
        Archive = "archive",
        /// Security and technology scanners.
        Scanner = "scanner",
        /// Anything else that declares itself a crawler, and crawling kits.
        Crawler = "crawler",
        /// E-mail harvesters and spam tools.
        Harvester = "harvester",
    }
}

impl Class {
    /// Whether robots.txt's `*` group is addressed to this class.
    pub fn crawls(self) -> bool {
        !matches!(self, Self::Browser | Self::Tool | Self::Monitor | Self::Feed | Self::Preview)
    }

    /// Whether refusing this class by mistake costs the site visitors or income.
    pub(crate) fn affects_ranking(self) -> bool {
        matches!(self, Self::Search | Self::Ads)
    }
}

named_enum! {
    /// Whether a client is who it says it is.
    Identity, "identity" {
        /// Proved by a published range, reverse DNS or a signature.
        Verified = "verified",
        /// Neither proved nor disproved.
        Unverified = "unverified",
        /// Every method that the operator offers says no.
        Impostor = "impostor",
    }
}
