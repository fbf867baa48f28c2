//! `[trap]`

use std::time::Duration;

use crate::config::input::Source;
use crate::config::schema::value;
use crate::engine::policy::Trap;

const DEFAULT_SPAN: Duration = Duration::from_secs(3_600);

pub fn compile(main: &Source) -> Option<Trap> {
    let table = main.keys.trap.as_ref()?;
    Some(Trap {
        path: table.path.text.as_str().into(),
        span: value(&table.duration).map_or(DEFAULT_SPAN, |span| span.0),
    })
}
