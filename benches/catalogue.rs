//! How the general rules do on clients whose catalogue entries are hidden. It needs two files of User-Agents.

use std::collections::BTreeMap;
use std::error::Error;
use std::net::SocketAddr;

use crawlgate::{Action, Class, Gate, Verdict};
use futures_util::FutureExt;
use tower::ServiceExt;

const USAGE: &str = "usage: cargo bench --bench catalogue -- BOTS.jsonl PEOPLE.jsonl
Each line is a JSON object with a User-Agent under \"ua\".";
const FOLDS: usize = 5;
const PAGES: usize = 45;

type Outcome<T> = Result<T, Box<dyn Error>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome<()> {
    // Cargo adds `--bench`.
    let files: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    let [bots, people] = files.as_slice() else {
        println!("{USAGE}");
        return Ok(());
    };
    let (bots, people) = (read(bots)?, read(people)?);
    let whole = gate(&[])?;
    let known = decide_all(&whole, &bots)?;
    let mut people_refused = vec![[false; 3]; people.len()];

    let mut rows = BTreeMap::<&str, Vec<[bool; 3]>>::new();
    for hidden in folds()? {
        let gate = gate(&hidden)?;
        for (agent, known) in bots.iter().zip(&known) {
            let is_hidden = hidden.iter().any(|name| Some(name.as_str()) == known.crawler());
            if let Some(row) = row(known).filter(|_| is_hidden) {
                let errand = if known.class().crawls() { Errand::Crawl } else { Errand::Poll };
                rows.entry(row).or_default().push(trials(&gate, agent, errand).await?);
            }
        }
        for (ever, agent) in people_refused.iter_mut().zip(&people) {
            let now = trials(&gate, agent, Errand::Browse).await?;
            *ever = std::array::from_fn(|trial| ever[trial] || now[trial]);
        }
    }
    rows.insert("people, in any fold", people_refused);

    println!("Refused by `Disallow: /` for `*`, with the client's own entry hidden:");
    println!("{:<34} {:>16} {:>16} {:>16}", "", "by name", "within 45", "after robots.txt");
    for (row, results) in rows {
        let cells = [0, 1, 2].map(|trial| {
            let count = results.iter().filter(|refused| refused[trial]).count();
            format!("{count:>8} {:>6.1}%", 100.0 * count as f64 / results.len() as f64)
        });
        println!("{row:<28} {:>5} {}", results.len(), cells.join(" "));
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Errand {
    /// Distinct pages, with a library's headers.
    Crawl,
    /// The front page and a feed in turn.
    Poll,
    /// Distinct pages, with a browser's headers.
    Browse,
}

/// Whether it is refused by its name alone, on its errand, and on its errand after reading robots.txt.
async fn trials(gate: &Gate, agent: &str, errand: Errand) -> Outcome<[bool; 3]> {
    let site = axum::Router::new().route("/feed", axum::routing::get("<rss/>"));
    let app = gate.wrap(site.fallback(axum::response::Html("<p>A page</p>")));
    let mut results = [refused(&decide(gate, agent)?); 3];
    for (result, reads_robots) in results[1..].iter_mut().zip([false, true]) {
        let peer =
            SocketAddr::from(([11, fastrand::u8(..), fastrand::u8(..), fastrand::u8(..)], 4000));
        let pages = (0..PAGES).map(|n| match errand {
            Errand::Poll => ["/", "/feed"][n % 2].to_owned(),
            _ => format!("/page-{n}"),
        });
        for target in reads_robots.then(|| "/robots.txt".to_owned()).into_iter().chain(pages) {
            let mut request = http::Request::get(target).header("user-agent", agent.as_bytes());
            if errand == Errand::Browse {
                request = request
                    .header("accept", "text/html")
                    .header("accept-language", "en")
                    .header("upgrade-insecure-requests", "1");
            }
            let request = request.extension(peer).body(axum::body::Body::empty())?;
            *result = *result || app.clone().oneshot(request).await?.status() != 200;
        }
    }
    Ok(results)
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
    let off = |name| format!("[[rule]]\nname = '{name}'\nenabled = false\n");
    let mut config =
        "shield.mode = 'off'\n".to_owned() + &["crawler-pace", "flood"].map(off).concat();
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
