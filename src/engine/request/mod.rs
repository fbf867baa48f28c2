//! A request as the engine sees it: its head, its client's address and its path, with the patterns
//! that match them.

mod client;
mod head;
mod headers;
mod matchers;
mod path;
mod pattern;
mod readings;
mod target;

#[cfg_attr(not(feature = "dashboard"), allow(unused_imports))]
pub use self::client::{Client, Peer, Proxies, X_FORWARDED_FOR, X_FORWARDED_PROTO, X_REAL_IP};
pub use self::head::{Known, Request};
pub use self::headers::{
    FETCH_DEST, FETCH_MODE, FETCH_SITE, X_ROBOTS_TAG, is_fediverse_type, is_verdict_header,
    list_items, remove_all,
};
pub use self::matchers::{CookiePattern, HeaderPattern, MethodName, header_name};
pub use self::path::{END, Path, Spelling, names_asset, push_canonical};
pub use self::pattern::{PathPattern, PathSet, pieces};
pub use self::target::Target;
