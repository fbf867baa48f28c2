//! Laying the user's rules over the built-in ones, and compiling the result.

use std::num::NonZeroU32;
use std::ops::Range;
use std::path::Path;

use toml::{Spanned, Table};

use super::Error;
use super::actions::Over;
use super::files::Source;
use super::schema::RuleTable;
use super::value::{value, values};
use super::{Role, Watched, actions};
use crate::engine::challenge::Strength;
use crate::engine::limit::{Quota, scope};
use crate::engine::policy::{Action, Condition, Limit, Per, Rule};
use crate::engine::text::suggest;

/// Where in a decision a rule runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Flood,
    /// A `[[site]]`'s own rules, which are more specific than the shared ones.
    SiteOwn,
    Own,
    BeforeRobots,
    AfterRobots,
}

/// A rule's keys, merged, and the last table that set any.
#[derive(Clone)]
pub struct Draft<'s> {
    pub name: String,
    pub stage: Stage,
    pub keys: Table,
    source: &'s Source,
    span: Range<usize>,
    /// Where a relative `file` starts.
    folder: &'s Path,
}

pub fn built_in() -> Result<Source, Error> {
    Source::parse(
        "built-in rules",
        Path::new(""),
        include_str!("../../config/rules.toml").to_owned(),
    )
}

pub fn built_in_drafts(built_in: &Source) -> Result<Vec<Draft<'_>>, Error> {
    let mut drafts = Vec::new();
    overlay(&mut drafts, built_in.keys.rule.iter().map(|table| (built_in, table)), Stage::Own)?;
    for draft in &mut drafts {
        draft.stage = match draft.name.as_str() {
            "flood" => Stage::Flood,
            "harvesters" | "impostors" => Stage::BeforeRobots,
            _ => Stage::AfterRobots,
        };
    }
    Ok(drafts)
}

/// Adds rules. One named like an existing rule changes only the keys it sets, and keeps that place.
pub fn overlay<'s>(
    drafts: &mut Vec<Draft<'s>>,
    tables: impl Iterator<Item = (&'s Source, &'s Spanned<RuleTable>)>,
    stage: Stage,
) -> Result<(), Error> {
    let mut names = Vec::new();
    for (source, table) in tables {
        let span = table.span();
        let keys = Table::try_from(table.get_ref())
            .map_err(|error| source.error(span.clone(), error.to_string()))?;
        let name = value(&table.get_ref().name).filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| {
            source.error(
                span.clone(),
                "this rule has no name\nadd name = \"...\"; logs and refusals cite it",
            )
        })?;
        if names.contains(&name) {
            return Err(source
                .error(span, format!("two rules are named `{name}`\nrename one, or merge them")));
        }
        names.push(name.clone());
        match drafts.iter_mut().find(|draft| draft.name == name) {
            Some(draft) => {
                if keys.contains_key("file") {
                    draft.folder = &source.folder;
                }
                draft.keys.extend(keys);
                (draft.source, draft.span) = (source, span);
            }
            None => drafts.push(Draft { name, stage, keys, source, span, folder: &source.folder }),
        }
    }
    drafts.sort_by_key(|draft| draft.stage);
    Ok(())
}

/// The conditions of a rule or of its `unless`, cheapest first.
macro_rules! conditions {
    ($table:expr) => {{
        let table = $table;
        let conditions = [
            table.classes.as_ref().map(|list| Condition::Classes(values(list).collect())),
            table.identity.as_ref().map(|list| Condition::Identity(values(list).collect())),
            table.public.map(Condition::Public),
            table.methods.as_ref().map(|list| Condition::Methods(values(list).collect())),
            table.crawlers.as_ref().map(|list| Condition::Crawlers(values(list).collect())),
            table
                .ips
                .as_ref()
                .map(|list| Condition::Ips(values(list).map(|range| range.0).collect())),
            table.hosts.as_ref().map(|list| Condition::Hosts(values(list).collect())),
            table.paths.as_ref().map(|list| Condition::Paths(values(list).collect())),
            table.agents.as_ref().map(|list| Condition::Agents(values(list).collect())),
            table.headers.as_ref().map(|list| Condition::Headers(values(&list.0).collect())),
            table.cookies.as_ref().map(|list| Condition::Cookies(values(list).collect())),
            table.disallowed.map(Condition::Disallowed),
            table.asns.as_ref().map(|list| Condition::Asns(values(list).collect())),
            table.countries.as_ref().map(|list| Condition::Countries(values(list).collect())),
        ];
        conditions.into_iter().flatten().collect::<Vec<_>>()
    }};
}

impl Draft<'_> {
    /// `None` for a rule that is turned off. `peers` are all rules, for suggesting a name.
    pub fn compile(
        &self,
        site: &str,
        peers: &[Self],
        role: Role,
        watched: &mut Watched,
    ) -> Result<Option<Rule>, Error> {
        let table: RuleTable =
            self.keys.clone().try_into().map_err(|error| self.error(&error.to_string()))?;
        let (when, unless) = (
            conditions!(&table),
            table.unless.as_ref().map(|unless| conditions!(unless)).unwrap_or_default(),
        );
        let (action, params) = actions::compile(&table, role, self.folder, watched)
            .map_err(|fault| self.error(&fault))?;
        let rule = Rule {
            name: self.name.as_str().into(),
            selective: !when.iter().chain(&unless).all(Condition::is_about_url),
            when,
            unless,
            limit: self.limit(&table, site),
            action,
            params: params.into(),
            strength: value(&table.strength).unwrap_or(Strength::Cookie),
            ban: value(&table.ban).map(|span| span.0),
            emails: value(&table.emails),
            robots_tag: value(&table.robots_tag),
        };
        if rule.limit.is_none()
            && rule.action.is_none()
            && rule.emails.is_none()
            && rule.robots_tag.is_none()
        {
            let others =
                peers.iter().map(|draft| draft.name.as_str()).filter(|name| *name != self.name);
            return Err(self.error(&match suggest::closest(&self.name, others) {
                Some(name) => format!("does nothing\ndid you mean to change the rule `{name}`?"),
                None => "does nothing\ngive it an `action`, a `limit`, `emails` or `robots_tag`"
                    .to_owned(),
            }));
        }
        if rule.limit.is_none()
            && (table.burst.is_some() || table.per.is_some() || table.over.is_some())
        {
            return Err(self.error(
                "has `burst`, `per` or `over` but no `limit`\nadd one, such as limit = \"30/m\"",
            ));
        }
        if rule.limit.is_some() && rule.action == Some(Action::Block) {
            return Err(self.error(
                "would block even within its limit\ndrop `action`: requests over a limit get 429",
            ));
        }
        if table.strength.is_some() && !rule.challenges() {
            return Err(self.error("has a `strength` but no challenge\nadd action = \"challenge\" or over = \"challenge\""));
        }
        if self.stage == Stage::Flood && rule.challenges() {
            return Err(self.error("cannot challenge, since it counts every request\nadd a rule of your own with over = \"challenge\""));
        }
        if table.shared == Some(true)
            && (self.stage == Stage::Flood
                || rule.limit.as_ref().is_none_or(|limit| limit.challenges))
        {
            return Err(self.error("cannot be shared\nonly a plain `limit` can; `flood` and challenges count per instance, so that browsers never wait"));
        }
        let spans_clients = |limit: &Limit| limit.per != Per::Ip || limit.challenges;
        if rule.ban.is_some() && rule.limit.as_ref().is_some_and(spans_clients) {
            return Err(self.error("could ban an address for others' requests\nuse `ban` with a plain limit per \"ip\""));
        }
        Ok(Some(rule).filter(|_| table.enabled != Some(false)))
    }

    fn limit(&self, table: &RuleTable, site: &str) -> Option<Limit> {
        let (written, rate) = (&table.limit.as_ref()?.text, value(&table.limit)?);
        let per = table.per.as_ref().map_or("ip", |per| &per.text);
        Some(Limit {
            quota: Quota::new(rate.interval(), table.burst.map_or(rate.count, NonZeroU32::get)),
            per: value(&table.per).unwrap_or(Per::Ip),
            challenges: value(&table.over) == Some(Over::Challenge),
            shared: table.shared == Some(true),
            scope: scope(&[site, &self.name]),
            text: format!("{written} per {per}").into(),
        })
    }

    pub fn error(&self, message: &str) -> Error {
        self.source.error(self.span.clone(), format!("rule `{}` {message}", self.name))
    }

    pub fn to_toml(&self) -> String {
        self.keys.iter().fold("[[rule]]\n".to_owned(), |text, (key, value)| {
            text + &format!("{key} = {value}\n")
        })
    }
}
