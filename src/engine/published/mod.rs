//! Data that others publish: lists of ranges, and key directories.

mod keys;
mod list;
mod ranges;

pub use self::list::{Content, Format, NEVER, PublishedList, Snapshot};
