//! Pages of plausible nonsense. Nothing of the request appears in them: it only seeds the generator.

use std::fmt::Write;

use fastrand::Rng;

use crate::engine::limit::scope;

const SUBJECTS: &[&str] = &[
    "orchard",
    "harbour",
    "archive",
    "workshop",
    "library",
    "garden",
    "kiln",
    "observatory",
    "mill",
    "bridge",
    "market",
    "meadow",
    "foundry",
    "estuary",
    "bakery",
    "railway",
    "quarry",
    "vineyard",
    "lighthouse",
    "printworks",
    "nursery",
    "boatyard",
    "apiary",
    "reservoir",
];
const QUALITIES: &[&str] = &[
    "northern",
    "seasonal",
    "restored",
    "early",
    "shared",
    "coastal",
    "annual",
    "original",
    "smaller",
    "regional",
    "temporary",
    "upper",
    "traditional",
    "revised",
    "neighbouring",
    "former",
];
const THINGS: &[&str] = &[
    "survey",
    "schedule",
    "inventory",
    "method",
    "report",
    "ledger",
    "layout",
    "catalogue",
    "budget",
    "trial",
    "map",
    "review",
    "timetable",
    "collection",
    "plan",
    "record",
];
const VERBS: &[&str] = &[
    "follows",
    "replaces",
    "extends",
    "confirms",
    "describes",
    "simplifies",
    "precedes",
    "supports",
    "revisits",
    "outlines",
    "completes",
    "reflects",
];
const OPENINGS: &[&str] = &[
    "In practice,",
    "Since last spring,",
    "By most accounts,",
    "For now,",
    "As before,",
    "Over time,",
    "On balance,",
];
const ENDINGS: &[&str] = &[
    "where space allows",
    "with few changes",
    "after a short delay",
    "in most years",
    "at modest cost",
    "once the weather turns",
    "as the notes suggest",
];
const MAILBOXES: &[&str] =
    &["office", "enquiries", "editor", "bookings", "records", "visits", "press", "volunteers"];
/// Reserved by RFC 2606, so no real mailbox gets the spam.
const DOMAINS: &[&str] = &["example.com", "example.org", "example.net"];

struct Writer(Rng);

impl Writer {
    fn pick(&mut self, list: &[&'static str]) -> &'static str {
        list[self.0.usize(..list.len())]
    }

    fn topic(&mut self) -> String {
        [QUALITIES, SUBJECTS, THINGS].map(|list| self.pick(list)).join(" ")
    }

    fn sentence(&mut self, page: &mut String) {
        let opening = if self.0.bool() { [self.pick(OPENINGS), " the"] } else { ["The", ""] };
        page.extend(opening);
        for list in [QUALITIES, SUBJECTS, THINGS, VERBS, &["the"], QUALITIES, THINGS, ENDINGS] {
            page.extend([" ", self.pick(list)]);
        }
        page.push('.');
    }
}

/// The decoy page for a URL. Links differ only in their query, so that the rule that chose this page matches them too.
pub fn page(target: &str, with_links: bool) -> String {
    let mut writer = Writer(Rng::with_seed(scope(&[target])));
    let title = format!("The {}", writer.topic());
    let mut page = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"robots\" content=\"noindex\">\n\
         <title>{title}</title>\n<h1>{title}</h1>\n"
    );
    for _ in 0..writer.0.u8(3..7) {
        for place in 0..writer.0.u8(3..6) {
            page.push_str(if place == 0 { "<p>" } else { " " });
            writer.sentence(&mut page);
        }
        page.push_str("</p>\n");
    }
    if with_links {
        page.push_str("<h2>Further reading</h2>\n<ul>\n");
        for _ in 0..writer.0.u8(4..8) {
            let (topic, number) = (writer.topic(), writer.0.u32(100..100_000));
            let _ = writeln!(
                page,
                "<li><a href=\"?page={}-{number}\">The {topic}</a></li>",
                topic.replace(' ', "-")
            );
        }
        page.push_str("</ul>\n");
    }
    let (mailbox, place, domain) =
        (writer.pick(MAILBOXES), writer.pick(SUBJECTS), writer.pick(DOMAINS));
    page + &format!("<address>{mailbox}@{place}.{domain}</address>\n</html>\n")
}
