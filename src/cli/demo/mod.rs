//! `crawlgate demo`

mod browser;
mod site;
mod swarm;
mod traffic;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use tokio::sync::Notify;

use super::CommandResult;
use crate::config::settings::Listen;
use crate::config::{LoadOptions, Role, Root};
use crate::gate::Gate;
use crate::server;

#[derive(Args)]
pub struct Options {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: Listen,
}

pub fn run(options: Options) -> CommandResult {
    let sockets = server::Sockets::inherit()?;
    let _log = super::log::start();
    let wants_swarm = Arc::new(Notify::new());
    let pages = site::pages(wants_swarm.clone());
    let (site, mirror) = (site::start(pages.clone())?, site::start(site::mirror())?);
    let next_port = match &options.listen {
        Listen::Tcp(address) if address.port() > 0 => address.port().wrapping_add(1),
        _ => 0,
    };
    let config =
        include_str!("crawlgate.toml").replace("{site}", &site).replace("{mirror}", &mirror);
    let root = Root::Text(config.replace("{admin}", &format!("127.0.0.1:{next_port}")));
    let listen = Some(options.listen);
    let gate = Gate::start(LoadOptions { root, listen, role: Role::Proxy, ..Default::default() })?;
    let (readers, bots, gated) = (super::runtime()?, super::runtime()?, gate.wrap(pages));
    readers.block_on(traffic::fill(&gate));
    let (running, for_bots) = (gate.clone(), gated.clone());
    std::thread::spawn(move || readers.block_on(traffic::go_on(running, gated)));
    std::thread::spawn(move || bots.block_on(swarm::flood(for_bots, wants_swarm)));
    server::run(&gate, sockets, |listeners| {
        let address = |start| listeners.lines().find_map(|line| line.strip_prefix(start));
        let url = |start| format!("http://{}", address(start).unwrap_or_default());
        let tour = include_str!("tour.txt")
            .replace("{url}", &url("listening on "))
            .replace("{dashboard}", &url("dashboard on "));
        let _ = write!(io::stdout(), "{tour}\n{listeners}");
    })?;
    Ok(ExitCode::SUCCESS)
}
