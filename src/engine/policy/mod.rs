//! The compiled configuration: sites, rules, conditions and actions. It is data, and decides nothing.

mod action;
mod app;
mod conditions;
pub mod log;
mod rule;
mod sanction;
mod shield;
mod sites;

pub use self::action::{Action, ActionParams, Emails};
pub use self::app::App;
pub use self::conditions::{Condition, PassTest, Scheme};
pub use self::log::{Decisions, Format, Options};
pub use self::rule::{Limit, Per, Rule};
pub use self::sanction::{Kind, Sanction, Subject, Term, Trap};
pub use self::shield::{ShieldMode, ShieldSettings};
pub use self::sites::{Allow, Block, Mode, Policy, RobotsSource, Site, Sites};
