//! Reading logs as one stream of requests.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use indicatif::{ProgressBar, ProgressStyle};

use super::record::{Cause, NO_USER_AGENT, Record};
use super::{combined, json_lines, own_log};
use crate::cli::report::Example;

const MAX_LINE: usize = 128 << 10;
const EXAMPLES_PER_CAUSE: u64 = 3;

#[derive(Default)]
pub struct Unreadable {
    pub by_cause: BTreeMap<Cause, u64>,
    pub examples: Vec<Example>,
}

impl Unreadable {
    pub const USER_AGENT_HELP: &str = "crawlers are known by their User-Agent, so log it: use the `combined` format in nginx or \
        Apache, or keep that header in Traefik's accessLog.fields.headers";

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
                    "no line is readable as a combined, Caddy, Traefik or crawlgate log; at {place}, {cause}: {text}"
                )
            }
        }
    }
}

struct Log {
    name: String,
    reader: Box<dyn BufRead>,
    buffer: Vec<u8>,
    lines: u64,
    logs_agents: bool,
    ahead: Option<Record>,
}

/// Several logs merged by time, since a shell's glob lists rotated files newest first.
pub struct Logs {
    logs: Vec<Log>,
    unreadable: Unreadable,
    /// It draws only on a terminal.
    progress: ProgressBar,
}

impl Logs {
    pub fn open(paths: &[PathBuf]) -> Result<Self, String> {
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        let sizes = paths
            .iter()
            .map(|path| path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len()));
        let (progress, template) = match sizes.sum::<Option<u64>>() {
            Some(total) => {
                (ProgressBar::new(total), "{wide_bar} {bytes}/{total_bytes}, {eta} left")
            }
            None => (ProgressBar::new_spinner(), "{spinner} {bytes} read"),
        };
        progress
            .set_style(ProgressStyle::with_template(template).map_err(|error| error.to_string())?);
        let (mut logs, mut unreadable) = (Vec::new(), Unreadable::default());
        for path in paths {
            let name = path.display().to_string();
            let reader =
                reader(path, &progress).map_err(|error| format!("cannot read {name}: {error}"))?;
            let mut log =
                Log { name, reader, buffer: Vec::new(), lines: 0, logs_agents: false, ahead: None };
            log.advance(&mut unreadable)?;
            logs.push(log);
        }
        Ok(Self { logs, unreadable, progress })
    }

    pub fn next(&mut self) -> Result<Option<Record>, String> {
        let waiting = self.logs.iter_mut().filter_map(|log| Some((log.ahead.as_ref()?.time, log)));
        waiting
            .min_by_key(|(time, _)| *time)
            .map_or(Ok(None), |(_, log)| log.advance(&mut self.unreadable))
    }

    pub fn finish(self) -> Unreadable {
        self.progress.finish_and_clear();
        self.unreadable
    }
}

fn reader(path: &Path, progress: &ProgressBar) -> io::Result<Box<dyn BufRead>> {
    let source: Box<dyn Read> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut reader = BufReader::with_capacity(64 << 10, progress.wrap_read(source));
    let is_gzip = reader.fill_buf()?.starts_with(b"\x1f\x8b");
    Ok(if is_gzip {
        Box::new(BufReader::new(MultiGzDecoder::new(reader)))
    } else {
        Box::new(reader)
    })
}

impl Log {
    /// Gives the request that was read ahead, and reads the next.
    fn advance(&mut self, unreadable: &mut Unreadable) -> Result<Option<Record>, String> {
        let next = self.read(unreadable).map_err(|error| {
            format!("cannot read {} past line {}: {error}", self.name, self.lines)
        })?;
        Ok(std::mem::replace(&mut self.ahead, next))
    }

    fn read(&mut self, unreadable: &mut Unreadable) -> io::Result<Option<Record>> {
        loop {
            self.buffer.clear();
            if self.reader.by_ref().take(MAX_LINE as u64).read_until(b'\n', &mut self.buffer)? == 0
            {
                return Ok(None);
            }
            self.lines += 1;
            let line = encoding_rs::UTF_8.decode(&self.buffer).0;
            let parsed = match line.trim() {
                _ if self.buffer.len() == MAX_LINE && !self.buffer.ends_with(b"\n") => {
                    self.reader.skip_until(b'\n')?;
                    Err("it is over 128 KiB")
                }
                "" => Ok(None),
                json if json.starts_with('{') => json_lines::parse(json, self.logs_agents),
                text => {
                    own_log::parse_text(text).unwrap_or_else(|| combined::parse(text).map(Some))
                }
            };
            match parsed {
                Ok(None) => {}
                Ok(record) => {
                    self.logs_agents = true;
                    return Ok(record);
                }
                Err(cause) => {
                    let count = unreadable.by_cause.entry(cause).or_default();
                    *count += 1;
                    if *count <= EXAMPLES_PER_CAUSE {
                        let (place, text) = (
                            format!("{}:{}", self.name, self.lines),
                            line.trim().chars().take(200).collect(),
                        );
                        unreadable.examples.push(Example { place, cause, text });
                    }
                }
            }
        }
    }
}
