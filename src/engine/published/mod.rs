//! Data that others publish: lists of ranges or names, and key directories.

mod address_lines;
mod agents;
mod deny_lines;
mod keys;
mod lines;
mod list;
mod ranges;

pub use self::list::{Content, Format, NEVER, PublishedList, Snapshot};
