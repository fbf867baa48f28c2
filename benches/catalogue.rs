//! How the general rules do on clients whose catalogue entries are hidden.

use std::collections::BTreeMap;
use std::error::Error;
use std::net::SocketAddr;

use crawlgate::{Action, Class, Gate, Verdict};
use futures_util::FutureExt;

const USAGE: &str = "usage: cargo bench --bench catalogue -- BOTS.jsonl PEOPLE.jsonl
Each line is a JSON object with a User-Agent under \"ua\".";
const FOLDS: usize = 5;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    // Cargo adds `--bench`.
    let files: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    let [bots, people] = files.as_slice() else {
        println!("{USAGE}");
        return Ok(());
    };
    let (bots, people) = (read(bots)?, read(people)?);
    let whole = gate(&[])?;
    let known = decide_all(&whole, &bots)?;
    let mut people_refused: Vec<_> = decide_all(&whole, &people)?.iter().map(refused).collect();

    let mut rows = BTreeMap::<&str, Vec<bool>>::new();
    for hidden in folds()? {
        let gate = gate(&hidden)?;
        for (agent, known) in bots.iter().zip(&known) {
            let is_hidden = hidden.iter().any(|name| Some(name.as_str()) == known.crawler());
            if let Some(row) = row(known).filter(|_| is_hidden) {
                rows.entry(row).or_default().push(refused(&decide(&gate, agent)?));
            }
        }
        for (ever, verdict) in people_refused.iter_mut().zip(decide_all(&gate, &people)?) {
            *ever |= refused(&verdict);
        }
    }
    rows.insert("people, in any fold", people_refused);

    println!("Refused by `Disallow: /` for `*`, with the client's own entry hidden:");
    for (row, results) in rows {
        let (count, all) = (results.iter().filter(|&&refused| refused).count(), results.len());
        let share = 100.0 * count as f64 / all.max(1) as f64;
        println!("{row:<28} {count:>5} of {all:<6} {share:>5.1}%");
    }
    Ok(())
}

/// The whole catalogue gives the labels. Crawlers that `*` never binds are left out.
fn row(known: &Verdict) -> Option<&'static str> {
    match known.class() {
        Class::Feed | Class::Monitor => Some("feed readers and monitors"),
        Class::Preview | Class::Tool | Class::Browser => Some("link previews and tools"),
        _ => refused(known).then_some("crawlers"),
    }
}

/// An operator's entries share a fold, or `Googlebot` would stand in for `Googlebot-Image`.
fn folds() -> Outcome<Vec<Vec<String>>> {
    let file: toml::Table = include_str!("../config/crawlers.toml").parse()?;
    let entries = file.get("crawlers").and_then(toml::Value::as_table).ok_or("no [crawlers]")?;
    let mut families = BTreeMap::<&str, Vec<String>>::new();
    for (name, entry) in entries {
        let operator = entry.get("operator").and_then(toml::Value::as_str);
        families.entry(operator.unwrap_or(name)).or_default().push(name.clone());
    }
    let mut folds = vec![Vec::new(); FOLDS];
    for (n, family) in families.into_values().enumerate() {
        folds[n % FOLDS].extend(family);
    }
    Ok(folds)
}

fn gate(hidden: &[String]) -> Outcome<Gate> {
    // Only robots.txt may refuse.
    let mut config = "[[rule]]\nname = 'crawler-pace'\nenabled = false\n".to_owned();
    config += "[[rule]]\nname = 'flood'\nenabled = false\n";
    config.extend(hidden.iter().map(|name| format!("[crawlers.{name:?}]\nagents = []\n")));
    Ok(Gate::builder().offline().toml(config).robots_txt("User-agent: *\nDisallow: /\n").build()?)
}

fn decide(gate: &Gate, agent: &str) -> Outcome<Verdict> {
    let request = http::Request::get("/").header("host", "site.example");
    let peer = SocketAddr::from(([127, 0, 0, 1], 4000));
    let (parts, ()) =
        request.header("user-agent", agent.as_bytes()).extension(peer).body(())?.into_parts();
    Ok(gate.decide(&parts).now_or_never().ok_or("an offline decision waited")?)
}

fn decide_all(gate: &Gate, agents: &[String]) -> Outcome<Vec<Verdict>> {
    agents.iter().map(|agent| decide(gate, agent)).collect()
}

fn refused(verdict: &Verdict) -> bool {
    verdict.action() != Action::Allow
}

fn read(path: &str) -> Outcome<Vec<String>> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?;
    let agent = |(n, line): (usize, &str)| {
        let row = serde_json::from_str::<serde_json::Value>(line).unwrap_or_default();
        let agent = row["ua"].as_str().ok_or_else(|| format!("{path}:{}: no \"ua\"", n + 1))?;
        // No header can carry a control character.
        Ok(agent.replace(char::is_control, " "))
    };
    text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()).map(agent).collect()
}
