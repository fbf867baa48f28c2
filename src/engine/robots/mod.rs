//! The robots exclusion rules: robots.txt, compiled once and matched many times, and a page's own tags.

mod amend;
mod file;
mod group;
mod lint;
mod names;
mod pace;
mod page_rules;
mod parse;
mod shell;

pub use self::amend::disallow_everywhere;
pub use self::file::{Line, MAX_BYTES, Robots, TRUNCATED, is_html};
pub use self::group::Section;
pub use self::page_rules::{BoundCrawler, Directives};
pub use self::parse::decode;
