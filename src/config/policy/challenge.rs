//! `[challenge]`

use crate::config::input::{LoadOptions, Role, Source, Watched, secret};
use crate::config::process::settings::Settings;
use crate::config::schema::{Error, Located};
use crate::data_dir::DataDir;
use crate::engine::challenge::{Challenges, Signer};
use crate::engine::limit::Quota;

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
    Ok(Challenges {
        signer,
        has_secret_file: table.secret_file.is_some(),
        lifetime: table.lifetime,
        difficulty: table.difficulty,
        per_pass: Quota::new(table.pass_limit.interval(), table.pass_burst),
        new_passes: Quota::new(table.new_pass_limit.interval(), table.new_pass_burst),
        page: table.page.as_ref().map(|file| page(main, file, watched)).transpose()?,
    })
}

fn page(main: &Source, file: &Located, watched: &mut Watched) -> Result<String, Error> {
    let missing = "this page has no place for the challenge\nput {{challenge}} in its body";
    Some(main.read_text(file, watched)?)
        .filter(|page| page.contains("{{challenge}}"))
        .ok_or_else(|| main.error(file.span(), missing))
}
