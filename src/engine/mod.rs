//! The pure core: no I/O, no runtime, no clock.
//!
//! A request is identified ([`visit`]), judged into a plan ([`judge`]), and the plan is settled
//! against budgets ([`plan`]). Whoever calls does any waiting between those steps.

pub mod address;
pub mod agent;
pub mod agent_list;
pub mod budget;
pub mod catalogue;
pub mod challenge;
pub mod class;
pub mod conditions;
pub mod effects;
pub mod feed;
pub mod geo;
mod guess;
pub mod headers;
pub mod hosts;
pub mod judge;
pub mod log_options;
pub mod matchers;
pub mod named;
pub mod navigation;
pub mod networks;
pub mod page_rules;
pub mod pass;
pub mod path;
pub mod pattern;
pub mod phrases;
pub mod plan;
pub mod policy;
pub mod proof;
pub mod range_list;
pub mod ranges;
pub mod rate;
pub mod request;
pub mod robots;
pub mod rule;
pub mod sanction;
pub mod signature;
pub mod suggest;
pub mod target;
pub mod time;
pub mod trace;
pub mod upstream;
pub mod verdict;
pub mod visit;
mod wildcards;
pub mod words;
