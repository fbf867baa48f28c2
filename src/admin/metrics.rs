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

use crate::engine::agent::Identity;
use crate::engine::policy::{Action, Kind};
use crate::engine::shield::{Standing, State, Status};
use crate::events::stats::Stats;
use crate::gate::Gate;
use crate::{clock, respond};

type Sample = (Vec<(&'static str, String)>, u64);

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
        let mut family = |name: &str, help: &str, kind: MetricType, samples: Vec<Sample>| {
            let name = format!("crawlgate_{name}");
            let mut family = encoder.encode_descriptor(&name, help, None, kind)?;
            samples.iter().try_for_each(|(labels, value)| match kind {
                Counter => ConstCounter::new(*value).encode(family.encode_family(labels)?),
                _ => ConstGauge::new(*value as i64).encode(family.encode_family(labels)?),
            })
        };
        let only = |value: u64| vec![(Vec::new(), value)];

        let requests = stats.totals().map(|(kind, count)| {
            let labels = [
                ("class", kind.class.as_str()),
                ("action", kind.action.as_str()),
                ("identity", kind.identity.as_str()),
                ("mode", kind.mode.as_str()),
            ];
            (labels.map(|(name, value)| (name, value.to_owned())).into(), count)
        });
        family("requests", "Requests decided.", Counter, requests.collect())?;

        let (mut volumes, mut violations) = (Vec::new(), Vec::new());
        for row in &stats.catalogued {
            let labels =
                vec![("crawler", label_value(&row.key().0)), ("class", row.key().1.to_string())];
            for (identity, count) in Identity::ALL
                .iter()
                .zip(&row.identities)
                .filter(|(_, count)| count.load(Relaxed) > 0)
            {
                volumes.push((
                    [labels.clone(), vec![("identity", identity.to_string())]].concat(),
                    count.load(Relaxed),
                ));
            }
            violations.push((labels, row.violations.load(Relaxed)));
        }
        family("crawler_requests", "Requests by catalogued clients.", Counter, volumes)?;
        family(
            "robots_violations",
            "Requests by catalogued clients that broke robots.txt.",
            Counter,
            violations,
        )?;
        let withheld = stats.totals().filter(|(kind, _)| kind.action == Action::Withhold);
        family(
            "responses_withheld",
            "Responses of the site that were kept from the client.",
            Counter,
            only(withheld.map(|(_, count)| count).sum()),
        )?;
        family("copies_served", "Requests answered from a copy.", Counter, only(stats.copies()))?;
        family(
            "log_dropped",
            "Decision log lines that were dropped.",
            Counter,
            only(gate.events.dropped.load(Relaxed)),
        )?;

        let shields = self.0.shields();
        type Gauged = (&'static str, &'static str, fn(&Status) -> usize);
        let gauges: [Gauged; 10] = [
            ("usual_milliworkers", "The work of this hour's usual traffic.", |status| {
                (1e3 * status.usual) as usize
            }),
            ("excess_milliworkers", "The work asked for beyond that, in a surge.", |status| {
                (1e3 * status.excess) as usize
            }),
            ("siege", "Whether a swarm is proven.", |status| status.is_siege.into()),
            ("strained", "Whether the site is short of room.", |status| {
                status.is_short_of_room.into()
            }),
            ("down", "Whether the site fails its usual traffic.", |status| {
                (status.state == State::Down).into()
            }),
            ("challenges_work", "0 if returning visitors failed the last trial.", |status| {
                status.challenges_work.into()
            }),
            ("limit", "Requests of the excess that may be at the site at once.", |status| {
                status.window
            }),
            ("in_flight", "Requests at the site.", |status| status.in_flight),
            ("queue", "Requests that are waiting.", |status| status.waiting),
            (
                "challenge",
                "The shield's challenge: 0 none, 1 redirect, 2 cookie, 3 work, 4 click.",
                |status| status.strength.map_or(0, |strength| strength as usize + 1),
            ),
        ];
        for (name, help, read) in gauges {
            let samples = shields.iter().map(|(upstream, status)| {
                (vec![("upstream", label_value(upstream))], read(status) as u64)
            });
            family(&format!("shield_{name}"), help, Gauge, samples.collect())?;
        }

        let sanctions = gate.state.in_force(now);
        let of_kind = |&kind: &Kind| {
            (
                vec![("kind", kind.to_string())],
                sanctions.iter().filter(|(subject, _)| subject.kind == kind).count() as u64,
            )
        };
        family(
            "sanctioned_addresses",
            "Addresses that are banned or marked.",
            Gauge,
            Kind::ALL.iter().map(of_kind).collect(),
        )?;
        family(
            "config_ok",
            "Whether the last reload succeeded.",
            Gauge,
            only(gate.last_load.lock().error.is_none().into()),
        )?;
        let failing =
            self.0.config().policy.published_lists().filter(|list| list.is_failing()).count();
        family(
            "lists_failing",
            "Published lists whose last fetch failed.",
            Gauge,
            only(failing as u64),
        )?;
        let (mut expiries, mut failing) = (Vec::new(), Vec::new());
        for (name, status) in gate.certificates.lock().iter() {
            let labels = vec![("name", label_value(name))];
            expiries.extend(status.expires.map(|second| (labels.clone(), second as u64)));
            failing.push((labels, status.is_failing.into()));
        }
        family("certificate_expiry_timestamp_seconds", "When it expires.", Gauge, expiries)?;
        family("certificate_failing", "Whether it cannot be renewed.", Gauge, failing)?;
        gate.state.health().map_or(Ok(()), |health| {
            family("redis_up", "Whether Redis is in use.", Gauge, only(health.is_ok().into()))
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

/// Makes a name safe as a label, since users name their own catalogue entries.
fn label_value(text: &str) -> String {
    text.replace(['\\', '"', '\n'], "_")
}
