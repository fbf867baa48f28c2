//! Rates, and the budgets that hold clients to them.

mod budget;
mod rate;

pub use self::budget::{Budget, BudgetKey, Pool, scope};
pub use self::rate::{Quota, Rate};
