//! `crawlgate crawlers`

use std::io::Write;
use std::process::ExitCode;

use clap::Args;

use super::{CommandResult, ConfigFile};
use crate::engine::agent::Entry;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    file: ConfigFile,
    /// A class, or part of a name, operator or token
    word: Option<String>,
}

pub fn run(options: &Options, out: &mut impl Write) -> CommandResult {
    let catalogue = options.file.load_options().load().0?.policy.catalogue;
    let word = options.word.as_deref().unwrap_or_default().to_lowercase();
    let mentions = |entry: &&Entry| match word.parse() {
        Ok(class) => entry.class == class,
        Err(_) => {
            let texts =
                entry.operator.iter().chain(&entry.tokens).chain(&entry.agents).map(String::as_str);
            texts.chain([entry.name.as_str()]).any(|text| text.to_lowercase().contains(&word))
        }
    };
    let mut entries: Vec<_> = catalogue.entries().iter().filter(mentions).collect();
    if entries.is_empty() {
        return Err(format!("nothing in the catalogue mentions {word:?}").into());
    }
    entries.sort_by_key(|entry| entry.name.to_lowercase());
    let mut row = |[name, class, operator, proof, tokens]: [&str; 5]| {
        writeln!(out, "{name:<32} {class:<10} {operator:<24} {proof:<12} {tokens}")
    };
    row(["NAME", "CLASS", "OPERATOR", "PROOF", "ROBOTS.TXT TOKENS"])?;
    for entry in entries {
        let methods = &entry.methods;
        let offered = [methods.ranges.len(), methods.dns.len(), methods.keys.len()];
        let proof = ["ranges", "dns", "signature"].into_iter().zip(offered).filter(|it| it.1 > 0);
        let proof: Vec<_> = proof.map(|(name, _)| name).collect();
        let proof = if proof.is_empty() { "-".to_owned() } else { proof.join(",") };
        let operator = entry.operator.as_deref().unwrap_or("-");
        row([&entry.name, entry.class.as_str(), operator, &proof, &entry.tokens.join(", ")])?;
    }
    Ok(ExitCode::SUCCESS)
}
