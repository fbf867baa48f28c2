//! A report's findings as tables, for the terminal and the page alike.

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
    /// Each with whether it holds numbers.
    pub columns: Vec<(&'static str, bool)>,
    pub rows: Vec<Vec<String>>,
}

type Figure = (&'static str, fn(&Counts) -> String);

const REQUESTS: Figure = ("requests", |counts| count(counts.requests));
const BYTES: Figure = ("bytes", |counts| DecimalBytes(counts.bytes).to_string());
const SITE_TIME: Figure = ("site time", |counts| format!("{:.1} s", counts.site_us as f64 / 1e6));
const STOPPED: Figure = ("stopped", |counts| count(counts.stopped));
const VERIFIED: Figure = ("verified", |counts| count(counts.verified));
const IMPOSTOR: Figure = ("impostor", |counts| count(counts.impostor));

fn count(value: u64) -> String {
    HumanCount(value).to_string()
}

impl Report {
    /// What hurts people comes first.
    pub fn tables(&self) -> Vec<Table> {
        let is_timed = self.who.values().any(|counts| counts.site_us > 0);
        let costs = &[REQUESTS, BYTES, STOPPED, SITE_TIME][..3 + usize::from(is_timed)];
        let browsers = if self.is_replay {
            "Browsers that would be refused"
        } else {
            "Browsers that were refused or challenged"
        };
        let who = self.who.iter().map(|(who, &counts)| Row {
            labels: vec![("who", who.to_string())],
            counts,
            example: String::new(),
        });
        let unreadable = self.log.unreadable_examples.iter();
        let tables = [
            Some(groups(browsers, "None.", &self.browsers_refused, &[REQUESTS])),
            self.changes
                .as_ref()
                .map(|rows| groups("What the edit changes", "Nothing.", rows, &[REQUESTS])),
            Some(sieges(&self.sieges)),
            Some(signatures(&self.sieges)),
            Some(groups("Who uses the site", "", &who.collect::<Vec<_>>(), costs)),
            Some(groups(
                "Who crawls the site",
                "",
                &self.crawlers,
                &[costs, &[VERIFIED, IMPOSTOR]].concat(),
            )),
            Some(
                groups("The costliest programs and crawlers", "", &self.clients, costs)
                    .cut(SHOWN_COSTLIEST),
            ),
            Some(groups("The costliest kinds of URL", "", &self.urls, costs).cut(SHOWN_COSTLIEST)),
            Some(groups("Who breaks robots.txt or a limit", "", &self.violations, &[REQUESTS])),
            Some(groups(
                "Other refused clients without a name",
                "",
                &self.unnamed_refused,
                &[REQUESTS],
            )),
            Some(groups("Impostors", "", &self.impostors, &[REQUESTS])),
            (self.log.unreadable > 0).then(|| {
                let rows = unreadable
                    .map(|line| vec![line.place.clone(), line.cause.to_owned(), line.text.clone()]);
                table(
                    "Examples of unreadable lines",
                    "",
                    ["place", "cause", "text"].map(|name| (name, false)).into(),
                    rows,
                )
            }),
        ];
        let says_something = |table: &Table| !table.rows.is_empty() || table.remark.is_some();
        tables
            .into_iter()
            .flatten()
            .filter(says_something)
            .map(|table| table.cut(SHOWN_ROWS))
            .collect()
    }
}

impl Table {
    fn cut(mut self, shown: usize) -> Self {
        if self.rows.len() > shown {
            self.remark =
                Some(format!("And {} more; --json lists them all.", self.rows.len() - shown));
            self.rows.truncate(shown);
        }
        self
    }
}

/// Without rows, it is shown only if `empty` says something. A column without a value is left out.
fn table(
    title: &'static str,
    empty: &str,
    mut columns: Vec<(&'static str, bool)>,
    rows: impl Iterator<Item = Vec<String>>,
) -> Table {
    let mut rows: Vec<Vec<_>> =
        rows.map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    for column in (0..columns.len()).rev() {
        if rows.iter().all(|row| row[column].is_empty()) {
            columns.remove(column);
            rows.iter_mut().for_each(|row| _ = row.remove(column));
        }
    }
    Table {
        title,
        remark: (rows.is_empty() && !empty.is_empty()).then(|| empty.to_owned()),
        columns,
        rows,
    }
}

fn groups(title: &'static str, empty: &str, rows: &[Row], figures: &[Figure]) -> Table {
    let example = rows.iter().any(|row| !row.example.is_empty()).then_some(("example", false));
    let labels = rows.iter().take(1).flat_map(|row| &row.labels).map(|(name, _)| (*name, false));
    let columns = labels.chain(figures.iter().map(|(name, _)| (*name, true))).chain(example);
    let cells = |row: &Row| {
        let labels = row.labels.iter().map(|(_, label)| label.clone());
        let figures = figures.iter().map(|(_, figure)| figure(&row.counts));
        labels.chain(figures).chain(example.map(|_| row.example.clone())).collect()
    };
    table(title, empty, columns.collect(), rows.iter().map(cells))
}

fn sieges(sieges: &[SiegeFindings]) -> Table {
    let numbers = ["lasted", "requests", "stopped", "people's p95"].map(|name| (name, true));
    let texts = ["proven", "target", "largest network", "people's page loads (estimate)"]
        .map(|name| (name, false));
    let cells = |siege: &SiegeFindings| {
        let first = |rows: &[Row]| {
            let row = rows.iter().find(|row| !row.label(0).starts_with("(others"))?;
            let share = row.counts.requests as f64 / siege.requests as f64;
            (share >= TELLING_SHARE).then(|| format!("{} ({})", row.label(0), percent(share)))
        };
        vec![
            format!("{:.0}", siege.from),
            HumanDuration(siege.to.duration_since(siege.from).unsigned_abs()).to_string(),
            count(siege.requests),
            count(siege.stopped),
            siege.people_wait_p95_ms.map_or(String::new(), |wait| format!("{wait} ms")),
            match (siege.signature.proven, siege.signature.takes) {
                (true, _) => "yes".to_owned(),
                (_, Some(share)) => format!("no; takes {}", percent(share)),
                _ => "no".to_owned(),
            },
            first(&siege.urls).unwrap_or_default(),
            first(&siege.networks).unwrap_or_default(),
            siege.people.as_ref().map(fates).unwrap_or_default(),
        ]
    };
    let columns = [&[("from", false)], &numbers[..], &texts].concat();
    table("Swarms", "", columns, sieges.iter().rev().map(cells))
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
    fates.map(|(number, fate)| format!("{} {fate}", count(*number))).collect::<Vec<_>>().join(", ")
}

fn signatures(sieges: &[SiegeFindings]) -> Table {
    let rows = sieges.iter().rev().flat_map(|siege| {
        siege.signature.traits.iter().map(|one| {
            let usual = one.usual.map_or("not known".to_owned(), percent);
            vec![format!("{:.0}", siege.from), one.words.clone(), percent(one.share), usual]
        })
    });
    let columns =
        [("from", false), ("trait", false), ("share", true), ("usually (estimate)", true)];
    table("Each swarm's signature", "", columns.into(), rows)
}
