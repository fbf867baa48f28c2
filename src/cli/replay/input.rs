//! Reading logs as one stream of requests.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, SyncSender};

use indicatif::{ProgressBar, ProgressStyle};

use super::formats::{CUT_OFF, MAX_LINE, Parser, TOO_LONG, Template};
use super::lines::Lines;
use super::record::{Cause, NO_USER_AGENT, Record};
use crate::cli::report::Example;

const BATCH: usize = 256;
const BATCHES_AHEAD: usize = 4;
const EXAMPLES_PER_CAUSE: u64 = 3;

pub type Records = std::iter::Flatten<mpsc::IntoIter<Vec<Record>>>;

#[derive(Default)]
pub struct Unreadable {
    pub by_cause: BTreeMap<Cause, u64>,
    pub examples: Vec<Example>,
}

impl Unreadable {
    pub const USER_AGENT_HELP: &str = "crawlers are known by their User-Agent, so log it: use the `combined` format in nginx or \
        Apache, keep that header in Traefik's accessLog.fields.headers, or capture it in HAProxy";

    fn add(&mut self, cause: Cause, log: &str, number: u64, line: &str) {
        let count = self.by_cause.entry(cause).or_default();
        *count += 1;
        if *count <= EXAMPLES_PER_CAUSE {
            let (place, text) =
                (format!("{log}:{number}"), line.trim().chars().take(200).collect());
            self.examples.push(Example { place, cause, text });
        }
    }

    pub fn lacks_agents(&self) -> bool {
        self.by_cause.contains_key(NO_USER_AGENT)
    }

    pub fn explain_empty_result(&self) -> String {
        match self.examples.first() {
            None => "the log is empty".to_owned(),
            Some(_) if self.lacks_agents() => {
                format!("the log has no User-Agent field; {}", Self::USER_AGENT_HELP)
            }
            Some(Example { place, cause, text }) => {
                format!(
                    "no line is readable as a request (--log-format describes any format); at {place}, {cause}: {text}"
                )
            }
        }
    }
}

struct Log {
    name: String,
    lines: Lines,
    count: u64,
    parser: Parser,
    ahead: Option<Record>,
}

/// Several logs merged by time, since a shell's glob lists rotated files newest first.
pub struct Logs {
    logs: Vec<Log>,
    pub unreadable: Unreadable,
    /// It draws only on a terminal.
    progress: ProgressBar,
}

impl Logs {
    pub fn open(paths: &[PathBuf], format: Option<&Template>) -> Result<Self, String> {
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        let size = |path: &PathBuf| Some(path.metadata().ok().filter(Metadata::is_file)?.len());
        let (progress, template) = match paths.iter().map(size).sum::<Option<u64>>() {
            Some(all) => (ProgressBar::new(all), "{wide_bar} {bytes}/{total_bytes}, {eta} left"),
            None => (ProgressBar::new_spinner(), "{spinner} {bytes} read"),
        };
        progress
            .set_style(ProgressStyle::with_template(template).map_err(|error| error.to_string())?);
        let (mut logs, mut unreadable) = (Vec::new(), Unreadable::default());
        for path in paths {
            let name = path.display().to_string();
            let lines =
                open(path, &progress).map_err(|error| format!("cannot read {name}: {error}"))?;
            let mut log =
                Log { name, lines, count: 0, parser: Parser::new(format.cloned()), ahead: None };
            log.advance(&mut unreadable)?;
            logs.push(log);
        }
        Ok(Self { logs, unreadable, progress })
    }

    fn next(&mut self) -> Result<Option<Record>, String> {
        let waiting = self.logs.iter_mut().filter_map(|log| Some((log.ahead.as_ref()?.time, log)));
        waiting
            .min_by_key(|(time, _)| *time)
            .map_or(Ok(None), |(_, log)| log.advance(&mut self.unreadable))
    }

    /// Reads on a thread of its own, while this one judges.
    pub fn read(&mut self, judge: impl FnOnce(Records)) -> Result<(), String> {
        let (sender, batches) = mpsc::sync_channel(BATCHES_AHEAD);
        std::thread::scope(|scope| {
            let reading = scope.spawn(|| self.send_all(sender));
            judge(batches.into_iter().flatten());
            reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn send_all(&mut self, sender: SyncSender<Vec<Record>>) -> Result<(), String> {
        loop {
            let mut batch = Vec::with_capacity(BATCH);
            while batch.len() < BATCH
                && let Some(record) = self.next()?
            {
                batch.push(record);
            }
            if batch.is_empty() || sender.send(batch).is_err() {
                self.progress.finish_and_clear();
                return Ok(());
            }
        }
    }

    /// A note on each log that is known to be incomplete.
    pub fn gaps(&self) -> impl Iterator<Item = String> {
        self.logs.iter().filter_map(|log| {
            let name = if log.name == "-" { "The log" } else { &log.name };
            Some(format!("{name} is not all traffic: {}.", log.parser.coverage.gap()?))
        })
    }
}

fn open(path: &Path, progress: &ProgressBar) -> io::Result<Lines> {
    let source: Box<dyn Read + Send> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    Lines::new(Box::new(progress.wrap_read(source)))
}

impl Log {
    /// Gives the request that was read ahead, and reads the next.
    fn advance(&mut self, unreadable: &mut Unreadable) -> Result<Option<Record>, String> {
        let next = self.read(unreadable).map_err(|error| {
            format!("cannot read {} past line {}: {error}", self.name, self.count)
        })?;
        Ok(std::mem::replace(&mut self.ahead, next))
    }

    fn read(&mut self, unreadable: &mut Unreadable) -> io::Result<Option<Record>> {
        while let Some(bytes) = self.lines.next()? {
            self.count += 1;
            let line = encoding_rs::UTF_8.decode_with_bom_removal(bytes).0;
            match if bytes.len() > MAX_LINE { Err(TOO_LONG) } else { self.parser.parse(&line) } {
                Ok(None) => {}
                Ok(record) => return Ok(record),
                Err(cause) => unreadable.add(cause, &self.name, self.count, &line),
            }
        }
        if self.parser.is_within_line() {
            unreadable.add(CUT_OFF, &self.name, self.count, "");
        }
        Ok(None)
    }
}
