//! Which requests share a cached robots.txt.

use compact_str::CompactString;

use crate::engine::policy::RobotsSource;
use crate::engine::visit::Visit;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub site: u64,
    pub https: bool,
    pub authority: CompactString,
    /// Whether the configuration names the host. Clients can invent the others.
    pub named: bool,
}

impl Key {
    pub fn of(visit: &Visit) -> Self {
        let (request, named) = (&visit.request, visit.host_is_named);
        let (https, authority, named) = match &visit.site.robots {
            RobotsSource::Url(url) if url.contains("{host}") => (false, request.host(), named),
            RobotsSource::Url(_) => (false, "", true),
            _ => (visit.https, if named { request.host() } else { request.authority }, named),
        };
        // No real Host is longer.
        let mut authority = CompactString::from(&authority[..authority.floor_char_boundary(260)]);
        authority.make_ascii_lowercase();
        Self { site: visit.site.scope, https, authority, named }
    }
}
