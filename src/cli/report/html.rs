//! The report as one page, with no script and nothing to load.

use html_escape::encode_text as escape;
use indicatif::{DecimalBytes, HumanCount, HumanDuration};

use super::findings::Report;
use super::tables::Table;
use crate::admin::STYLE;
use crate::engine::policy::Action;
use crate::respond::csp_hash;

pub fn render(report: &Report) -> String {
    let (of_requests, of_bytes) = report.percent_saved();
    let tiles = [
        (
            HumanCount(report.requests).to_string(),
            match report.log.unreadable {
                0 => "requests".to_owned(),
                lines => format!("requests; {} unreadable", HumanCount(lines)),
            },
        ),
        (
            HumanCount(report.browsers_refused.iter().map(|row| row.counts.requests).sum())
                .to_string(),
            "browser requests refused".to_owned(),
        ),
        (
            HumanCount(report.saved_requests).to_string(),
            format!("requests saved ({of_requests:.1}%)"),
        ),
        (
            DecimalBytes(report.saved_bytes).to_string(),
            format!("saved ({}{of_bytes:.1}%)", report.about()),
        ),
    ];
    let copies = (report.from_copies > 0)
        .then(|| (HumanCount(report.from_copies).to_string(), "served from copies".to_owned()));
    let tiles: String = (tiles.into_iter().chain(copies))
        .map(|(value, label)| format!("<div class=tile><b>{value}</b><span>{label}</span></div>"))
        .collect();
    let command = if report.is_replay { "replay" } else { "report" };
    let mut sections: Vec<_> = report.tables().iter().map(table).collect();
    if report.requests > 0 {
        sections.splice(1..1, [over_time(report), by_class(report)]);
    }
    sections
        .extend(report.notes.iter().map(|note| format!("<p class=notice>{}</p>", escape(note))));
    sections.extend(
        report
            .pastes()
            .map(|(title, text)| section(&title, &format!("<pre>{}</pre>", escape(text)))),
    );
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

fn section(title: &str, content: &str) -> String {
    format!("<section><div class=bar><h2>{title}</h2></div>{content}</section>")
}

fn table(table: &Table) -> String {
    let cell = |tag: &str, is_number: bool, text: &str| {
        format!(
            "<{tag} class={}>{}</{tag}>",
            if is_number { "number" } else { "long" },
            escape(text)
        )
    };
    let head: String =
        table.columns.iter().map(|(name, is_number)| cell("th", *is_number, name)).collect();
    let row = |row: &Vec<String>| {
        format!(
            "<tr>{}",
            row.iter()
                .zip(&table.columns)
                .map(|(text, column)| cell("td", column.1, text))
                .collect::<String>()
        )
    };
    let rows: String = table.rows.iter().map(row).collect();
    let grid = if rows.is_empty() {
        rows
    } else {
        format!("<div class=scroll tabindex=0><table><thead><tr>{head}<tbody>{rows}</table></div>")
    };
    section(
        table.title,
        &(grid
            + &table
                .remark
                .as_ref()
                .map(|remark| format!("<p class=soft>{remark}</p>"))
                .unwrap_or_default()),
    )
}

fn legend<T: std::fmt::Display>(counts: &std::collections::BTreeMap<T, u64>) -> String {
    let items: String = counts
        .iter()
        .map(|(name, count)| format!("<span class={name}>{name} {}</span>", HumanCount(*count)))
        .collect();
    format!("<div class=legend>{items}</div>")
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
    let (span, each) = (
        (last.saturating_sub(first) + 1) * 10,
        HumanDuration(std::time::Duration::from_secs(width)),
    );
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
