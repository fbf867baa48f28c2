//! Prometheus metrics. No label holds anything that a client chooses.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

use axum::body::Body;
use http::{HeaderValue, Response, StatusCode};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, text};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use super::pairs;
use crate::engine::agent::{Class, Identity};
use crate::engine::policy::{Action, Kind, Mode};
use crate::engine::shield::{Standing, State, Status};
use crate::events::stats::Stats;
use crate::gate::Gate;
use crate::{clock, respond};

/// The values of its labels, and its own.
type Sample = (Vec<String>, u64);

fn sample(labels: &[&str], value: u64) -> Sample {
    // Users name their own catalogue entries, and the library escapes nothing.
    (labels.iter().map(|text| text.replace(['\\', '"', '\n'], "_")).collect(), value)
}

type Gauged = (&'static str, &'static str, fn(&Status) -> usize);

const SHIELD_GAUGES: [Gauged; 10] = [
    ("usual_milliworkers", "The work of this hour's usual traffic.", |it| {
        (1e3 * it.usual) as usize
    }),
    ("excess_milliworkers", "The work asked for beyond that, in a surge.", |it| {
        (1e3 * it.excess) as usize
    }),
    ("siege", "Whether a swarm is proven.", |it| it.is_siege.into()),
    ("strained", "Whether the site is short of room.", |it| it.is_short_of_room.into()),
    ("down", "Whether the site fails its usual traffic.", |it| (it.state == State::Down).into()),
    ("challenges_work", "0 if returning visitors failed the last trial.", |it| {
        it.challenges_work.into()
    }),
    ("limit", "Requests of the excess that may be at the site at once.", |it| it.window),
    ("in_flight", "Requests at the site.", |it| it.in_flight),
    ("queue", "Requests that are waiting.", |it| it.waiting),
    ("challenge", "The shield's challenge: 0 none, 1 redirect, 2 cookie, 3 work, 4 click.", |it| {
        it.strength.map_or(0, |strength| strength as usize + 1)
    }),
];

pub fn respond(gate: &Gate) -> Response<Body> {
    let (mut registry, mut body) = (Registry::default(), String::new());
    registry.register_collector(Box::new(Scrape(gate.clone())));
    let _ = text::encode_registry(&mut body, &registry);
    // The library writes OpenMetrics. The classic format, which every scraper and promtool read,
    // differs here only in naming a counter in full on its comment lines.
    let classic = |line: &str| match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
        ["#", keyword, name, rest] if body.contains(&format!("# TYPE {name} counter\n")) => {
            format!("# {keyword} {name}_total {rest}\n")
        }
        _ => format!("{line}\n"),
    };
    let content_type = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
    respond::made(StatusCode::OK, content_type, body.lines().map(classic).collect::<String>())
}

#[derive(Debug)]
struct Scrape(Gate);

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let (gate, stats, now) = (&self.0.0, self.0.stats(), clock::now());
        encode_times(stats, &mut encoder)?;
        let mut family =
            |kind: MetricType, name: &str, labels: &[&str], help, samples: Vec<Sample>| {
                let name = format!("crawlgate_{name}");
                let mut family = encoder.encode_descriptor(&name, help, None, kind)?;
                samples.into_iter().try_for_each(|(values, value)| {
                    let labels: Vec<_> = labels.iter().copied().zip(values).collect();
                    match kind {
                        Counter => ConstCounter::new(value).encode(family.encode_family(&labels)?),
                        _ => ConstGauge::new(value as i64).encode(family.encode_family(&labels)?),
                    }
                })
            };

        let (mut requests, mut withheld) = (Vec::new(), 0);
        for (class, action) in pairs(Class::ALL, Action::ALL) {
            for (identity, mode) in pairs(Identity::ALL, Mode::ALL) {
                let labels = [class.as_str(), action.as_str(), identity.as_str(), mode.as_str()];
                let count = stats.total(class, action, identity, mode);
                requests.extend((count > 0).then(|| sample(&labels, count)));
                withheld += if action == Action::Withhold { count } else { 0 };
            }
        }
        let labels = ["class", "action", "identity", "mode"];
        family(Counter, "requests", &labels, "Requests decided.", requests)?;

        let (mut volumes, mut violations) = (Vec::new(), Vec::new());
        for row in &stats.catalogued {
            let (name, class) = (&*row.key().0, row.key().1.as_str());
            for (identity, count) in Identity::ALL.iter().zip(&row.identities) {
                let labels = [name, class, identity.as_str()];
                volumes.extend(Some(sample(&labels, count.load(Relaxed))).filter(|it| it.1 > 0));
            }
            violations.push(sample(&[name, class], row.violations.load(Relaxed)));
        }
        let help = "Requests by catalogued clients.";
        family(Counter, "crawler_requests", &["crawler", "class", "identity"], help, volumes)?;
        let help = "Requests by catalogued clients that broke robots.txt.";
        family(Counter, "robots_violations", &["crawler", "class"], help, violations)?;

        let shields = self.0.shields();
        for (name, help, read) in SHIELD_GAUGES {
            let samples = shields.iter().map(|(name, status)| sample(&[name], read(status) as u64));
            family(Gauge, &format!("shield_{name}"), &["upstream"], help, samples.collect())?;
        }

        let sanctions = gate.state.in_force(now);
        let count = |kind| sanctions.iter().filter(|(subject, _)| subject.kind == kind).count();
        let samples = Kind::ALL.iter().map(|&kind| sample(&[kind.as_str()], count(kind) as u64));
        let help = "Addresses that are banned or marked.";
        family(Gauge, "sanctioned_addresses", &["kind"], help, samples.collect())?;

        let (mut expiries, mut failing) = (Vec::new(), Vec::new());
        for (name, status) in gate.certificates.lock().iter() {
            expiries.extend(status.expires.map(|second| sample(&[name], second as u64)));
            failing.push(sample(&[name], status.is_failing.into()));
        }
        let name = "certificate_expiry_timestamp_seconds";
        family(Gauge, name, &["name"], "When it expires.", expiries)?;
        family(Gauge, "certificate_failing", &["name"], "Whether it cannot be renewed.", failing)?;

        let mut only =
            |kind, name, help, value| family(kind, name, &[], help, vec![sample(&[], value)]);
        let help = "Responses of the site that were kept from the client.";
        only(Counter, "responses_withheld", help, withheld)?;
        only(Counter, "copies_served", "Requests answered from a copy.", stats.copies())?;
        let dropped = gate.events.dropped.load(Relaxed);
        only(Counter, "log_dropped", "Decision log lines that were dropped.", dropped)?;
        let is_loaded = gate.last_load.lock().error.is_none();
        only(Gauge, "config_ok", "Whether the last reload succeeded.", is_loaded.into())?;
        let failing = self.0.config().policy.published_lists().filter(|it| it.is_failing()).count();
        only(Gauge, "lists_failing", "Published lists whose last fetch failed.", failing as u64)?;
        gate.state.health().map_or(Ok(()), |health| {
            only(Gauge, "redis_up", "Whether Redis is in use.", health.is_ok().into())
        })
    }
}

fn encode_times(stats: &Stats, encoder: &mut DescriptorEncoder) -> fmt::Result {
    let (name, help) = ("crawlgate_shield_wait_seconds", "Time spent in the shield's queue.");
    let mut waits = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
    for (standing, histogram) in Standing::ALL.iter().zip(&stats.waits) {
        histogram.encode(waits.encode_family(&[("standing", standing.as_str())])?)?;
    }
    let (name, help) =
        ("crawlgate_site_response_seconds", "Time to the head of the site's response.");
    stats.site_times.encode(encoder.encode_descriptor(name, help, None, MetricType::Histogram)?)
}
