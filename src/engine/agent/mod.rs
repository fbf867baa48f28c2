//! What a User-Agent says its sender is: the catalogue, and general rules for the rest.

mod browsers;
mod catalogue;
mod class;
mod guess;
mod identify;

pub use self::browsers::{Browser, Browsers, Version};
pub use self::catalogue::{Catalogue, Entry, Evidence, Methods, Quirk, is_comparison};
pub use self::class::{Class, Identity};
pub use self::guess::{is_generic, is_own_name, names_app};
pub use self::identify::Agent;
pub use crate::engine::text::{AgentList, AgentPattern};
