//! The robots exclusion rules: robots.txt, compiled once and matched many times, and a page's own tags.

mod amend;
mod file;
mod group;
#[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
mod lint;
mod names;
mod pace;
mod page_rules;
mod parse;
mod routes;
mod shell;
mod signals;

pub use self::amend::{Amendments, without_amendments};
pub use self::file::{Line, MAX_BYTES, Robots, TRUNCATED, is_html, means_no_file};
pub use self::group::{Author, Section};
#[cfg_attr(not(feature = "cli"), allow(unused_imports))]
pub use self::names::{is_generic, leading_token};
pub use self::page_rules::{BoundCrawler, Directives};
#[cfg(feature = "dashboard")]
pub use self::parse::decode;
pub use self::routes::Routes;
