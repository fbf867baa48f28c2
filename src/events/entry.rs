//! A record as it is logged and shown. It holds no cookies or credentials.

use std::net::IpAddr;

use serde::Serialize;
use serde_json::Value;

use super::{Record, printable};
use crate::engine::agent::{Class, Identity};
use crate::engine::time::Moment;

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
    pub posing: bool,
    pub method: String,
    pub host: String,
    pub path: String,
    pub ua: String,
    pub page_load: bool,
    pub reason: String,
    pub reference: Option<String>,
    pub bytes: u64,
    pub site_ms: Option<f64>,
    pub copy: bool,
    pub cancelled: bool,
    /// How many lines have been lost since the start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped: Option<u64>,
}

pub fn timestamp(moment: Moment) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond((moment.0 / 1_000_000) as i64).unwrap_or_default()
}

impl Entry {
    pub fn new(record: &Record, now: Moment) -> Self {
        let verdict = &record.verdict;
        let would_be = verdict.status().filter(|_| !verdict.enforced());
        Self {
            time: timestamp(crate::clock::shown_at(now)),
            action: verdict.action().as_str(),
            enforced: verdict.enforced(),
            status: would_be.or(record.status).map(|status| status.as_u16()),
            client: verdict.client,
            class: verdict.class,
            crawler: verdict.crawler().map(str::to_owned),
            identity: verdict.identity,
            posing: verdict.posing,
            method: record.method(),
            host: record.host(),
            path: record.path(),
            ua: record.user_agent(),
            page_load: record.page_load,
            reason: verdict.reason().to_string(),
            reference: verdict.reference().map(|reference| reference.to_string()),
            bytes: record.bytes,
            site_ms: record.site_time.map(|time| time.as_micros() as f64 / 1000.0),
            copy: record.is_copy,
            cancelled: record.cancelled,
            dropped: None,
        }
    }

    pub fn to_json(&self) -> String {
        printable(&serde_json::to_string(self).unwrap_or_default())
    }

    /// `TIME [would] ACTION key=value ...`, with each value as in JSON.
    pub fn to_text(&self) -> String {
        let fields: [(&str, Value); _] = [
            ("status", self.status.into()),
            ("client", self.client.map(|client| client.to_string()).into()),
            ("class", self.class.as_str().into()),
            ("crawler", self.crawler.as_deref().into()),
            ("identity", self.crawler.as_ref().map(|_| self.identity.as_str()).into()),
            ("posing", Some(true).filter(|_| self.posing).into()),
            ("method", self.method.as_str().into()),
            ("host", self.host.as_str().into()),
            ("path", self.path.as_str().into()),
            ("ua", self.ua.as_str().into()),
            ("page_load", Some(true).filter(|_| self.page_load).into()),
            ("reason", self.reason.as_str().into()),
            ("reference", self.reference.as_deref().into()),
            ("bytes", self.bytes.into()),
            ("site_ms", self.site_ms.into()),
            ("copy", Some(true).filter(|_| self.copy).into()),
            ("cancelled", Some(true).filter(|_| self.cancelled).into()),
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
            posing = self.posing,
            method = self.method,
            host = self.host,
            path = self.path,
            ua = self.ua,
            reason = self.reason,
            reference = self.reference,
            bytes = self.bytes,
            site_ms = self.site_ms,
            copy = self.copy,
            cancelled = self.cancelled,
            dropped = self.dropped,
            "decision",
        );
    }
}
