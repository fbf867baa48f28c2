//! `crawlgate explain`

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::net::IpAddr;
use std::process::ExitCode;

use clap::Args;

use super::{CommandResult, PolicyFiles};
use crate::config::LoadOptions;
use crate::engine::time::Moment;
use crate::events::printable;
use crate::gate::Gate;
use crate::gate::explain::{ExplainRequest, Explanation};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    policy: PolicyFiles,
    /// Contact only servers that the configuration names
    #[arg(long)]
    offline: bool,
    /// The User-Agent
    #[arg(long, required_unless_present = "batch")]
    ua: Option<String>,
    /// The address of the TCP peer [default: 127.0.0.1]
    #[arg(long)]
    ip: Option<IpAddr>,
    /// The method [default: GET]
    #[arg(short = 'X', long)]
    method: Option<String>,
    /// A further header
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// Judge as of this time, such as 2026-01-31T18:00:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<jiff::Timestamp>,
    /// Answer in JSON
    #[arg(long)]
    json: bool,
    /// Read JSON lines with url, ua, ip, method and headers, and answer each with a line
    #[arg(long, conflicts_with_all = ["ua", "ip", "method", "headers", "url"])]
    batch: bool,
    /// A URL or a path
    #[arg(required_unless_present = "batch")]
    url: Option<String>,
}

pub fn run(options: &Options, out: &mut impl Write) -> CommandResult {
    let gate =
        Gate::load(LoadOptions { offline: options.offline, ..options.policy.load_options() })?;
    let origin = super::upstream_origin(&gate.config());
    let runtime = super::runtime()?;
    let at = options.at.map(|at| Moment::from_seconds(at.as_second().max(0) as u64));
    let ask = |question: &ExplainRequest| {
        runtime.block_on(gate.explain(question, origin.as_ref(), at, !options.batch))
    };
    if options.batch {
        return batch(ask, out);
    }
    let answer = ask(&options.question()?)?;
    if options.json {
        writeln!(out, "{}", serde_json::to_string(&answer)?)?;
    } else {
        narrate(&answer, out)?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Options {
    fn question(&self) -> Result<ExplainRequest, String> {
        let mut headers = BTreeMap::<String, String>::new();
        for header in &self.headers {
            let (name, value) = header
                .split_once(':')
                .ok_or_else(|| format!("write the header {header:?} as 'Name: value'"))?;
            let separator = if name.eq_ignore_ascii_case("cookie") { ';' } else { ',' };
            let line = headers.entry(name.to_ascii_lowercase());
            line.and_modify(|line| *line = format!("{line}{separator}{value}"))
                .or_insert_with(|| value.to_owned());
        }
        let url = self.url.clone().unwrap_or_default();
        Ok(ExplainRequest {
            url,
            ua: self.ua.clone(),
            ip: self.ip,
            method: self.method.clone(),
            headers: Some(headers),
        })
    }
}

/// A bad line gets an `error` line, so that answers stay in step with questions.
fn batch(
    ask: impl Fn(&ExplainRequest) -> Result<Explanation, String>,
    out: &mut impl Write,
) -> CommandResult {
    let mut code = ExitCode::SUCCESS;
    for (number, line) in (1..).zip(io::stdin().lock().split(b'\n')) {
        let line = line?;
        let line = encoding_rs::UTF_8.decode(&line).0;
        if line.trim().is_empty() {
            continue;
        }
        let question = serde_json::from_str(&line).map_err(|error| error.to_string());
        match question.and_then(|question| ask(&question)) {
            Ok(answer) => writeln!(out, "{}", serde_json::to_string(&answer)?)?,
            Err(error) => {
                code = ExitCode::FAILURE;
                writeln!(out, "{}", serde_json::json!({ "error": error, "line": number }))?;
            }
        }
    }
    Ok(code)
}

fn narrate(answer: &Explanation, out: &mut impl Write) -> io::Result<()> {
    let verdict = &answer.verdict;
    let mut row =
        |label: &str, text: &str| writeln!(out, "{:<14} {}", printable(label), printable(text));
    for step in answer.steps.iter().flatten() {
        row(&step.step, &step.result)?;
    }
    let status =
        verdict.status().map_or("the site answers".to_owned(), |status| status.to_string());
    let observed = if verdict.enforced() { "" } else { " (observe mode: not carried out)" };
    row("decision", &format!("{}: {status}{observed}", verdict.action()))?;
    row("reason", &verdict.reason().to_string())
}
