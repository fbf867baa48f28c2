//! `crawlgate init`

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::CommandResult;

const FILES: [(&str, &str); 3] = [
    (super::DEFAULT_FILE, include_str!("../../config/crawlgate.toml")),
    ("blocklist.toml", include_str!("../../config/blocklist.toml")),
    ("robots.txt", include_str!("../../config/robots.txt")),
];

#[derive(Args)]
pub struct Options {
    /// Where to write the files
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub fn run(options: &Options, out: &mut impl Write) -> CommandResult {
    let folder = &options.folder;
    fs::create_dir_all(folder)
        .map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
    for (name, text) in FILES {
        let path = folder.join(name);
        match fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
            Ok(()) => writeln!(out, "wrote {}", path.display())?,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                writeln!(out, "kept  {} (it exists)", path.display())?;
            }
            Err(error) => return Err(format!("cannot write {}: {error}", path.display()).into()),
        }
    }
    writeln!(
        out,
        "\nSet `upstream` in {}, then run `crawlgate check` and `crawlgate serve`.",
        FILES[0].0
    )?;
    Ok(ExitCode::SUCCESS)
}
