//! Inputs of any size.

use std::net::Ipv4Addr;

use crate::support::{CHROME, CURL, GOOGLEBOT, GPTBOT};

pub fn each(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

/// A public address, in a network of its own and in no order.
pub fn address(n: usize) -> String {
    Ipv4Addr::from(0x2000_0000 + (((n * 7919) % (1 << 21)) << 9) as u32).to_string()
}

/// An invented crawler's name.
pub fn name(n: usize) -> String {
    let syllables = ["Ka", "lo", "mi", "Ne", "ru", "sa", "Ti", "vo", "we", "zu"];
    each(5, |place| syllables[n / 10_usize.pow(place as u32) % 10].to_owned()) + "Bot"
}

/// A mix of browsers, crawlers, tools and invented names.
pub fn agent(n: usize) -> String {
    let known = [CHROME, CHROME, CHROME, GPTBOT, GOOGLEBOT, CURL];
    known.get(n % 7).map_or_else(|| format!("{}/1.0", name(n)), |&agent| agent.to_owned())
}

pub fn target(n: usize) -> String {
    format!("/section{}/page-{n}?from=list", n % 400)
}

pub fn rules(count: usize) -> String {
    each(count, |n| {
        let effect = ["action = 'block'", "limit = '10/s'", "action = 'challenge'"][n % 3];
        let agent = if n % 2 == 0 { format!("agents = ['{}']\n", name(n)) } else { String::new() };
        format!(
            "[[rule]]\nname = 'rule-{n}'\npaths = ['/area{n}/', '/*.kind{n}$']\n{agent}{effect}\n"
        )
    })
}

/// In the shape that cloud providers publish.
pub fn json_ranges(count: usize) -> String {
    let ranges = each(count, |n| format!("{{\"ipv4Prefix\": \"{}/24\"}},\n", address(n)));
    format!("{{\"prefixes\": [{}]}}", ranges.trim_end_matches([',', '\n']))
}

pub fn shell_patterns(count: usize) -> String {
    let patterns = each(count, |n| format!("Disallow: /*[a-f]?x{n}*z\n"));
    format!("User-agent: *\nRobot-version: 2.0\n{patterns}")
}

pub fn log(lines: usize) -> String {
    each(lines, |n| {
        let time = format!("{:02}:{:02}:{:02}", n / 360_000, n / 6000 % 60, n / 100 % 60);
        let (address, target, agent) = (address(n), target(n), agent(n));
        format!(
            "{address} - - [01/Mar/2026:{time} +0000] \"GET {target} HTTP/1.1\" 200 9000 \"-\" \"{agent}\"\n"
        )
    })
}

/// An article with links, lists and tables, and an e-mail address in every tenth kilobyte.
pub fn article(kilobytes: usize) -> String {
    let prose =
        "The survey of the northern harbour follows the earlier plan, with few changes. ".repeat(4);
    let sections = each(kilobytes, |n| {
        let contact = if n % 10 == 0 { "office@harbour.example" } else { "the office" };
        let items = each(4, |item| {
            format!(
                "<li class=\"item\"><a href=\"/notes/{n}/{item}\" title=\"Note\">Note {item}</a></li>\n"
            )
        });
        format!(
            "<section id=\"part-{n}\"><h2>Part {n}</h2>\n<p>{prose}<em>Café</em> &amp; quay: ask {contact}.</p>\n<ul>{items}</ul>\n\
             <table><tr><th>Year</th><th>Boats</th></tr><tr><td>2025</td><td>{n}</td></tr></table>\n\
             <div class=\"figure wide\"><img src=\"/images/{n}.png\" alt=\"The quay at low tide\" width=\"640\" height=\"480\"></div></section>\n"
        )
    });
    format!("<!doctype html><html><head><title>Survey</title></head><body>{sections}</body></html>")
}
