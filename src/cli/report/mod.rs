//! `crawlgate report`, and the report itself, which `replay` makes from a log instead.

mod advice;
mod findings;
mod html;
mod tables;
mod text;

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;

pub use self::findings::{Example, LogFacts, Report};
use super::{CommandResult, ConfigFile};
use crate::clock;
use crate::config::Span;
use crate::events::printable;
use crate::history::Topic;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    file: ConfigFile,
    /// How far back to go, such as 1h or 30d
    #[arg(long, value_name = "SPAN", default_value = "7d")]
    since: Span,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
pub struct Output {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write a self-contained report with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn run(options: &Options, out: &mut impl Write) -> CommandResult {
    options.output.check()?;
    let config = options.file.load_options().load().0?;
    let (span, now) = (options.since.0.as_secs(), clock::now().seconds());
    let summary = super::read_history(&config.settings, |store| store.summary(span, now))?;
    let observed = summary.totals.sum(Topic::Observed).requests;
    let mut notes = Vec::new();
    if observed > 0 {
        notes.push(format!("{observed} decisions were made in observe mode, and not carried out."));
    } else if summary.totals.is_empty() {
        notes.push("No request is stored for this span.".to_owned());
    }
    options.output.write(&Report::new(summary, None, notes, &config), out)
}

impl Output {
    /// Refuses to overwrite anything but an empty file or an earlier report, before the work is done.
    pub fn check(&self) -> Result<(), String> {
        if let Some(path) =
            self.html.as_deref().filter(|it| holds_other_data(it)).map(Path::display)
        {
            Err(format!("--html would overwrite {path}, which is no report\nname another file"))?;
        }
        Ok(())
    }

    pub fn write(&self, report: &Report, out: &mut impl Write) -> CommandResult {
        if let Some(path) = &self.html {
            std::fs::write(path, html::render(report))
                .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        match self.json {
            true => writeln!(out, "{}", printable(&serde_json::to_string(report)?))?,
            false => report.write_text(out)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn holds_other_data(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = |file: File| file.take(1024).read_to_end(&mut start);
    path.is_file()
        && File::open(path).and_then(read).is_ok_and(|length| length > 0)
        && !(start.starts_with(b"<!doctype html>")
            && memchr::memmem::find(&start, b"<title>crawlgate ").is_some())
}
