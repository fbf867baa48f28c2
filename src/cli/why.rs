//! `crawlgate why`

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Args;

use super::{CommandResult, ConfigFile};
use crate::events::printable;
use crate::history::Decision;
use crate::{admin, clock};

const FIELDS: [&str; 14] = [
    "reference",
    "time",
    "action",
    "status",
    "reason",
    "client",
    "class",
    "crawler",
    "identity",
    "posing",
    "method",
    "host",
    "path",
    "ua",
];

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
    let (settings, sought) =
        (options.file.load_options().settings()?, admin::sought(&options.asked));
    let finding = super::read_history(&settings, |store| store.find(&sought, clock::now()))?
        .ok_or_else(|| {
            format!(
                "{:?} is neither a reference, which has 12 letters and digits, nor an address",
                options.asked
            )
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
    for field in FIELDS {
        let Some(value) =
            decision.entry.get(field).filter(|value| !value.is_null() && **value != false)
        else {
            continue;
        };
        writeln!(
            out,
            "{field:<10} {}",
            printable(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        )?;
    }
    if decision.entry.get("enforced").is_some_and(|enforced| *enforced == false) {
        writeln!(out, "{:<10} observe: not carried out", "mode")?;
    }
    writeln!(out)
}
