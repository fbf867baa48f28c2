//! `crawlgate replay`

mod advice;
mod combined;
mod fields;
mod html;
mod input;
mod json_lines;
mod own_log;
mod record;
mod report;
mod tally;
mod text;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;

use self::input::Logs;
use self::record::Record;
use self::report::Report;
use self::tally::Tally;
use super::{CommandResult, PolicyFiles};
use crate::config::{LoadOptions, Root};
use crate::engine::decide::Verdict;
use crate::engine::policy::RobotsSource;
use crate::engine::time::Moment;
use crate::events::printable;
use crate::gate::{DecisionContext, Gate};
use crate::sources::robots::Origin;
use crate::state::State;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    policy: PolicyFiles,
    /// Also show whose treatment differs from this older configuration's
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// The site's host name, for logs that do not record one
    #[arg(long)]
    host: Option<String>,
    /// Fetch robots.txt and range lists, and ask DNS [default: no network at all]
    #[arg(long)]
    online: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write a self-contained report with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Access logs, plain or gzipped; - is standard input
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
}

/// A policy with counters of its own.
struct DryRun {
    gate: Gate,
    state: State,
    origin: Option<Arc<Origin>>,
}

impl DryRun {
    fn new(load_options: LoadOptions, online: bool) -> Result<Self, crate::config::Error> {
        let gate = Gate::load(LoadOptions { isolated: !online, ..load_options })?;
        let origin = super::upstream_origin(&gate.config()).filter(|_| online);
        Ok(Self { gate, state: State::new(), origin })
    }

    async fn judge(&self, record: &Record, now: Moment) -> Verdict {
        let mut context = DecisionContext {
            origin: self.origin.as_ref(),
            dry_run: Some(&self.state),
            at: Some(now),
            ..DecisionContext::default()
        };
        let mut verdict = self.gate.judge(record.request(), &mut context).await;
        let page = context.page.filter(|_| record.was_page());
        if let Some(ruling) = page.and_then(|page| page.note_page(&self.state, now)) {
            verdict.overrule(ruling);
        }
        verdict
    }
}

pub fn run(options: &Options, out: &mut impl Write) -> CommandResult {
    if let Some(report) = options.html.as_ref().and_then(|path| path.canonicalize().ok())
        && options.logs.iter().any(|log| log.canonicalize().is_ok_and(|log| log == report))
    {
        return Err("--html names one of the logs, which it would overwrite".into());
    }
    let load_options = options.policy.load_options();
    let new = DryRun::new(load_options.clone(), options.online)?;
    let old = options
        .against
        .clone()
        .map(|file| {
            DryRun::new(LoadOptions { root: Root::File(file), ..load_options }, options.online)
        })
        .transpose()?;
    let (mut logs, mut tally) = (Logs::open(&options.logs)?, Tally::new(old.is_some()));
    super::runtime()?.block_on(async {
        for dry_run in old.iter().chain([&new]) {
            dry_run.gate.await_address_lists().await;
        }
        while let Some(mut record) = logs.next()? {
            if record.host.is_empty() {
                record.host = options.host.clone().unwrap_or_default();
            }
            let now = tally.advance_clock(record.time);
            let verdict = new.judge(&record, now).await;
            if let Some(old) = &old {
                tally.compare(&record, &old.judge(&record, now).await, &verdict);
            }
            tally.add(&record, &verdict);
        }
        Ok::<_, String>(())
    })?;
    let unreadable = logs.finish();
    if tally.requests == 0 {
        return Err(printable(&unreadable.explain_empty_result()).into());
    }

    let config = new.gate.config();
    let lacks_robots = !options.online
        && config
            .policy
            .sites
            .serving()
            .any(|site| !matches!(site.robots, RobotsSource::Fixed { .. }));
    let report =
        Report::new(tally, unreadable, &config.policy.catalogue, lacks_robots, options.online);
    if let Some(path) = &options.html {
        std::fs::write(path, html::render(&report))
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    match options.json {
        true => writeln!(out, "{}", printable(&serde_json::to_string(&report)?))?,
        false => report.write_text(out)?,
    }
    Ok(ExitCode::SUCCESS)
}
