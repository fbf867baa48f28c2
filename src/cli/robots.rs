//! `crawlgate robots`

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::CommandResult;
use crate::config::{LoadOptions, Watched};
use crate::engine::agent::Agent;
use crate::engine::request::{Path, Target};
use crate::engine::robots::{MAX_BYTES, Robots};
use crate::events::printable;

#[derive(Args)]
pub struct Options {
    /// A robots.txt
    file: PathBuf,
    /// The crawler's name in robots.txt, such as Googlebot
    token: String,
    /// URLs or paths
    #[arg(required = true, value_name = "URL")]
    urls: Vec<String>,
}

pub fn run(options: &Options, out: &mut impl Write) -> CommandResult {
    let file = options.file.display();
    let text = Watched::default().read_up_to(&options.file, MAX_BYTES);
    let robots = Robots::parse(text.map_err(|error| format!("cannot read {file}: {error}"))?);
    if robots.is_truncated() {
        eprintln!("warning: {file} {}", crate::engine::robots::TRUNCATED);
    }
    let catalogue = LoadOptions::default().load().0?.policy.catalogue;
    let section = match catalogue.named(&options.token) {
        Some(entry) => robots.for_tokens(&entry.tokens, Agent::of(entry).bound_by_star()),
        None if options.token.contains(' ') => {
            eprintln!(
                "note: a token has no spaces, so `*` applies; to try a whole User-Agent, use `crawlgate explain`"
            );
            robots.star()
        }
        None => robots.for_tokens(&[options.token.to_ascii_lowercase()], true),
    };
    let mut code = ExitCode::SUCCESS;
    for url in &options.urls {
        let ruling = section.ruling(&Path::new(&Target::parse(url)?.path_and_query));
        let allowed = ruling.is_none_or(|ruling| ruling.allows);
        if !allowed {
            code = ExitCode::FAILURE;
        }
        let line = ruling.map_or("no line matches".to_owned(), |ruling| ruling.line.to_string());
        let word = if allowed { "allowed" } else { "disallowed" };
        writeln!(out, "{word}\t{}\t{}", printable(url), printable(&line))?;
    }
    Ok(code)
}
