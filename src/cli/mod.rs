//! The `crawlgate` command line.

mod check;
mod crawlers;
mod demo;
mod explain;
mod health;
mod init;
mod log;
mod probe;
mod replay;
mod report;
mod robots;
mod serve;
mod why;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, Parser, Subcommand};

use crate::config::settings::Settings;
use crate::config::{Config, Environment, LoadOptions, RobotsOverride, Root};
use crate::history::{self, Store};
use crate::layer;
use crate::server::Forwarder;
use crate::sources::robots::Origin;

const DEFAULT_FILE: &str = "crawlgate.toml";

type CommandResult = Result<ExitCode, Box<dyn std::error::Error>>;

/// A bot gatekeeper that makes robots.txt binding.
#[derive(Parser)]
#[command(name = "crawlgate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a small built-in site behind the gate, with requests to try
    Demo(demo::Options),
    /// Run the gate in front of a site
    Serve(serve::Options),
    /// Replace a running gate with no gap; exits 1 if the new process does not start
    Restart(serve::Restart),
    /// Write a commented configuration, blocklist and robots.txt; overwrites nothing
    Init(init::Options),
    /// Validate the configuration and lint robots.txt
    Check(check::Options),
    /// Say whether a robots.txt allows URLs; exits 1 if any is disallowed, 2 on error
    Robots(robots::Options),
    /// Show one decision, step by step
    Explain(explain::Options),
    /// Show what a policy would have done to the traffic in access logs
    Replay(replay::Options),
    /// Show what the gate has seen and done
    Report(report::Options),
    /// Find a refusal by its reference or address; exits 1 if there is none
    Why(why::Options),
    /// Exit 0 if the running gate answers
    Health(health::Options),
    /// List the clients in the catalogue
    Crawlers(crawlers::Options),
}

#[derive(Args)]
struct ConfigFile {
    /// The configuration file [default: crawlgate.toml, if there is one]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigFile {
    fn path(&self) -> Option<PathBuf> {
        self.config.clone().or_else(|| {
            Some(PathBuf::from(DEFAULT_FILE)).filter(|path| path.symlink_metadata().is_ok())
        })
    }

    fn load_options(&self) -> LoadOptions {
        LoadOptions {
            root: self.path().map_or(Root::Text(String::new()), Root::File),
            environment: Environment::of_process(),
            ..LoadOptions::default()
        }
    }

    fn describe(&self) -> String {
        self.path().map_or(format!("none (no {DEFAULT_FILE} here), using the defaults"), |path| {
            path.display().to_string()
        })
    }
}

/// A policy to try out.
#[derive(Args)]
struct PolicyFiles {
    #[command(flatten)]
    file: ConfigFile,
    /// Use this robots.txt in place of the configured one
    #[arg(long, value_name = "FILE")]
    robots: Option<PathBuf>,
    /// The app's profile: gitea, mediawiki, wordpress, cgit, or a .toml file
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
}

impl PolicyFiles {
    fn load_options(&self) -> LoadOptions {
        LoadOptions {
            robots: self.robots.clone().map(RobotsOverride::File),
            app: self.app.clone(),
            ..self.file.load_options()
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    if let Some(launched) = crate::server::launch() {
        return exit_code(launched.map(|()| ExitCode::SUCCESS).map_err(Into::into), 1);
    }
    let out = &mut io::stdout();
    let (outcome, code_on_error) = match Cli::parse().command {
        Command::Demo(options) => (demo::run(options), 1),
        Command::Serve(options) => (serve::run(options), 1),
        Command::Restart(options) => (serve::restart(&options, out), 1),
        Command::Init(options) => (init::run(&options, out), 1),
        Command::Check(options) => (check::run(&options, out), 1),
        Command::Robots(options) => (robots::run(&options, out), 2),
        Command::Replay(options) => (replay::run(&options, out), 1),
        Command::Report(options) => (report::run(&options, out), 1),
        Command::Why(options) => (why::run(&options, out), 2),
        Command::Health(options) => (health::run(&options, out), 1),
        Command::Crawlers(options) => (crawlers::run(&options, out), 1),
        Command::Explain(options) => (explain::run(&options, out), 1),
    };
    exit_code(outcome, code_on_error)
}

fn exit_code(outcome: CommandResult, code_on_error: u8) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
            let _ = writeln!(io::stderr(), "error: {error}");
        }
        ExitCode::from(code_on_error)
    })
}

/// The configured upstreams as the site that robots.txt is asked of; `None` if there are none.
fn upstream_origin(config: &Config) -> Option<Arc<Origin>> {
    config.policy.has_upstream().then(|| layer::origin(Forwarder::new(&config.settings.limits)))
}

fn read_history<T>(
    settings: &Settings,
    query: impl FnOnce(&Store) -> rusqlite::Result<T>,
) -> Result<T, String> {
    let folder =
        settings.data_dir.as_ref().ok_or("no history is stored, since `data_dir` is empty")?;
    Store::read(&folder.join(history::FILE), query)
}

fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}
