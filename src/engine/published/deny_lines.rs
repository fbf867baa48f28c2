//! Other servers' access rules: nginx, Apache, iptables, ipset, ufw and hosts.deny.

use ipnet::IpNet;

use super::lines;
use crate::engine::net::parse_span;

const ALLOW_WORDS: [&str; 9] = [
    "allow",
    "allowed",
    "allowlist",
    "accept",
    "permit",
    "whitelist",
    "whitelisted",
    "trusted",
    "nomatch",
];

/// Any other option of iptables may narrow a rule, as a connection limit does.
const WHOLE_OPTIONS: [&str; 16] = [
    "-a",
    "-i",
    "-t",
    "-w",
    "-m",
    "-p",
    "-s",
    "-j",
    "--append",
    "--insert",
    "--source",
    "--src-range",
    "--dport",
    "--dports",
    "--jump",
    "--reject-with",
];

pub fn is_allow_word(word: &str) -> bool {
    ALLOW_WORDS.iter().any(|known| known.eq_ignore_ascii_case(word))
}

#[derive(Default)]
pub struct DenyLines {
    pub denied: Vec<IpNet>,
    pub allowed: Vec<IpNet>,
    /// Within Apache's `<RequireNone>`, where `Require ip` denies.
    is_negated: bool,
}

impl DenyLines {
    pub fn add(&mut self, ranges: Vec<IpNet>, allows: bool) {
        if allows { &mut self.allowed } else { &mut self.denied }.extend(ranges);
    }

    /// `None` if the line is no server's rule.
    pub fn read(&mut self, line: &str) -> Option<Result<(), String>> {
        if line.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let line = line.to_ascii_lowercase();
        let mut statements = line.split(';').map(|statement| {
            let words = statement.split(|c: char| c.is_whitespace() || c == ',');
            words.map(lines::unquoted).filter(|word| !word.is_empty()).collect::<Vec<_>>()
        });
        let first = self.statement(&statements.next()?)?;
        Some(first.and_then(|()| {
            statements.try_for_each(|words| self.statement(&words).unwrap_or(Ok(())))
        }))
    }

    fn statement(&mut self, words: &[&str]) -> Option<Result<(), String>> {
        Some(match words {
            ["sudo" | "ipset" | "-exist" | "-!", rest @ ..] | ["insert", _, rest @ ..] => {
                return self.statement(rest);
            }
            ["ufw", rest @ ..] => self.ufw(rest),
            ["deny" | "reject" | "allow", "from", _, "to", ..] => self.ufw(words),
            ["deny" | "reject", "from", rest @ ..]
            | ["deny", rest @ ..]
            | ["require", "not", "ip", rest @ ..] => self.take(rest, false),
            ["require", "ip", rest @ ..] => self.take(rest, !self.is_negated),
            ["allow", rest @ ..] => self.take(rest, true),
            [tag @ ("<requirenone>" | "</requirenone>")] => {
                self.is_negated = !tag.starts_with("</");
                Ok(())
            }
            ["order", "allow" | "deny", ..]
            | ["require", "all", _]
            | [
                "<requireall>" | "</requireall>" | "<requireany>" | "</requireany>" | "<ifmodule"
                | "</ifmodule>",
                ..,
            ]
            | ["create" | "flush" | "-n" | "-p" | "-f", _, ..]
            | ["commit" | "*filter" | "*raw" | "*nat" | "*mangle" | "}"]
            | ["geo", .., "{"]
            | ["default", "0"] => Ok(()),
            [chain, _, counters] if chain.starts_with(':') && counters.starts_with('[') => Ok(()),
            [first, ..] if first.ends_with("tables") => self.iptables(words),
            ["-a" | "-i", ..] if words.iter().any(|word| ["-j", "--jump"].contains(word)) => {
                self.iptables(words)
            }
            ["add" | "-a", set, address, rest @ ..] => {
                let allows =
                    rest.contains(&"nomatch") || ALLOW_WORDS.iter().any(|word| set.contains(word));
                self.take(&[address], allows)
            }
            [daemon, ":", rest @ ..] if is_daemon(daemon) => self.hosts_deny(rest),
            [daemon, rest @ ..] if daemon.strip_suffix(':').is_some_and(is_daemon) => {
                self.hosts_deny(rest)
            }
            _ => return None,
        })
    }

    /// A rule counts if it settles all web traffic from its source.
    fn ufw(&mut self, words: &[&str]) -> Result<(), String> {
        let words = words.split(|word| *word == "comment").next().unwrap_or_default();
        let after = |key: &str| words.iter().skip_while(|word| **word != key).nth(1);
        let action = words.iter().find(|word| ["deny", "reject", "allow"].contains(word));
        let mut ports = words.iter().skip_while(|word| **word != "port").skip(1).peekable();
        let is_whole = !words.contains(&"out")
            && !words.contains(&"delete")
            && after("proto").is_none_or(|protocol| *protocol == "tcp")
            && after("app")
                .is_none_or(|app| ["www", "nginx", "apache"].iter().any(|web| app.contains(web)))
            && (ports.peek().is_none() || ports.any(|port| covers_web(port)));
        match action.zip(after("from")).filter(|_| is_whole) {
            Some((action, source)) => self.take(&[source], *action == "allow"),
            None => Ok(()),
        }
    }

    /// A rule counts if it settles all web traffic from its source.
    fn iptables(&mut self, words: &[&str]) -> Result<(), String> {
        let after = |flags: &[&str]| {
            words.iter().position(|word| flags.contains(word)).map(|at| &words[at + 1..])
        };
        let values = |flags: &[&str]| {
            after(flags)
                .map(|rest| rest.split(|word| word.starts_with('-')).next().unwrap_or_default())
        };
        let unquoted = words.split(|word| *word == "--comment").next().unwrap_or_default();
        let is_condition =
            |word: &&str| word.starts_with(['-', '!']) && !WHOLE_OPTIONS.contains(word);
        let is_partial = unquoted.iter().any(is_condition)
            || values(&["-p"]).is_some_and(|protocol| !matches!(protocol, ["tcp" | "all"]))
            || values(&["--dport", "--dports"])
                .is_some_and(|ports| !ports.iter().any(|port| covers_web(port)));
        match (values(&["-s", "--source", "--src-range"]), values(&["-j", "--jump"])) {
            (Some(sources), Some([target @ ("drop" | "reject" | "accept")])) if !is_partial => {
                self.take(sources, *target == "accept")
            }
            _ => Ok(()),
        }
    }

    fn hosts_deny(&mut self, words: &[&str]) -> Result<(), String> {
        let allows = words.last().is_some_and(|last| last.trim_start_matches(':') == "allow");
        let end =
            words.iter().position(|word| [":", ":allow", ":deny", "allow", "deny"].contains(word));
        let clients: Vec<_> = words[..end.unwrap_or(words.len())]
            .iter()
            .map(|word| if word.ends_with("::") { word } else { word.trim_end_matches(':') })
            .collect();
        let mut parts = clients.split(|word| *word == "except");
        self.take(parts.next().unwrap_or_default(), allows)?;
        parts.next().filter(|_| !allows).map_or(Ok(()), |excepted| self.take(excepted, true))
    }

    /// Leaves out "everyone", which closes a list of those allowed and is no entry of a blocklist.
    fn take(&mut self, words: &[&str], allows: bool) -> Result<(), String> {
        for word in words.iter().filter(|word| !["all", "any", "unix:", "paranoid"].contains(word))
        {
            let word = word.replace(['[', ']'], "");
            match parse_span(lines::excerpt(&word))
                .or_else(|fault| leading_octets(&word).ok_or(fault))
            {
                Ok(mut ranges) => {
                    ranges.retain(|range| range.prefix_len() > 0);
                    self.add(ranges, allows);
                }
                Err(_) if allows => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(())
    }
}

/// `203.0.113` or `203.0.`, as Apache and hosts.deny write a network.
fn leading_octets(word: &str) -> Option<Vec<IpNet>> {
    // A bare number is more often a port.
    let word = Some(word).filter(|word| word.contains('.'))?.trim_end_matches('.');
    let count = word.split('.').count();
    parse_span(&format!("{word}{}/{}", ".0".repeat(4usize.checked_sub(count)?), count * 8)).ok()
}

fn is_daemon(word: &str) -> bool {
    ["all", "sshd", "httpd", "apache2", "nginx", "vsftpd"].contains(&word)
}

fn covers_web(ports: &str) -> bool {
    let span = ports
        .split_once(':')
        .and_then(|(first, last)| Some(first.parse::<u16>().ok()?..=last.parse().ok()?));
    ["80", "443", "http", "https"].contains(&ports) || span.is_some_and(|span| span.contains(&443))
}
