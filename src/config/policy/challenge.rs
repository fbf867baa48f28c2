//! `[challenge]`

use std::num::NonZeroU32;
use std::time::Duration;

use crate::config::input::{LoadOptions, Role, Source, Watched, secret};
use crate::config::process::settings::Settings;
use crate::config::schema::{Error, Located, value};
use crate::data_dir::DataDir;
use crate::engine::challenge::{Challenges, Signer};
use crate::engine::limit::{Quota, Rate};

const HOUR: Duration = Duration::from_secs(3_600);

/// About 130,000 hashes: a fraction of a second, even on a phone.
const DIFFICULTY: u32 = 17;
const MAX_DIFFICULTY: u32 = 24;

pub fn compile(
    options: &LoadOptions,
    settings: &Settings,
    main: &Source,
    watched: &mut Watched,
) -> Result<Challenges, Error> {
    let table = &main.keys.challenge;
    let data_dir = settings.data_dir.as_deref().filter(|_| options.role != Role::Inspection);
    let data_dir = data_dir.map(|path| options.data_dir.get_or_init(|| DataDir::new(path)));
    let signer =
        match &table.secret_file {
            Some(file) => Signer::new(secret::read(main, file, watched)?.as_bytes()),
            None => Signer::new(&options.secret.get_or_init(|| secret::own(data_dir)).ok_or_else(
                || Error::new("the system gives no random numbers\nset [challenge] secret_file"),
            )?),
        };
    if let Some(bits) =
        table.difficulty.as_ref().filter(|bits| !(1..=MAX_DIFFICULTY).contains(bits.get_ref()))
    {
        return Err(main.error(bits.span(), format!("`difficulty` is in bits, from 1 to {MAX_DIFFICULTY}\neach one doubles the time; the default is {DIFFICULTY}")));
    }
    let quota = |rate, default_seconds, burst: Option<NonZeroU32>, default_burst| {
        let interval = value(rate).map_or(Duration::from_secs(default_seconds), Rate::interval);
        Quota::new(interval, burst.map_or(default_burst, NonZeroU32::get))
    };
    Ok(Challenges {
        signer,
        has_secret_file: table.secret_file.is_some(),
        lifetime: value(&table.lifetime).map_or(12 * HOUR, |span| span.0),
        difficulty: table.difficulty.as_ref().map_or(DIFFICULTY, |bits| *bits.get_ref()),
        per_pass: quota(&table.pass_limit, 1, table.pass_burst, 60),
        new_passes: quota(&table.new_pass_limit, 1, table.new_pass_burst, 100),
        page: table.page.as_ref().map(|file| page(main, file, watched)).transpose()?,
    })
}

fn page(main: &Source, file: &Located, watched: &mut Watched) -> Result<String, Error> {
    let missing = "this page has no place for the challenge\nput {{challenge}} in its body";
    Some(main.read_text(file, watched)?)
        .filter(|page| page.contains("{{challenge}}"))
        .ok_or_else(|| main.error(file.span(), missing))
}
