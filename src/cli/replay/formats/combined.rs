//! The combined format of nginx and Apache, with other fields before or after it too.

use std::borrow::Cow;
use std::time::Duration;

use jiff::Timestamp;
use smallvec::SmallVec;

use super::values::{self, is_host, quoted};
use super::{CUT_OFF, UNCLEAR_CLIENT};
use crate::cli::replay::record::{Cause, NO_USER_AGENT, Record, address};
use crate::engine::net::networks::is_private;

/// Neighbouring lines mostly have the same time.
#[derive(Default)]
pub struct LastTime(String, Option<Timestamp>);

impl LastTime {
    fn parse(&mut self, text: &str) -> Option<Timestamp> {
        if self.0 != text {
            text.clone_into(&mut self.0);
            self.1 = values::time(text).ok();
        }
        self.1
    }
}

/// `None` if the line is in another format.
pub fn parse(line: &str, last: &mut LastTime, logs_agents: bool) -> Option<Result<Record, Cause>> {
    let end =
        memchr::memchr_iter(b']', line.as_bytes()).find(|&at| line[at..].starts_with("] \""))?;
    let (start, time) = line[..end].rsplit_once('[')?;
    let time = last.parse(time)?;
    let words: SmallVec<[&str; 8]> = start.split_ascii_whitespace().collect();
    (words.len() > 1).then(|| read(&words, time, &line[end + 1..], logs_agents))
}

fn read(words: &[&str], time: Timestamp, rest: &str, logs_agents: bool) -> Result<Record, Cause> {
    let (user, words) = words.split_last().ok_or(CUT_OFF)?;
    // A visitor chooses the user's name, which may hold spaces and addresses.
    let words = match words {
        [client, "-", ..] if *user != "-" && is_bare(client) => &words[..2],
        _ => words,
    };
    let (host, client) = host_and_client(words)?;
    let (request, rest) = quoted(rest).ok_or(CUT_OFF)?;
    let (method, target) = values::request_line(&request);
    let mut record = Record::new(time, &client, method, target)?;
    if !host.is_empty() {
        host.clone_into(&mut record.host);
    }
    let (numbers, rest) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
    let mut numbers = numbers.split_ascii_whitespace();
    record.status = numbers.next().and_then(values::status);
    record.bytes = values::size(numbers.next().ok_or(CUT_OFF)?);
    if rest.is_empty() {
        return Err(NO_USER_AGENT);
    }
    let (referer, rest) = quoted(rest).ok_or(CUT_OFF)?;
    let (agent, rest) = quoted(rest).ok_or(CUT_OFF)?;
    let traefik = traefik_time(rest);
    if traefik.is_some() && matches!(&*agent, "-" | "REDACTED") && !logs_agents {
        return Err(NO_USER_AGENT);
    }
    record.site_time = traefik.or_else(|| nginx_time(rest)).unwrap_or_default();
    // nginx's stock format adds X-Forwarded-For.
    if let Some((forwarded, _)) = quoted(rest)
        && forwarded.split(',').all(|entry| entry.trim().parse::<std::net::IpAddr>().is_ok())
    {
        record.add_forwarded(&forwarded);
    }
    record.add_common_headers(&agent, &referer, user);
    Ok(record)
}

/// From the words before the user's name. The client may be a list of addresses.
fn host_and_client<'a>(words: &[&'a str]) -> Result<(&'a str, Cow<'a, str>), Cause> {
    let is_address = |word: &str| address(word).is_some();
    let (host, words) = match *words {
        [client] | [client, "-"] => return Ok(("", client.into())),
        // lighttpd, and its like.
        [client, host] | [client, host, "-"]
            if is_bare(client) && !is_address(host) && is_host(host) =>
        {
            return Ok((host, client.into()));
        }
        [host, client, _, ..] if client != "-" && is_host(host) && !is_bare(host) => {
            (host.trim_end_matches(':'), &words[1..])
        }
        _ => ("", words),
    };
    // Each is an address or a list of them, and whether it stood in brackets.
    let mut found: SmallVec<[(Cow<str>, bool); 2]> = SmallVec::new();
    let mut continues = false;
    for &word in words {
        let bare =
            if is_address(word) { word } else { word.trim_matches(['(', ')', '[', ']', '"', ',']) };
        let is_list = bare.split(',').all(is_address);
        match found.last_mut().filter(|_| continues) {
            _ if !is_list => {}
            Some((list, _)) => *list = format!("{list},{bare}").into(),
            None => found.push((bare.into(), word.starts_with(['(', '[']))),
        }
        continues = is_list && word.ends_with(',');
    }
    found.dedup_by(|one, other| one.0 == other.0);
    let is_proxy = |word: &str| address(word).is_some_and(is_private);
    match &found[..] {
        [] => Ok((host, "".into())),
        [(client, _)] => Ok((host, client.clone())),
        // The peer and the forwarded address are logged in either order.
        [(proxy, false), (client, true)] | [(client, false), (proxy, true)]
            if is_proxy(proxy) && !is_proxy(client) =>
        {
            Ok((host, client.clone()))
        }
        _ => Err(UNCLEAR_CLIENT),
    }
}

/// An address without a port, which a virtual host would have.
fn is_bare(word: &str) -> bool {
    word.parse::<std::net::IpAddr>().is_ok()
}

/// Traefik ends with `COUNT "router" "server" 3ms`.
fn traefik_time(rest: &str) -> Option<Duration> {
    let mut words = rest.split_ascii_whitespace();
    words.next()?.parse::<u64>().ok()?;
    values::duration(words.next_back()?.strip_suffix("ms")?, 1e-3)
}

/// ingress-nginx goes on with `LENGTH SECONDS [upstream]`, and many others with `rt=SECONDS`.
fn nginx_time(rest: &str) -> Option<Duration> {
    let words: SmallVec<[&str; 12]> = rest.split_ascii_whitespace().collect();
    let seconds = match words[..] {
        [_, seconds, upstream, ..] if upstream.starts_with('[') => seconds,
        _ => words.iter().find_map(|word| word.strip_prefix("rt="))?,
    };
    values::duration(seconds, 1.0)
}
