//! The keys of an app's profile.

use std::str::FromStr;

use serde::Deserialize;

use super::text::List;
use crate::engine::request::{CookiePattern, PathPattern};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AppFile {
    pub name: Option<String>,
    pub also: Vec<String>,
    pub costly: List<RobotsPattern>,
    pub allow: List<RobotsPattern>,
    pub stock: List<RobotsPattern>,
    pub sessions: List<CookiePattern>,
    pub programs: List<PathPattern>,
    pub signs: Vec<String>,
}

/// A path pattern that can stand on a line of robots.txt.
#[derive(Clone)]
pub struct RobotsPattern(pub String);

impl FromStr for RobotsPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse::<PathPattern>()?;
        match text.chars().find(|c| *c == '#' || c.is_whitespace() || c.is_control()) {
            Some(odd) => Err(format!(
                "{odd:?} cannot stand in a pattern of robots.txt\nescape it, as in %20 for a space"
            )),
            None => Ok(Self(text.to_owned())),
        }
    }
}
