//! `crawlgate init`

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::{CommandResult, probe};
use crate::config::LoadOptions;
use crate::engine::net::Upstream;

const FILES: [(&str, &str); 3] = [
    (super::DEFAULT_FILE, include_str!("../../config/crawlgate.toml")),
    ("blocklist.toml", include_str!("../../config/blocklist.toml")),
    ("robots.txt", include_str!("../../config/robots.txt")),
];

/// The values in the first file that a user's own replace.
const SAMPLE_UPSTREAM: &str = "\"http://127.0.0.1:3000\"";
const SAMPLE_APP: &str = "app = \"gitea\"";

#[derive(Args)]
pub struct Options {
    /// Where to write the files
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// The site's own server, such as http://127.0.0.1:3000. It is asked which app it runs
    #[arg(long, value_name = "URL")]
    upstream: Option<Upstream>,
}

pub fn run(options: &Options, out: &mut impl Write) -> CommandResult {
    let folder = &options.folder;
    fs::create_dir_all(folder)
        .map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
    let (mut files, mut advice) = (FILES.map(|(name, text)| (name, text.to_owned())), Vec::new());
    let (main_name, main_text) = (FILES[0].0, &mut files[0].1);
    if let Some(upstream) = &options.upstream {
        // In the file, a socket's relative path would start at the file's folder.
        let upstream = upstream.clone().within(&std::env::current_dir()?);
        let quoted = toml::Value::from(upstream.to_string()).to_string();
        *main_text = main_text.replacen(SAMPLE_UPSTREAM, &quoted, 1);
        if folder.join(main_name).symlink_metadata().is_ok() {
            advice.push(format!("Set upstream = {quoted} in {main_name}."));
        }
        let config = LoadOptions { upstream: Some(upstream), ..LoadOptions::default() }.load().0?;
        if let Some(name) =
            super::runtime()?.block_on(probe::app(&config, &config.policy.sites.main))
        {
            let line = format!("app = \"{name}\"");
            *main_text = main_text.replacen(SAMPLE_APP, &line, 1);
            advice.push(format!(
                "This looks like {name}. To guard its costly routes, set {line} in {main_name}."
            ));
        }
    } else {
        advice.push(format!("Set `upstream` in {main_name}."));
    }
    for (name, text) in files {
        let path = folder.join(name);
        match fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
            Ok(()) => writeln!(out, "wrote {}", path.display())?,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                writeln!(out, "kept  {} (it exists)", path.display())?;
            }
            Err(error) => return Err(format!("cannot write {}: {error}", path.display()).into()),
        }
    }
    advice.push("Run `crawlgate check`, then `crawlgate serve`.".to_owned());
    writeln!(out, "\n{}", advice.join("\n"))?;
    Ok(ExitCode::SUCCESS)
}
