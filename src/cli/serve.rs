//! `crawlgate serve` and `crawlgate restart`

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Args;

use super::{CommandResult, ConfigFile};
use crate::config::settings::Listen;
use crate::config::{LoadOptions, Role};
use crate::engine::net::Upstream;
use crate::gate::Gate;
use crate::server;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    file: ConfigFile,
    /// The site's own server, such as http://127.0.0.1:3000
    #[arg(long, value_name = "URL")]
    upstream: Option<Upstream>,
    /// The app's profile: gitea, mediawiki, wordpress, cgit, or a .toml file
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// The address to listen on [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Listen>,
    /// Contact only servers that the configuration names
    #[arg(long)]
    offline: bool,
}

#[derive(Args)]
pub struct Restart {
    /// The id of the gate's process
    pid: u32,
}

pub fn restart(Restart { pid }: &Restart, out: &mut impl Write) -> CommandResult {
    let new = server::restart(*pid).map_err(|error| format!("cannot restart {pid}: {error}"))?;
    writeln!(out, "process {new} has taken over")?;
    Ok(ExitCode::SUCCESS)
}

pub fn run(Options { file, upstream, app, listen, offline }: Options) -> CommandResult {
    let sockets = server::Sockets::inherit()?;
    let _log = super::log::start();
    let gate = Gate::start(LoadOptions {
        upstream,
        app,
        listen,
        offline,
        role: Role::Proxy,
        ..file.load_options()
    })?;
    let config = gate.config();
    let mut banner = format!("configuration: {}\n", file.describe());
    for site in config.policy.sites.serving() {
        if !site.name.is_empty() {
            banner += &format!("site: {}\n", site.name);
        }
        let upstream = site.upstream.as_ref().map_or("none".to_owned(), ToString::to_string);
        banner += &format!("upstream: {upstream}\nrobots.txt: {}\n", site.robots);
        banner.extend(site.app.as_ref().map(|app| format!("app: {}\n", app.name)));
        banner += &format!("rules: {}, in {} mode\n", site.rules().count(), site.mode);
    }
    drop(config);
    server::run(&gate, sockets, |listeners| {
        let _ = write!(io::stdout(), "{banner}{listeners}");
    })?;
    Ok(ExitCode::SUCCESS)
}
