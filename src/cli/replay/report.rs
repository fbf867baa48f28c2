//! The findings of a replay, as data and as tables.

use std::collections::BTreeMap;

use indicatif::{DecimalBytes, HumanCount};
use serde::Serialize;

use super::advice::Advice;
use super::input::{Example, Unreadable};
use super::tally::{Crawler, Group, Rows, Tally, Timeline};
use crate::engine::agent::{Catalogue, Class, Identity};
use crate::engine::policy::Action;
use crate::events::entry::timestamp;
use crate::events::printable;

/// Tables are cut to this; the JSON has every row.
const SHOWN_ROWS: usize = 25;

#[derive(Serialize)]
pub struct Row<T> {
    #[serde(flatten, serialize_with = "as_map")]
    labels: Vec<(&'static str, String)>,
    #[serde(flatten)]
    pub counts: T,
}

fn as_map<S: serde::Serializer>(
    labels: &[(&'static str, String)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(labels.iter().cloned())
}

impl<T> Row<T> {
    pub fn label(&self, index: usize) -> &str {
        &self.labels[index].1
    }
}

#[derive(Serialize)]
pub struct Report {
    pub requests: u64,
    pub unreadable: u64,
    pub bytes: u64,
    pub from: jiff::Timestamp,
    pub to: jiff::Timestamp,
    pub actions: BTreeMap<Action, u64>,
    pub classes: BTreeMap<Class, u64>,
    identities: BTreeMap<Identity, u64>,
    pub saved_requests: u64,
    pub saved_bytes: u64,
    out_of_order: u64,
    uncertain: u64,
    pub notes: Vec<String>,
    pub browsers_refused: Vec<Row<Group>>,
    changes: Option<Vec<Row<Group>>>,
    crawlers: Vec<Row<Crawler>>,
    violations: Vec<Row<Group>>,
    impostors: Vec<Row<Group>>,
    unreadable_examples: Vec<Example>,
    pub suggestions: Advice,
    #[serde(skip)]
    pub timeline: Timeline,
}

pub struct Table {
    pub title: &'static str,
    /// What to say in place of rows, or below them.
    pub remark: Option<String>,
    /// Each with whether it holds numbers.
    pub columns: Vec<(&'static str, bool)>,
    pub rows: Vec<Vec<String>>,
}

fn sorted<const N: usize, T>(
    rows: impl IntoIterator<Item = Rows<N, T>>,
    names: [&'static str; N],
    size: fn(&T) -> u64,
) -> Vec<Row<T>> {
    let row = |(labels, counts): ([String; N], T)| Row {
        labels: names.into_iter().zip(labels).collect(),
        counts,
    };
    let mut rows: Vec<_> = rows.into_iter().flat_map(|rows| rows.0).map(row).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(size(&row.counts)));
    rows
}

impl Report {
    pub fn new(
        tally: Tally,
        unreadable: Unreadable,
        catalogue: &Catalogue,
        lacks_robots: bool,
        online: bool,
    ) -> Self {
        let crawlers = sorted(tally.crawlers, ["name", "class"], |crawler| crawler.requests);
        let notes = [
            lacks_robots.then(|| "No robots.txt was applied. Name one with --robots, or fetch it with --online.".to_owned()),
            (!online).then(|| "Names were checked only against range lists in local files; --online also fetches lists and asks DNS.".to_owned()),
            (tally.out_of_order > 0).then(|| format!("{} lines were out of order and judged at the latest time seen, which can overstate limits.", HumanCount(tally.out_of_order))),
            (tally.uncertain > 0).then(|| format!("For {} requests a rule depends on a header, cookie or host that the log does not record. Conditions on those skip the rule, and challenges assume no pass.", HumanCount(tally.uncertain))),
            unreadable.lacks_agents().then(|| format!("Some lines have no User-Agent field; {}.", Unreadable::USER_AGENT_HELP)),
        ];
        let requests = |group: &Group| group.requests;
        Self {
            requests: tally.requests,
            unreadable: unreadable.by_cause.values().sum(),
            bytes: tally.bytes,
            from: timestamp(tally.first.unwrap_or_default()),
            to: timestamp(tally.clock),
            actions: tally.actions,
            classes: tally.classes,
            identities: tally.identities,
            saved_requests: tally.saved.requests,
            saved_bytes: tally.saved.bytes,
            out_of_order: tally.out_of_order,
            uncertain: tally.uncertain,
            notes: notes.into_iter().flatten().collect(),
            browsers_refused: sorted([tally.browsers], ["action", "reason"], requests),
            changes: tally
                .changes
                .map(|changes| sorted([changes], ["client", "before", "after"], requests)),
            violations: sorted([tally.violations], ["client", "reason"], requests),
            impostors: sorted([tally.impostors], ["claimed", "address"], requests),
            unreadable_examples: unreadable.examples,
            suggestions: Advice::new(&crawlers, &tally.queries, tally.requests, catalogue),
            crawlers,
            timeline: tally.timeline,
        }
    }

    /// What would hurt people comes first.
    pub fn tables(&self) -> Vec<Table> {
        let count = |value: u64| HumanCount(value).to_string();
        let crawler = |row: &Row<Crawler>| {
            let Crawler { requests, bytes, verified, impostor, stopped, .. } = row.counts;
            vec![
                row.label(0).to_owned(),
                row.label(1).to_owned(),
                count(requests),
                DecimalBytes(bytes).to_string(),
                count(verified),
                count(impostor),
                count(stopped),
            ]
        };
        let numbers =
            ["requests", "bytes", "verified", "impostor", "stopped"].map(|name| (name, true));
        let example = |example: &Example| {
            vec![example.place.clone(), example.cause.to_owned(), example.text.clone()]
        };
        let tables = [
            Some(groups("Browsers that would be refused", "None.", &self.browsers_refused, true)),
            self.changes
                .as_ref()
                .map(|changes| groups("What the edit changes", "Nothing.", changes, true)),
            Some(table(
                "Who crawls the site",
                "Nobody by name.",
                [&[("name", false), ("class", false)], &numbers[..]].concat(),
                self.crawlers.iter().map(crawler),
            )),
            Some(groups("Who breaks robots.txt or a limit", "Nobody.", &self.violations, false)),
            Some(groups("Impostors", "None found.", &self.impostors, false)),
            (self.unreadable > 0).then(|| {
                table(
                    "Examples of unreadable lines",
                    "",
                    vec![("place", false), ("cause", false), ("text", false)],
                    self.unreadable_examples.iter().map(example),
                )
            }),
        ];
        tables.into_iter().flatten().collect()
    }

    pub fn percent_saved(&self) -> (f64, f64) {
        let percent = |part: u64, whole: u64| 100.0 * part as f64 / whole.max(1) as f64;
        (percent(self.saved_requests, self.requests), percent(self.saved_bytes, self.bytes))
    }

    pub fn pastes(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let Advice { blocklist, robots_txt } = &self.suggestions;
        [
            ("Worth adding to blocklist.toml", blocklist.trim()),
            ("Worth adding to robots.txt", robots_txt.trim()),
        ]
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
    }
}

fn table(
    title: &'static str,
    empty: &str,
    columns: Vec<(&'static str, bool)>,
    rows: impl ExactSizeIterator<Item = Vec<String>>,
) -> Table {
    let remark = match rows.len() {
        0 => Some(empty.to_owned()),
        count => (count > SHOWN_ROWS)
            .then(|| format!("And {} more; --json lists them all.", count - SHOWN_ROWS)),
    };
    let rows = rows.take(SHOWN_ROWS).map(|row| row.iter().map(|cell| printable(cell)).collect());
    Table { title, remark, columns, rows: rows.collect() }
}

fn groups(title: &'static str, empty: &str, rows: &[Row<Group>], with_example: bool) -> Table {
    let labels = rows.iter().take(1).flat_map(|row| &row.labels).map(|(name, _)| (*name, false));
    let columns = [("requests", true)]
        .into_iter()
        .chain(labels)
        .chain(with_example.then_some(("example", false)));
    let cells = |row: &Row<Group>| {
        let labels = row.labels.iter().map(|(_, label)| label.clone());
        [HumanCount(row.counts.requests).to_string()]
            .into_iter()
            .chain(labels)
            .chain(with_example.then(|| row.counts.example.clone()))
            .collect()
    };
    table(title, empty, columns.collect(), rows.iter().map(cells))
}
