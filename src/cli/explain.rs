//! `crawlgate explain`

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::net::IpAddr;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use http::StatusCode;
use serde_json::{Value, json};

use super::{CommandResult, PolicyFiles};
use crate::config::{Config, LoadOptions};
use crate::engine::time::Moment;
use crate::events::printable;
use crate::gate::Gate;
use crate::gate::explain::ExplainRequest;

/// Longer than the gate waits for a list.
const LIVE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    policy: PolicyFiles,
    /// Contact only servers that the configuration names
    #[arg(long)]
    offline: bool,
    /// Ask the running gate, which knows the client's pace, conduct and bans
    #[arg(long, conflicts_with_all = ["at", "offline", "robots", "app"])]
    live: bool,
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
        if options.live {
            return ask_live(&gate.config(), question);
        }
        let own = runtime.block_on(gate.explain(question, origin.as_ref(), at, !options.batch));
        serde_json::to_string(&own?).map_err(|error| error.to_string())
    };
    if options.batch {
        return batch(ask, out);
    }
    let answer = ask(&options.question()?)?;
    if options.json {
        writeln!(out, "{answer}")?;
    } else {
        narrate(&serde_json::from_str(&answer)?, options.live, out)?;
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
        let (ua, method) = (self.ua.clone(), self.method.clone());
        Ok(ExplainRequest { url, ua, ip: self.ip, method, headers: Some(headers) })
    }
}

/// A bad line gets an `error` line, so that answers stay in step with questions.
fn batch(
    ask: impl Fn(&ExplainRequest) -> Result<String, String>,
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
            Ok(answer) => writeln!(out, "{answer}")?,
            Err(error) => {
                code = ExitCode::FAILURE;
                writeln!(out, "{}", json!({ "error": error, "line": number }))?;
            }
        }
    }
    Ok(code)
}

/// Asks the running gate, on its admin listener, and gives its JSON.
fn ask_live(config: &Config, question: &ExplainRequest) -> Result<String, String> {
    let address = config.settings.admin.as_ref().ok_or("--live needs an [admin] listen")?;
    let token = config.access.token.as_ref().map(|it| format!("Authorization: Bearer {it}\r\n"));
    let (token, body) = (token.unwrap_or_default(), json!(question).to_string());
    let head = format!("Host: localhost\r\n{token}Content-Length: {}\r\n", body.len());
    let request = format!("POST /api/explain HTTP/1.0\r\n{head}\r\n{body}");
    let reply = super::health::ask(address, Some(&request), LIVE_TIMEOUT)?;
    let body = reply.split_once("\r\n\r\n").unwrap_or_default().1;
    let answer = serde_json::from_str::<Value>(body).map(|answer| answer.to_string());
    answer.map_err(|_| format!("the gate answers: {}", printable(body.trim())))
}

fn narrate(answer: &Value, is_live: bool, out: &mut impl Write) -> io::Result<()> {
    let text = |value: &Value| printable(value.as_str().unwrap_or_default());
    let mut row = |label: &str, text: &str| writeln!(out, "{label:<14} {text}");
    for step in answer["steps"].as_array().into_iter().flatten() {
        row(&text(&step["step"]), &text(&step["result"]))?;
    }
    if !is_live {
        let help = "--live asks the running gate, which knows pace, conduct and bans";
        row("past", &format!("taken as none; {help}"))?;
    }
    let status = answer["status"].as_u64().and_then(|code| StatusCode::from_u16(code as u16).ok());
    let status = status.map_or("the site answers".to_owned(), |status| status.to_string());
    let observed = if answer["enforced"] == true { "" } else { " (observe mode: not carried out)" };
    row("decision", &format!("{}: {status}{observed}", text(&answer["action"])))?;
    row("reason", &text(&answer["reason"]))
}
