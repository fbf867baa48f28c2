//! The report as text for a terminal.

use std::io::{self, Write};

use indicatif::{DecimalBytes, HumanCount};

use super::findings::Report;
use super::tables::Table;

const WIDEST_CELL: usize = 90;

impl Report {
    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        write!(
            out,
            "{} requests from {:.0} to {:.0}",
            HumanCount(self.requests),
            self.from,
            self.to
        )?;
        if self.is_replay {
            write!(out, "; unreadable lines: {}", HumanCount(self.log.unreadable))?;
        }
        if let Some((p50, p95)) = self.people_wait_p50_ms.zip(self.people_wait_p95_ms) {
            write!(out, "\nHalf of people's pages came within {p50} ms, and 95% within {p95} ms.")?;
        }
        writeln!(out)?;
        self.tables().iter().try_for_each(|table| table.write_text(out))?;
        let actions: Vec<_> = self
            .actions
            .iter()
            .map(|(action, count)| format!("{action} {}", HumanCount(*count)))
            .collect();
        let (of_requests, of_bytes) = self.percent_saved();
        writeln!(out, "\n{}\n  {}", self.outcome_title(), actions.join(", "))?;
        writeln!(
            out,
            "  saved: {} requests ({of_requests:.1}%), {}{} ({of_bytes:.1}%)",
            HumanCount(self.saved_requests),
            self.about(),
            DecimalBytes(self.saved_bytes)
        )?;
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
        let head: Vec<_> = self.columns.iter().map(|(name, _)| name.to_uppercase()).collect();
        let lines = || self.rows.iter().take(1).map(|_| &head).chain(&self.rows);
        for row in lines() {
            let cell = |(column, text): (usize, &String)| {
                let width = lines().map(|row| row[column].chars().count()).max().unwrap_or(0);
                // The last column pushes no other aside, and a User-Agent has its version near its end.
                let width = if column + 1 < row.len() { width.min(WIDEST_CELL) } else { width };
                if self.columns[column].1 {
                    format!("  {text:>width$}")
                } else {
                    format!("  {text:<width$.width$}")
                }
            };
            writeln!(out, "{}", row.iter().enumerate().map(cell).collect::<String>().trim_end())?;
        }
        self.remark.iter().try_for_each(|remark| writeln!(out, "  {remark}"))
    }
}
