//! `[trap]`

use std::str::FromStr;
use std::time::Duration;

use super::files::Source;
use super::value::value;
use crate::engine::policy::Trap;

const DEFAULT_SPAN: Duration = Duration::from_secs(3_600);

/// Plain enough to stand unescaped in both robots.txt and HTML.
pub struct TrapPath;

impl FromStr for TrapPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain =
            text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_.".contains(&byte));
        if plain
            && text.starts_with('/')
            && text.len() >= 4
            && !text.contains("//")
            && !text.contains("./")
        {
            return Ok(Self);
        }
        Err(format!(
            "`{text}` cannot be a trap\ngive a path that the site does not use, such as \"/old-index/\""
        ))
    }
}

pub fn compile(main: &Source) -> Option<Trap> {
    let table = main.keys.trap.as_ref()?;
    Some(Trap {
        path: table.path.text.as_str().into(),
        span: value(&table.duration).map_or(DEFAULT_SPAN, |span| span.0),
    })
}
