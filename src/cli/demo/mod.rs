//! `crawlgate demo`

mod site;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Args;

use super::Outcome;
use crate::config::settings::Listen;
use crate::config::{Recipe, Root};
use crate::gate::Gate;
use crate::server;

#[derive(Args)]
pub struct Options {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: Listen,
}

pub fn run(options: Options) -> Outcome {
    let _log = super::serve::start_log();
    let (site, mirror) = (site::start(site::pages())?, site::start(site::mirror())?);
    let config =
        include_str!("crawlgate.toml").replace("{site}", &site).replace("{mirror}", &mirror);
    let gate = Gate::start(Recipe {
        root: Root::Text(config),
        listen: Some(options.listen),
        ..Recipe::default()
    })?;
    server::run(&gate, |listeners| {
        let address = listeners
            .lines()
            .find_map(|line| line.strip_prefix("listening on "))
            .unwrap_or_default();
        let tour = include_str!("tour.txt").replace("{url}", &format!("http://{address}"));
        let _ = write!(io::stdout(), "{tour}\n{listeners}");
    })?;
    Ok(ExitCode::SUCCESS)
}
