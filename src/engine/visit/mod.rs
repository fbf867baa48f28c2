//! One request as a policy sees it: who is asking for what, and which rules match.

mod budgets;
mod conditions;
pub mod conduct;
mod cookies;
mod facts;
mod matching;
pub mod navigation;
mod passes;
mod posing;
pub mod visitor;

pub use self::facts::Visit;
pub use self::matching::{covers_other_queries, mismatch};
