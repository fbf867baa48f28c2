//! Address lists as text: a range a line, a table with further columns, or a server's deny lines.

use std::collections::BTreeSet;

use ipnet::IpNet;

use super::deny_lines::{DenyLines, is_allow_word};
use super::lines::{self, Unreadable};
use crate::engine::net::{IpSet, parse_span};

/// A title and a header may come before the first entry.
const MAX_HEADING_LINES: usize = 5;
const ADDRESS_HEADINGS: [&str; 9] =
    ["ip", "ips", "ipaddress", "address", "addresses", "cidr", "network", "prefix", "range"];

pub fn parse(text: &str) -> Result<IpSet, Unreadable> {
    let (mut found, mut table) = (DenyLines::default(), Table::default());
    let (mut headings, mut has_entries) = (Vec::new(), false);
    for (number, line) in lines::entries(text) {
        let read = found.read(line).unwrap_or_else(|| {
            let (ranges, allows) = table.row(line)?;
            found.add(ranges, allows);
            Ok(())
        });
        match read {
            Ok(()) => has_entries = true,
            Err(fault)
                if !has_entries
                    && headings.len() < MAX_HEADING_LINES
                    && lines::unquoted(line).starts_with(char::is_alphabetic)
                    && is_words(line) =>
            {
                table.read_header(line);
                headings.push(Unreadable::new(number, line, fault));
            }
            // A table's row of units or totals, or the rest of a cell with a line break.
            Err(_) if table.has_header && is_words(line) => {}
            Err(fault) => return Err(Unreadable::new(number, line, fault)),
        }
    }
    // Words alone, such as a server's apology, are no empty list.
    if !has_entries && !table.has_header && !headings.is_empty() {
        return Err(headings.swap_remove(0));
    }
    if !found.allowed.is_empty() {
        // Or each repeat of a range would be split again.
        found.denied.sort_unstable();
        found.denied.dedup();
    }
    let (allowed, mut kept) = (found.allowed.into_iter().collect(), Vec::new());
    found.denied.into_iter().for_each(|range| keep_without(range, &allowed, &mut kept));
    Ok(kept.into_iter().collect())
}

/// Words, with nothing that could be a mistyped address.
fn is_words(line: &str) -> bool {
    let is_numeric = |word: &str| {
        word.contains("::")
            || word.matches(':').count() > 2
            || (word.matches('.').count() > 1 && word.contains(|c: char| c.is_ascii_digit()))
    };
    !line.starts_with(|c: char| c == '<' || c.is_ascii_digit())
        && !lines::cells(line).flat_map(str::split_whitespace).any(is_numeric)
}

/// Keeps a range, less the allowed ones within it.
fn keep_without(range: IpNet, allowed: &BTreeSet<IpNet>, kept: &mut Vec<IpNet>) {
    match allowed.range(range..).next().filter(|inner| range.contains(*inner)) {
        None => kept.push(range),
        Some(inner) if *inner == range => {}
        Some(_) => {
            let halves = range.subnets(range.prefix_len() + 1).into_iter().flatten();
            halves.for_each(|half| keep_without(half, allowed, kept));
        }
    }
}

/// What the lines so far have shown of the columns.
#[derive(Default)]
struct Table {
    has_header: bool,
    /// Whether two addresses side by side are a first and a last.
    has_spans: bool,
}

impl Table {
    fn read_header(&mut self, line: &str) {
        let line = line.to_lowercase();
        let has = |names: &[&str]| {
            line.split(|c: char| !c.is_alphabetic()).any(|word| names.contains(&word))
        };
        let words = line.split(|c: char| !c.is_alphanumeric());
        let words: Vec<_> =
            words.filter(|word| !word.is_empty() && !ADDRESS_HEADINGS.contains(word)).collect();
        self.has_spans |= words.windows(2).any(|pair| {
            matches!(
                pair,
                ["start" | "from" | "begin" | "startip" | "first", "end" | "to" | "endip" | "last"]
            )
        });
        self.has_header |= self.has_spans || has(&ADDRESS_HEADINGS);
    }

    /// A row's ranges, and whether it allows them.
    fn row(&mut self, line: &str) -> Result<(Vec<IpNet>, bool), String> {
        if let Ok(ranges) = parse_span(lines::excerpt(line))
            && line.len() < 60
        {
            return Ok((ranges, false));
        }
        let line = line.replace(" - ", "-").replace(" – ", "-");
        let cells: Vec<_> = lines::cells(&line).filter(|cell| !cell.is_empty()).collect();
        let first_word =
            |cell: &'_ str| cell.split_whitespace().next().map(str::to_owned).unwrap_or_default();
        // Only a header, a number or a date may put the address in a later column.
        let is_prelude = |cell: &str| {
            cell.matches('.').count() < 2
                && (self.has_header || cell.starts_with(|c: char| c.is_ascii_digit()))
        };
        let start = cells.iter().position(|cell| parse_span(&first_word(cell)).is_ok());
        let start = start.filter(|&start| cells[..start].iter().all(|cell| is_prelude(cell)));
        let words: Vec<_> = cells[start.unwrap_or(0)..]
            .iter()
            .flat_map(|cell| cell.split_whitespace().map(lines::unquoted))
            .collect();
        let spans: Vec<_> = words.iter().map_while(|word| parse_span(word).ok()).collect();
        let is_single = |word: &str| !word.contains(['/', '-']);
        let ranges = match (spans.len(), &words[..]) {
            (0, _) => parse_span(lines::excerpt(cells.first().unwrap_or(&"")))?,
            (1, [_, "-" | "–" | "to", last, ..]) if parse_span(last).is_ok() => {
                parse_span(&format!("{}-{last}", words[0]))?
            }
            (2, [first, second, ..]) if is_single(first) && is_single(second) => {
                self.pair(first, second)?
            }
            // A further column may hold the network around the address.
            _ if self.has_header => spans[0].clone(),
            _ => spans.concat(),
        };
        // In nginx's `geo`, 0 takes a range out.
        let allows = cells.iter().any(|cell| is_allow_word(cell))
            || matches!(words[..], [_, word] if is_allow_word(word) || (word == "0" && line.ends_with(';')));
        Ok((ranges, allows))
    }

    /// Two addresses side by side. Taking strangers for a first and a last would block all between.
    fn pair(&mut self, first: &str, second: &str) -> Result<Vec<IpNet>, String> {
        if second.starts_with("255.") {
            return parse_span(&format!("{first}/{second}"));
        }
        let is_whole = |ranges: &Vec<IpNet>| {
            ranges.len() == 1
                || ranges.iter().all(|range| range.max_prefix_len() - range.prefix_len() >= 8)
        };
        let span = parse_span(&format!("{first}-{second}")).ok();
        let span = span.filter(|ranges| self.has_spans || is_whole(ranges)).ok_or_else(|| {
            format!("`{first}` and `{second}` may be two addresses or a range\ngive each a line, or join a first and a last with -")
        })?;
        self.has_spans = true;
        Ok(span)
    }
}
