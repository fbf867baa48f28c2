//! `crawlgate init`

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::{CommandResult, probe};
use crate::config::LoadOptions;
use crate::engine::net::Upstream;
use crate::engine::robots::{decode, is_html};

const FILES: [(&str, &str); 3] = [
    (super::DEFAULT_FILE, include_str!("../../config/crawlgate.toml")),
    ("blocklist.toml", include_str!("../../config/blocklist.toml")),
    ("robots.txt", include_str!("../../config/robots.txt")),
];

/// The values in the first file that a user's own replace.
const SAMPLE_UPSTREAM: &str = "\"http://127.0.0.1:3000\"";
const SAMPLE_APP: &str = "# app = \"gitea\"";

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
    let [(main_name, main_text), _, (_, robots)] = &mut files;
    if let Some(upstream) = &options.upstream {
        // In the file, a socket's relative path would start at the file's folder.
        let upstream = upstream.clone().within(&std::env::current_dir()?);
        let quoted = toml::Value::from(upstream.to_string()).to_string();
        *main_text = main_text.replacen(SAMPLE_UPSTREAM, &quoted, 1);
        let is_kept = folder.join(&main_name).symlink_metadata().is_ok();
        if is_kept {
            advice.push(format!("Set upstream = {quoted} in {main_name}."));
        }
        let config = LoadOptions { upstream: Some(upstream), ..LoadOptions::default() }.load().0?;
        let (runtime, site) = (super::runtime()?, &config.policy.sites.main);
        if let Some(name) = runtime.block_on(probe::app(&config, site)) {
            let line = format!("app = \"{name}\"");
            *main_text = main_text.replacen(SAMPLE_APP, &line, 1);
            advice.push(match is_kept {
                true => format!(
                    "This looks like {name}. To guard its costly routes, set {line} in {main_name}."
                ),
                false => format!("This looks like {name}, so {line} guards its costly routes."),
            });
            // The sample's paths are not this app's, so the site's own file is the one to start from.
            let own =
                runtime.block_on(probe::robots(&config, site)).ok().filter(|own| !is_html(own));
            *robots = own.map(|own| decode(&own)).unwrap_or_default();
        }
    } else {
        advice.push(format!("Set `upstream` in {main_name}."));
    }
    for (name, text) in files.into_iter().filter(|(_, text)| !text.is_empty()) {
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
