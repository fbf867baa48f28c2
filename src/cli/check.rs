//! `crawlgate check`

use std::io::Write;
use std::process::ExitCode;

use clap::Args;
use http::{HeaderMap, Method};

use super::{Outcome, PolicyFiles};
use crate::config::Config;
use crate::engine::address::Peer;
use crate::engine::policy::{RobotsSource, Site};
use crate::engine::request::Request;
use crate::engine::robots::Robots;
use crate::engine::visit::Visit;
use crate::events::printable;
use crate::server::forward::Forwarder;
use crate::sources::robots_fetch;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    policy: PolicyFiles,
}

pub fn run(options: &Options, out: &mut impl Write) -> Outcome {
    let config = options.policy.recipe().load().0?;
    writeln!(out, "# Rules in force, in order\n\n{}", config.rules)?;
    let mut warnings = config.warnings.len();
    for warning in &config.warnings {
        writeln!(out, "warning: {warning}")?;
    }
    for site in config.policy.sites() {
        match robots(&config, site) {
            Ok(robots) => {
                let name = if matches!(site.robots, RobotsSource::Site) {
                    "robots.txt".to_owned()
                } else {
                    site.robots.to_string()
                };
                for note in robots.lint(&config.policy.catalogue) {
                    warnings += 1;
                    writeln!(out, "warning: {name}: {}", printable(&note.to_string()))?;
                }
                writeln!(out, "robots.txt: {} rules, from {}", robots.rule_count(), site.robots)?;
            }
            Err(error) => writeln!(
                out,
                "robots.txt: not linted, since {}; name a copy with --robots",
                printable(&error)
            )?,
        }
    }
    writeln!(out, "configuration: {}", options.policy.file.describe())?;
    writeln!(out, "valid, with {warnings} warning{}", if warnings == 1 { "" } else { "s" })?;
    Ok(ExitCode::SUCCESS)
}

/// The site's robots.txt, fetched if need be as the gate would for a visitor.
fn robots(config: &Config, site: &Site) -> Result<Robots, String> {
    if let RobotsSource::Fixed { written, .. } = &site.robots {
        return Ok(Robots::parse(written.clone()));
    }
    let headers = HeaderMap::new();
    let request = Request {
        method: &Method::GET,
        target: "/",
        authority: "",
        headers: &headers,
        peer: Peer::Unknown,
        tls: false,
    };
    let visit = Visit { site, ..Visit::identify(&config.policy, request) };
    let origin = site.upstream.as_ref().map(|_| crate::layer::origin(Forwarder));
    let download = robots_fetch::download(&visit, origin.as_ref(), config.settings.offline)?;
    let bytes = super::runtime().map_err(|error| error.to_string())?.block_on(download)?;
    Ok(Robots::parse(bytes))
}
