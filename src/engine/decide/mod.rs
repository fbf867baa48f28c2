//! The steps of a decision, and the verdict that they reach.

mod effects;
mod lists;
mod plan;
mod robots;
mod rules;
mod steps;
mod trap;
mod verdict;

pub use self::effects::{Effects, TrapEdit};
pub use self::plan::{Cause, Plan, Ruling};
pub use self::steps::{admit, judge, screen};
pub use self::verdict::{Outcome, Page, Reason, Verdict};
