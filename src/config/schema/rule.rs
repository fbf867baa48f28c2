//! The keys of a `[[rule]]`.

use std::num::NonZeroU32;

use http::HeaderValue;
use serde::{Deserialize, Serialize};

use super::text::{List, LooseList, Text, values};
use super::values::{Range, Span};
use crate::engine::agent::{AgentPattern, Class, Identity};
use crate::engine::challenge::Strength;
use crate::engine::limit::Rate;
use crate::engine::net::{Asn, Country, HostPattern, IpSet, Upstream};
use crate::engine::policy::{Action, Condition, Emails, PassTest, Per, Scheme};
use crate::engine::request::{CookiePattern, HeaderPattern, MethodName, PathPattern};
use crate::engine::text::{named_enum, suggest};

/// Declares a table of optional keys: some of its own, the conditions, and more of its own. Serde's
/// `flatten` would do the same, but cannot refuse unknown keys.
macro_rules! table_with_conditions {
    ($name:ident $before:tt .. $after:tt) => {
        // The key, its type, its `Condition` with the function that fills it, and its relative cost.
        table_with_conditions! { @declare $name $before $after
            classes: List<Class> => Classes(collect), 0;
            crawlers: List<String> => Crawlers(collect), 1;
            agents: List<AgentPattern> => Agents(collect), 2;
            ips: List<Range> => Ips(ip_set), 1;
            identity: List<Identity> => Identity(collect), 0;
            asns: List<Asn> => Asns(collect), 4;
            countries: List<Country> => Countries(collect), 4;
            public: bool => Public(bool::clone), 0;
            posing: bool => Posing(bool::clone), 0;
            scheme: LooseList<Scheme> => Scheme(|list: &LooseList<_>| collect(&list.0)), 0;
            hosts: List<HostPattern> => Hosts(collect), 1;
            methods: List<MethodName> => Methods(collect), 0;
            paths: List<PathPattern> => Paths(collect), 1;
            disallowed: bool => Disallowed(bool::clone), 3;
            headers: LooseList<HeaderPattern> => Headers(|list: &LooseList<_>| collect(&list.0)), 2;
            cookies: List<CookiePattern> => Cookies(collect), 2;
            pass: bool => Pass(PassTest::any), 4;
        }
    };
    (@declare $name:ident { $($before:ident: $b:ty,)* } { $($after:ident: $a:ty,)* }
        $($key:ident: $type:ty => $variant:ident($fill:expr), $cost:literal;)*
    ) => {
        #[derive(Clone, Deserialize, Serialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $(pub $before: Option<$b>,)*
            $(pub $key: Option<$type>,)*
            $(pub $after: Option<$a>,)*
        }

        impl $name {
            /// The conditions that are set, cheapest first.
            pub fn conditions(&self) -> Vec<Condition> {
                let mut all = [$(($cost, self.$key.as_ref().map($fill).map(Condition::$variant))),*];
                all.sort_by_key(|(cost, _)| *cost);
                all.into_iter().filter_map(|(_, condition)| condition).collect()
            }

            /// Takes over the keys that `other` sets.
            #[allow(dead_code, reason = "an `unless` is replaced whole")]
            pub fn merge(&mut self, other: Self) {
                $(self.$before = other.$before.or(self.$before.take());)*
                $(self.$key = other.$key.or(self.$key.take());)*
                $(self.$after = other.$after.or(self.$after.take());)*
            }
        }
    };
}

table_with_conditions! { ConditionsTable {} .. {} }

table_with_conditions! { RuleTable {
    name: Text<String>,
    enabled: bool,
} .. {
    unless: ConditionsTable,
    limit: Text<Rate>,
    burst: NonZeroU32,
    per: Text<Per>,
    shared: bool,
    over: Text<Over>,
    action: Text<RuleAction>,
    strength: Text<Strength>,
    ban: Text<Span>,
    file: Text<String>,
    text: String,
    status: u16,
    content_type: Text<HeaderValue>,
    to: Text<String>,
    upstream: Text<Upstream>,
    emails: Text<Emails>,
    robots_tag: Text<HeaderValue>,
}}

impl RuleTable {
    /// The keys that are set, as they were written.
    pub fn written(&self) -> toml::Table {
        toml::Table::try_from(self).unwrap_or_default()
    }
}

fn collect<T: Clone, C: FromIterator<T>>(list: &List<T>) -> C {
    values(list).collect()
}

fn ip_set(list: &List<Range>) -> IpSet {
    values(list).map(|range| range.0).collect()
}

/// An action that a rule may name.
#[derive(Clone, Copy, PartialEq)]
pub struct RuleAction(pub Action);

impl std::str::FromStr for RuleAction {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let allowed = |action: &Action| !matches!(action, Action::Limit | Action::Withhold);
        text.parse().ok().filter(allowed).map(Self).ok_or_else(|| {
            let names: Vec<_> =
                Action::ALL.iter().copied().filter(allowed).map(Action::as_str).collect();
            format!("unknown action `{text}`\n{}", suggest::choices(text, &names))
        })
    }
}

named_enum! {
    /// What a request past a rule's limit gets.
    Over, "answer past a limit" {
        Limit = "limit",
        Challenge = "challenge",
    }
}
