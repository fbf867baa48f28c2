//! The steps of a decision, and the verdict that they reach.

mod challenge;
mod effects;
mod lists;
mod plan;
mod robots;
mod rules;
mod ruling;
pub mod shield;
mod steps;
mod trap;
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
mod verdict;

pub use self::challenge::end_loops;
pub use self::effects::{Effects, PageCharge, RobotsEdit};
pub use self::plan::Plan;
pub use self::ruling::{Case, Reason, Ruling};
pub use self::steps::{admit, judge, screen};
pub use self::verdict::{Help, Reader, Verdict};
