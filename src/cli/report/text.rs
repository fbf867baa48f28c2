//! The report as text for a terminal.

use std::io::{self, Write};

use indicatif::{DecimalBytes, HumanCount};

use super::findings::Report;
use super::tables::Table;

const WIDEST_CELL: usize = 90;

impl Report {
    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let Self { from, to, .. } = self;
        write!(out, "{} requests from {from:.0} to {to:.0}", HumanCount(self.requests))?;
        if self.is_replay {
            write!(out, "; unreadable lines: {}", HumanCount(self.log.unreadable))?;
        }
        if let Some((p50, p95)) = self.people_wait_p50_ms.zip(self.people_wait_p95_ms) {
            write!(out, "\nHalf of people's pages came within {p50} ms, and 95% within {p95} ms.")?;
        }
        writeln!(out)?;
        self.tables().iter().try_for_each(|table| table.write_text(out))?;
        let actions = self.actions.iter().map(|(name, sum)| format!("{name} {}", HumanCount(*sum)));
        writeln!(out, "\n{}\n  {}", self.outcome_title(), Vec::from_iter(actions).join(", "))?;
        let (of_requests, of_bytes) = self.percent_saved();
        write!(out, "  saved: {} requests ({of_requests:.1}%), ", HumanCount(self.saved_requests))?;
        writeln!(out, "{}{} ({of_bytes:.1}%)", self.about(), DecimalBytes(self.saved_bytes))?;
        if self.from_copies > 0 {
            writeln!(out, "  served from copies: {} requests", HumanCount(self.from_copies))?;
        }
        self.notes.iter().try_for_each(|note| writeln!(out, "  note: {note}"))?;
        self.pastes().try_for_each(|(title, text)| writeln!(out, "\n# {title}\n{text}"))
    }
}

impl Table {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "\n{}", self.title)?;
        let mut lines = vec![String::new(); self.rows.len() + 1];
        let first = self.rows.first().map_or(&[][..], |row| row);
        for (index, cell) in first.iter().enumerate() {
            let head = cell.column.to_uppercase();
            let texts = || [&head].into_iter().chain(self.rows.iter().map(|row| &row[index].text));
            let width = texts().map(|text| text.chars().count()).max().unwrap_or(0);
            // The last column pushes no other aside, and a User-Agent has its version near its end.
            let width = if index + 1 < first.len() { width.min(WIDEST_CELL) } else { width };
            for (line, text) in lines.iter_mut().zip(texts()) {
                *line += &match cell.is_number {
                    true => format!("  {text:>width$}"),
                    false => format!("  {text:<width$.width$}"),
                };
            }
        }
        lines.retain(|line| !line.is_empty());
        lines.iter().try_for_each(|line| writeln!(out, "{}", line.trim_end()))?;
        self.remark.iter().try_for_each(|remark| writeln!(out, "  {remark}"))
    }
}
