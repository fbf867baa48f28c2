//! The report as one page, with no script and nothing to load.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use html_escape::encode_text as escape;
use indicatif::{DecimalBytes, HumanCount, HumanDuration};

use super::findings::Report;
use super::tables::{Cell, Table};
use crate::admin::STYLE;
use crate::engine::policy::Action;
use crate::respond::csp_hash;

pub fn render(report: &Report) -> String {
    let (of_requests, of_bytes) = report.percent_saved();
    let refused = report.browsers_refused.iter().map(|row| row.counts.requests).sum();
    let requests = match report.log.unreadable {
        0 => "requests".to_owned(),
        lines => format!("requests; {} unreadable", HumanCount(lines)),
    };
    let mut tiles = tile(HumanCount(report.requests), requests);
    tiles += &tile(HumanCount(refused), "browser requests refused");
    tiles +=
        &tile(HumanCount(report.saved_requests), format!("requests saved ({of_requests:.1}%)"));
    let saved = format!("saved ({}{of_bytes:.1}%)", report.about());
    tiles += &tile(DecimalBytes(report.saved_bytes), saved);
    if report.from_copies > 0 {
        tiles += &tile(HumanCount(report.from_copies), "served from copies");
    }
    let command = if report.is_replay { "replay" } else { "report" };
    let mut sections: Vec<_> = report.tables().iter().map(table).collect();
    if report.requests > 0 {
        sections.splice(1..1, [over_time(report), by_class(report)]);
    }
    sections.extend(report.notes.iter().map(|it| format!("<p class=notice>{}</p>", escape(it))));
    for (title, text) in report.pastes() {
        sections.push(section(&title, &format!("<pre>{}</pre>", escape(text))));
    }
    format!(
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n<meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src {}\">\n\
         <title>crawlgate {command}</title>\n<style>{STYLE}</style>\n\
         <header><h1>crawlgate {command}</h1><span class=soft>{:.0} to {:.0}</span></header>\n\
         <main class=report><div class=tiles>{tiles}</div>\n{}</main>\n</html>\n",
        csp_hash(STYLE),
        report.from,
        report.to,
        sections.join("\n"),
    )
}

fn tile(value: impl Display, label: impl Display) -> String {
    format!("<div class=tile><b>{value}</b><span>{label}</span></div>")
}

fn section(title: &str, content: &str) -> String {
    format!("<section><div class=bar><h2>{title}</h2></div>{content}</section>")
}

fn table(table: &Table) -> String {
    let line = |row: &[Cell], tag: &str, text: fn(&Cell) -> &str| {
        row.iter().fold("<tr>".to_owned(), |line, cell| {
            let class = if cell.is_number { "number" } else { "long" };
            line + &format!("<{tag} class={class}>{}</{tag}>", escape(text(cell)))
        })
    };
    let rows: String = table.rows.iter().map(|row| line(row, "td", |cell| &cell.text)).collect();
    let grid = table.rows.first().map(|first| {
        let head = line(first, "th", |cell| cell.column);
        format!("<div class=scroll tabindex=0><table><thead>{head}<tbody>{rows}</table></div>")
    });
    let remark = table.remark.as_ref().map(|remark| format!("<p class=soft>{remark}</p>"));
    section(table.title, &String::from_iter(grid.into_iter().chain(remark)))
}

fn legend<T: Display>(counts: &BTreeMap<T, u64>) -> String {
    let item =
        |(name, sum): (&T, &u64)| format!("<span class={name}>{name} {}</span>", HumanCount(*sum));
    format!("<div class=legend>{}</div>", String::from_iter(counts.iter().map(item)))
}

fn over_time(report: &Report) -> String {
    let (bars, width) = (&report.timeline.bars, report.timeline.bar_seconds);
    // The axis is the report's whole span, wherever in it the requests are.
    let [first, last] = [report.from, report.to].map(|time| time.as_second() as u64 / width);
    let peak = bars.values().map(|bar| bar.actions.iter().sum()).max().unwrap_or(1u64);
    let mut shapes = String::new();
    for (second, bar) in bars {
        let (x, mut top) = ((second / width).saturating_sub(first) * 10 + 1, peak);
        for (action, count) in Action::ALL.iter().zip(&bar.actions).filter(|(_, count)| **count > 0)
        {
            top -= count;
            shapes += &format!(
                "<rect class={action} x={x} y={top} width=8 height={count}><title>{action}: {count}</title></rect>"
            );
        }
    }
    let span = (last.saturating_sub(first) + 1) * 10;
    let each = HumanDuration(Duration::from_secs(width));
    let chart = format!(
        "<div class=axis>peak: {} requests in about {each}</div>\
         <svg class=chart viewBox=\"0 0 {span} {peak}\" preserveAspectRatio=none role=img aria-label=\"Requests over time\">{shapes}</svg>\
         <div class=axis><span>{:.0}</span><span>{:.0}</span></div>",
        HumanCount(peak),
        report.from,
        report.to,
    );
    section(report.outcome_title(), &(chart + &legend(&report.actions)))
}

fn by_class(report: &Report) -> String {
    let (mut shapes, mut left) = (String::new(), 0);
    for (class, count) in &report.classes {
        shapes += &format!(
            "<rect class={class} x={left} width={count} height=1><title>{class}: {count}</title></rect>"
        );
        left += count;
    }
    let chart = format!(
        "<svg class=\"chart strip\" viewBox=\"0 0 {left} 1\" preserveAspectRatio=none role=img aria-label=\"Requests by class\">{shapes}</svg>"
    );
    section("Who is asking", &(chart + &legend(&report.classes)))
}
