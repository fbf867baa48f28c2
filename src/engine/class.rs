//! The kinds of client, and how sure the gate is of a name.

/// Declares an enum whose variants have fixed lower-case names in files, headers and logs.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident, $what:literal { $($(#[$doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            /// Every variant, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name used in configuration, headers and logs.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)+ }
            }

            #[allow(dead_code, reason = "only some of these enums go into headers")]
            pub(crate) fn header_value(self) -> http::HeaderValue {
                match self { $(Self::$variant => const { http::HeaderValue::from_static($text) },)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().find(|one| one.as_str().eq_ignore_ascii_case(text));
                found.copied().ok_or_else(|| {
                    let help = $crate::engine::suggest::choices(text, &[$($text),+]);
                    format!("unknown {} `{text}`\n{help}", $what)
                })
            }
        }
    };
}
pub(crate) use named_enum;

named_enum! {
    /// What kind of client a request comes from.
    Class, "class" {
        /// Browsers, in-app and text browsers, TVs.
        Browser = "browser",
        /// Command-line tools, libraries, apps, webhooks and anything unrecognised.
        Tool = "tool",
        /// Uptime checks.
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
