//! The manual, checked against the code.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// What a page has under a second-level heading.
fn section(page: &str, heading: &str) -> String {
    let page = read(page);
    let rest = page.split_once(&format!("\n## {heading}\n")).expect(heading).1;
    rest.split("\n## ").next().unwrap().to_owned()
}

/// The cells of each table row that starts with code.
fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    let rows = text.lines().filter(|line| line.starts_with("| `"));
    rows.map(|row| row.split('|').skip(1).map(str::trim).collect())
}

fn code_spans(cell: &str) -> impl Iterator<Item = &str> {
    cell.split('`').skip(1).step_by(2)
}

/// Each documented key with its table, and its default where the manual gives that as a value.
fn documented_keys() -> Vec<(String, Option<String>)> {
    let mut keys = Vec::new();
    for part in section("docs/configuration.md", "Keys").split("\n### ") {
        // Keys are written bare only under a heading of one table.
        let tables: Vec<_> = code_spans(part.lines().next().unwrap_or_default()).collect();
        let prefix = match tables[..] {
            [table] => format!("{}.", table.trim_matches(['[', ']'])),
            _ => String::new(),
        };
        for row in rows(part) {
            let is_value = part.contains("| default |") && row[1].starts_with('`');
            let default = is_value.then(|| row[1].trim_matches('`').to_owned());
            for key in code_spans(row[0]) {
                keys.push((format!("{prefix}{key}").replace(".NAME", ""), default.clone()));
            }
        }
    }
    keys
}

/// The keys that the gate offers in place of `no_such_key`, if that stands in a table of keys.
fn keys_offered(config: &str) -> Option<Vec<String>> {
    let error = crawlgate::Gate::builder().toml(config).build().unwrap_err().to_string();
    let help = error.split_once("unknown key `no_such_key`")?.1;
    Some(help.split_once("choose from: ").expect(help).1.split(", ").map(Into::into).collect())
}

#[test]
fn the_documented_keys_are_those_of_the_schema() {
    let mut schema = BTreeSet::new();
    for name in keys_offered("no_such_key = 1").unwrap() {
        let headers = [format!("[{name}]"), format!("[[{name}]]"), format!("[{name}.any]")];
        match headers.iter().find_map(|table| keys_offered(&format!("{table}\nno_such_key = 1"))) {
            Some(keys) => schema.extend(keys.iter().map(|key| format!("{name}.{key}"))),
            None => schema.extend([name]),
        }
    }
    let documented: BTreeSet<_> = documented_keys().into_iter().map(|(key, _)| key).collect();
    assert!(schema.contains("limits.connections") && schema.contains("rule.limit"), "{schema:?}");
    let differing: Vec<_> = schema.symmetric_difference(&documented).collect();
    assert!(differing.is_empty(), "only in the schema, or only in the manual: {differing:?}");
}

/// Every documented default, but for those of a single rule, as lines of TOML.
fn documented_defaults() -> String {
    let keys = documented_keys().into_iter().filter(|(key, _)| !key.starts_with("rule."));
    let lines: String =
        keys.filter_map(|(key, value)| Some(format!("{key} = {}\n", value?))).collect();
    assert_has(&lines, &["limits.connections = ", "challenge.difficulty = "]);
    lines
}

/// A reload names each setting of the process that differs from the one in force.
#[tokio::test]
async fn the_documented_defaults_start_the_same_process() {
    let (upstream, folder) = (serve(site(PRIVATE)).await, Folder::with(&[]));
    let needed = format!(
        "upstream = 'http://{upstream}'\ntrap.path = '/trap/'\nstate.redis = 'unix://{}'\n",
        folder.path("absent.sock").display()
    );
    folder.write("crawlgate.toml", format!("{needed}{}", documented_defaults()));
    let gate = Sidecar::serve(folder);
    gate.folder.write("crawlgate.toml", format!("{needed}threads = 1"));
    gate.logs("waits for a restart").await;
    let log = gate.log();
    let changed = log.lines().find(|line| line.contains("waits for a restart")).unwrap();
    assert_eq!(code_spans(changed).collect::<Vec<_>>(), ["threads"]);
}

#[tokio::test]
async fn the_documented_defaults_give_the_same_answers() {
    let needed = "trap.path = '/trap/'\nblock.classes = ['ai']\nrule = [\
        { name = 'work', paths = ['/work'], action = 'challenge', strength = 'work' },\
        { name = 'cookie', paths = ['/cookie'], action = 'challenge' }]\n";
    let mut answers = Vec::new();
    for defaults in [String::new(), documented_defaults()] {
        let gate = crawlgate::Gate::builder().toml(format!("{needed}{defaults}")).offline();
        let app = gate.build().unwrap().wrap(site("User-agent: *\nCrawl-delay: 3600\n"));
        let robots = get(CURL, "/robots.txt").to(&app).await.text;
        let mut paced = Vec::new();
        for _ in 0..10 {
            paced.push(get("AcmeBot/1.0", "/").to(&app).await.status);
        }
        let work = page_load("/work").to(&app).await.attribute("data-bits").unwrap();
        let pass = page_load("/cookie").to(&app).await.answer().to(&app).await;
        let lifetime = pass.header("set-cookie").split_once("Max-Age=").unwrap().1;
        let seconds: f64 = lifetime.split(';').next().unwrap().parse().unwrap();
        answers.push((robots, paced, work, (seconds / 600.0).round()));
    }
    assert_eq!(answers[0], answers[1]);
}

#[test]
fn the_documented_built_in_rules_are_the_real_ones() {
    let rules: String = rows(&section("docs/rules.md", "Built-in rules"))
        .map(|row| row[..2].iter().map(|cell| cell.trim_matches('`')).collect::<Vec<_>>())
        .map(|row| format!("{{ name = '{}', {} }},", row[0], row[1]))
        .collect();
    let parse = |text: &str| toml::from_str::<serde_json::Value>(text).unwrap();
    assert_eq!(parse(&format!("rule = [{rules}]")), parse(&read("config/rules.toml")));
}

#[test]
fn the_documented_commands_are_the_real_ones() {
    let first_word = |text: &str| text.split_whitespace().next().unwrap().to_owned();
    let help = Folder::with(&[]).crawlgate(&["--help"]).out;
    let listed = help.split_once("Commands:\n").unwrap().1.split("\n\n").next().unwrap();
    let real: BTreeSet<_> = listed.lines().map(first_word).filter(|name| name != "help").collect();
    let table = section("docs/observing.md", "Commands");
    assert_eq!(real, rows(&table).map(|row| first_word(row[0].trim_matches('`'))).collect());
}

/// A page without its code blocks.
fn prose(page: &Path) -> String {
    read(page).split("```").step_by(2).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_resolves_and_the_readme_lists_every_page() {
    let pages_in = |pattern| -> Vec<PathBuf> {
        let pattern = format!("{}/{pattern}", glob::Pattern::escape(ROOT));
        glob::glob(&pattern).unwrap().map(Result::unwrap).collect()
    };
    let (docs, readme) = (pages_in("docs/*.md"), read("README.md"));
    assert!(!docs.is_empty());
    for page in &docs {
        assert_has(&readme, &[&format!("](docs/{})", page.file_name().unwrap().display())]);
    }
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap();
    let mut broken = Vec::new();
    for page in docs.into_iter().chain(pages_in("*.md")) {
        for found in link.captures_iter(&prose(&page)) {
            let target = match &found[1] {
                "" => page.clone(),
                file => page.with_file_name(file),
            };
            let is_there =
                |anchor: regex::Match| anchors(&target).contains(&anchor.as_str().into());
            if !target.exists() || !found.get(2).is_none_or(is_there) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
