//! The keys of an app's profile.

use std::str::FromStr;

use super::table::tables;
use super::text::List;
use crate::engine::request::{CookiePattern, PathPattern};

tables! {
    AppFile {
        name: Option<String>,
        also: Vec<String>,
        costly: List<RobotsPattern>,
        allow: List<RobotsPattern>,
        stock: List<RobotsPattern>,
        sessions: List<CookiePattern>,
        programs: List<PathPattern>,
        signs: Vec<String>,
    }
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
