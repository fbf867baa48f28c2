//! A report's findings as tables, for the terminal and the page alike.

use std::collections::BTreeSet;

use indicatif::{DecimalBytes, HumanCount, HumanDuration};

use super::findings::{Report, Row, SiegeFindings, percent};
use crate::events::people::People;
use crate::events::printable;
use crate::history::Counts;

/// Tables are cut to this; the JSON has every row.
const SHOWN_ROWS: usize = 25;
const SHOWN_COSTLIEST: usize = 10;
/// A target or a network with less of a swarm says nothing of it.
const TELLING_SHARE: f64 = 0.1;

pub struct Table {
    pub title: &'static str,
    /// What to say in place of rows, or below them.
    pub remark: Option<String>,
    /// All have the same columns.
    pub rows: Vec<Vec<Cell>>,
}

pub struct Cell {
    pub column: &'static str,
    pub is_number: bool,
    pub text: String,
}

fn text(column: &'static str, text: impl ToString) -> Cell {
    Cell { column, is_number: false, text: printable(&text.to_string()) }
}

fn number(column: &'static str, number: impl ToString) -> Cell {
    Cell { is_number: true, ..text(column, number) }
}

impl Report {
    /// What hurts people comes first.
    pub fn tables(&self) -> Vec<Table> {
        let is_timed = self.who.values().any(|counts| counts.site_us > 0);
        let costs = |counts: &Counts| {
            let seconds = is_timed.then(|| format!("{:.1} s", counts.site_us as f64 / 1e6));
            vec![
                number("bytes", DecimalBytes(counts.bytes)),
                number("stopped", HumanCount(counts.stopped)),
                number("site time", seconds.unwrap_or_default()),
            ]
        };
        let claims = |counts: &Counts| -> Vec<Cell> {
            let claims = [("verified", counts.verified), ("impostor", counts.impostor)];
            costs(counts)
                .into_iter()
                .chain(claims.map(|it| number(it.0, HumanCount(it.1))))
                .collect()
        };
        let counted = |title, rows| groups(title, rows, |_| Vec::new());
        let browsers = match self.is_replay {
            true => "Browsers that would be refused",
            false => "Browsers that were refused or challenged",
        };
        let who = Vec::from_iter(self.who.iter().map(|(who, &counts)| Row {
            labels: vec![("who", who.to_string())],
            counts,
            example: String::new(),
        }));
        let unreadable = self.log.unreadable_examples.iter().map(|line| {
            vec![text("place", &line.place), text("cause", line.cause), text("text", &line.text)]
        });
        let mut tables = vec![counted(browsers, &self.browsers_refused).or("None.")];
        let changes = self.changes.as_deref().map(|rows| counted("What the edit changes", rows));
        tables.extend(changes.map(|table| table.or("Nothing.")));
        tables.extend([
            Table::new("Swarms", self.sieges.iter().rev().map(siege)),
            Table::new("Each swarm's signature", self.sieges.iter().rev().flat_map(signature)),
            groups("Who uses the site", &who, costs),
            groups("Who crawls the site", &self.crawlers, claims),
            groups("The costliest programs and crawlers", &self.clients, costs)
                .cut(SHOWN_COSTLIEST),
            groups("The costliest kinds of URL", &self.urls, costs).cut(SHOWN_COSTLIEST),
            counted("Who breaks robots.txt or a limit", &self.violations),
            counted("Other refused clients without a name", &self.unnamed_refused),
            counted("Impostors", &self.impostors),
            Table::new("Examples of unreadable lines", unreadable),
        ]);
        tables.retain(|table| !table.rows.is_empty() || table.remark.is_some());
        tables.into_iter().map(|table| table.cut(SHOWN_ROWS)).collect()
    }
}

impl Table {
    /// A column without a value is left out.
    fn new(title: &'static str, rows: impl Iterator<Item = Vec<Cell>>) -> Self {
        let mut rows: Vec<_> = rows.collect();
        let filled = rows.iter().flatten().filter(|cell| !cell.text.is_empty());
        let filled: BTreeSet<_> = filled.map(|cell| cell.column).collect();
        rows.iter_mut().for_each(|row| row.retain(|cell| filled.contains(cell.column)));
        Self { title, remark: None, rows }
    }

    /// What it says if it has no rows. Other empty tables are not shown.
    fn or(self, remark: &str) -> Self {
        Self { remark: self.rows.is_empty().then(|| remark.to_owned()), ..self }
    }

    fn cut(mut self, shown: usize) -> Self {
        if let more @ 1.. = self.rows.len().saturating_sub(shown) {
            self.remark = Some(format!("And {more} more; --json lists them all."));
            self.rows.truncate(shown);
        }
        self
    }
}

/// Each row's labels, requests, further figures and example.
fn groups(title: &'static str, rows: &[Row], figures: impl Fn(&Counts) -> Vec<Cell>) -> Table {
    let cells = |row: &Row| {
        let labels = row.labels.iter().map(|(name, label)| text(name, label));
        let counted = labels.chain([number("requests", HumanCount(row.counts.requests))]);
        counted.chain(figures(&row.counts)).chain([text("example", &row.example)]).collect()
    };
    Table::new(title, rows.iter().map(cells))
}

fn siege(siege: &SiegeFindings) -> Vec<Cell> {
    let first = |rows: &[Row]| {
        let row = rows.iter().find(|row| !row.label(0).starts_with("(others"))?;
        let share = row.counts.requests as f64 / siege.requests as f64;
        (share >= TELLING_SHARE).then(|| format!("{} ({})", row.label(0), percent(share)))
    };
    let takes = siege.signature.takes.map(|share| format!("no; takes {}", percent(share)));
    let wait = siege.people_wait_p95_ms.map(|wait| format!("{wait} ms"));
    vec![
        text("from", format!("{:.0}", siege.from)),
        number("lasted", HumanDuration(siege.to.duration_since(siege.from).unsigned_abs())),
        number("requests", HumanCount(siege.requests)),
        number("stopped", HumanCount(siege.stopped)),
        number("people's p95", wait.unwrap_or_default()),
        text(
            "proven",
            if siege.signature.proven { "yes" } else { takes.as_deref().unwrap_or("no") },
        ),
        text("target", first(&siege.urls).unwrap_or_default()),
        text("largest network", first(&siege.networks).unwrap_or_default()),
        text(
            "people's page loads (estimate)",
            siege.people.as_ref().map(fates).unwrap_or_default(),
        ),
    ]
}

fn fates(people: &People) -> String {
    let fates = [
        (people.served + people.waited, "served"),
        (people.challenged, "challenged"),
        (people.turned_away, "turned away"),
        (people.gone, "gone"),
        (people.failed, "failed"),
    ];
    let fates = fates.iter().filter(|fate| fate.0 > 0);
    Vec::from_iter(fates.map(|(count, fate)| format!("{} {fate}", HumanCount(*count)))).join(", ")
}

fn signature(siege: &SiegeFindings) -> impl Iterator<Item = Vec<Cell>> {
    siege.signature.traits.iter().map(|one| {
        vec![
            text("from", format!("{:.0}", siege.from)),
            text("trait", &one.words),
            number("share", percent(one.share)),
            number("usually (estimate)", one.usual.map_or("not known".to_owned(), percent)),
        ]
    })
}
