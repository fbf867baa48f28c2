//! What a configuration file may hold: its keys, the types of their values, and its errors.

mod app;
mod error;
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
mod file;
mod listen;
mod rule;
mod table;
mod text;
mod values;

pub use self::app::AppFile;
pub use self::error::Error;
pub use self::file::{
    AllowTable, BlockTable, CrawlerTable, File, INCLUDABLE_KEYS, Keep, Limits, RobotsTable,
    SiteTable,
};
pub use self::listen::Listen;
pub use self::rule::{ConditionsTable, Over, RuleTable};
pub use self::text::{List, Located, Text, value, values};
pub use self::values::{FrontProxy, Span, Trusted, WebUrl};
