//! `[[rule]]`: tables of one name are merged, and the result is compiled for each site.

mod actions;
mod compile;
mod merge;

pub use self::merge::{MergedRule, Stage, built_in, merge, top_level};
