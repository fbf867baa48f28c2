//! `crawlgate why`

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Args;
use serde_json::Value;

use super::{CommandResult, ConfigFile};
use crate::events::printable;
use crate::history::Decision;
use crate::{admin, clock};

const FIELDS: &str =
    "reference time action status reason client class crawler identity posing method host path ua";

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    file: ConfigFile,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The reference on a refusal, or the visitor's address
    #[arg(value_name = "REFERENCE")]
    asked: String,
}

pub fn run(options: &Options, out: &mut impl Write) -> CommandResult {
    let (settings, asked) = (options.file.load_options().settings()?, &options.asked);
    let sought = admin::sought(asked);
    let finding = super::read_history(&settings, |store| store.find(&sought, clock::now()))?;
    let finding = finding.ok_or_else(|| {
        format!("{asked:?} is neither a reference, which has 12 letters and digits, nor an address")
    })?;
    if options.json {
        writeln!(out, "{}", printable(&serde_json::to_string(&finding)?))?;
    } else {
        finding.decisions.iter().try_for_each(|decision| describe(decision, out))?;
        finding.remark.iter().try_for_each(|remark| writeln!(out, "{remark}"))?;
        if let Some(remedy) = finding.decisions.first().and_then(|newest| newest.remedy.as_ref()) {
            writeln!(out, "# {}\n{}", remedy.advice, remedy.lines)?;
        }
    }
    Ok(if finding.decisions.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn describe(decision: &Decision, out: &mut impl Write) -> io::Result<()> {
    for field in FIELDS.split(' ') {
        match decision.entry.get(field) {
            None | Some(Value::Null | Value::Bool(false)) => {}
            Some(Value::String(text)) => writeln!(out, "{field:<10} {}", printable(text))?,
            Some(value) => writeln!(out, "{field:<10} {}", printable(&value.to_string()))?,
        }
    }
    if decision.entry.get("enforced").is_some_and(|enforced| *enforced == false) {
        writeln!(out, "{:<10} observe: not carried out", "mode")?;
    }
    writeln!(out)
}
