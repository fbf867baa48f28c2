//! One decision as it is logged and shown. It holds no cookies or credentials.

use std::net::IpAddr;

use http::StatusCode;
use serde::Serialize;
use serde_json::Value;

use super::text::{clip, printable};
use crate::engine::agent::{Class, Identity};
use crate::engine::challenge;
use crate::engine::decide::Verdict;
use crate::engine::request::Request;
use crate::engine::time::Moment;
use crate::engine::visit::Visit;

/// The action of a second line, for a response that was kept from the client.
pub const WITHHOLD: &str = "withhold";

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub time: jiff::Timestamp,
    pub action: &'static str,
    /// False in observe mode: the action is what would have happened.
    pub enforced: bool,
    pub status: Option<u16>,
    pub client: Option<IpAddr>,
    pub class: Class,
    pub crawler: Option<String>,
    pub identity: Identity,
    pub method: String,
    pub host: String,
    pub path: String,
    pub ua: String,
    pub page_load: bool,
    pub reason: String,
    /// How many lines have been lost since the start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped: Option<u64>,
}

pub fn timestamp(moment: Moment) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond((moment.0 / 1_000_000) as i64).unwrap_or_default()
}

/// The client's own text in an entry: method, host, path and User-Agent.
type Texts<'r> = [&'r [u8]; 4];

fn texts<'r>(request: &Request<'r>, with_query: bool) -> Texts<'r> {
    // A ticket is a credential.
    let path = if with_query { challenge::split_answer(request).0 } else { request.path() };
    let host = request.authority.rsplit('@').next().unwrap_or_default();
    [request.method.as_str().as_bytes(), host.as_bytes(), path.as_bytes(), request.user_agent()]
}

/// What is kept of a request that was passed on, for an entry that is rarely needed.
pub struct Draft {
    /// Its texts, a line each. HTTP allows no line break within them.
    lines: Vec<u8>,
    verdict: Verdict,
}

impl Draft {
    pub fn new(request: &Request, verdict: &Verdict, with_query: bool) -> Self {
        Self { lines: texts(request, with_query).join(&b'\n'), verdict: verdict.clone() }
    }

    pub fn withheld(&self, status: StatusCode, reason: String, now: Moment) -> Entry {
        let mut lines = self.lines.split(|&byte| byte == b'\n');
        let texts = std::array::from_fn(|_| lines.next().unwrap_or_default());
        let entry = Entry::of(texts, &self.verdict, now);
        Entry { action: WITHHOLD, status: Some(status.as_u16()), reason, ..entry }
    }
}

impl Entry {
    pub fn new(visit: &Visit, verdict: &Verdict, now: Moment, with_query: bool) -> Self {
        let texts = texts(&visit.request, with_query);
        Self { page_load: visit.page_load, ..Self::of(texts, verdict, now) }
    }

    fn of([method, host, path, ua]: Texts, verdict: &Verdict, now: Moment) -> Self {
        Self {
            time: timestamp(now),
            action: verdict.action().as_str(),
            enforced: verdict.enforced(),
            status: verdict.status().map(|status| status.as_u16()),
            client: verdict.client,
            class: verdict.class,
            crawler: verdict.crawler().map(str::to_owned),
            identity: verdict.identity,
            method: clip(method),
            host: clip(host),
            path: clip(path),
            ua: clip(ua),
            page_load: false,
            reason: verdict.reason.to_string(),
            dropped: None,
        }
    }

    pub fn to_json(&self) -> String {
        printable(&serde_json::to_string(self).unwrap_or_default())
    }

    /// `TIME [would] ACTION key=value ...`, with each value as in JSON.
    pub fn to_text(&self) -> String {
        let fields: [(&str, Value); 12] = [
            ("status", self.status.into()),
            ("client", self.client.map(|client| client.to_string()).into()),
            ("class", self.class.as_str().into()),
            ("crawler", self.crawler.as_deref().into()),
            ("identity", self.crawler.as_ref().map(|_| self.identity.as_str()).into()),
            ("method", self.method.as_str().into()),
            ("host", self.host.as_str().into()),
            ("path", self.path.as_str().into()),
            ("ua", self.ua.as_str().into()),
            ("page_load", Some(true).filter(|_| self.page_load).into()),
            ("reason", self.reason.as_str().into()),
            ("dropped", self.dropped.into()),
        ];
        let start = format!(
            "{:.3} {}{}",
            self.time,
            if self.enforced { "" } else { "would " },
            self.action
        );
        let present = fields.iter().filter(|(_, value)| !value.is_null());
        printable(&present.fold(start, |line, (key, value)| format!("{line} {key}={value}")))
    }

    pub fn trace(&self) {
        tracing::info!(
            target: super::TARGET,
            action = self.action,
            enforced = self.enforced,
            status = self.status,
            client = self.client.map(tracing::field::display),
            class = self.class.as_str(),
            crawler = self.crawler,
            identity = self.identity.as_str(),
            method = self.method,
            host = self.host,
            path = self.path,
            ua = self.ua,
            reason = self.reason,
            dropped = self.dropped,
            "decision",
        );
    }
}
