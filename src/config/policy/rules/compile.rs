//! From a merged table to a rule, refusing keys that contradict each other.

use std::num::NonZeroU32;
use std::rc::Rc;
use std::sync::Arc;

use super::actions;
use super::merge::{MergedRule, Stage};
use crate::config::input::{Role, Watched};
use crate::config::schema::{ConditionsTable, Error, Over, value};
use crate::engine::agent::{Class, Identity};
use crate::engine::challenge::Strength;
use crate::engine::limit::{Quota, scope};
use crate::engine::policy::{Action, Condition, Limit, Per, Rule};
use crate::engine::text::suggest;

impl MergedRule<'_> {
    /// The rule for a site. All sites share it, but for the scope of its limit.
    /// `None` for a rule that is turned off. `all` is for suggesting a name.
    pub fn for_site(
        &self,
        site: &str,
        all: &[Rc<Self>],
        role: Role,
        watched: &mut Watched,
    ) -> Result<Option<Arc<Rule>>, Error> {
        let Some(rule) = self.compiled.get() else {
            let rule = self.compile(site, all, role, watched)?.map(Arc::new);
            return Ok(self.compiled.get_or_init(|| rule).clone());
        };
        Ok(rule.as_ref().map(|rule| match rule.limit.clone() {
            None => rule.clone(),
            Some(limit) => {
                let limit = Some(Limit { scope: scope(&[site, &self.name]), ..limit });
                Arc::new(Rule { limit, ..Rule::clone(rule) })
            }
        }))
    }

    fn compile(
        &self,
        site: &str,
        all: &[Rc<Self>],
        role: Role,
        watched: &mut Watched,
    ) -> Result<Option<Rule>, Error> {
        let table = &self.table;
        let mut when = table.conditions();
        let mut unless = table.unless.as_ref().map(ConditionsTable::conditions).unwrap_or_default();
        let (action, params) = actions::compile(table, role, self.folder, watched)
            .map_err(|fault| self.error(&fault))?;
        let mut rule = Rule {
            name: self.name.as_str().into(),
            selective: !when.iter().chain(&unless).all(Condition::is_about_url),
            when: Arc::default(),
            unless: Arc::default(),
            limit: self.limit(site),
            action,
            params: params.into(),
            strength: value(&table.strength).unwrap_or(Strength::Cookie),
            ban: value(&table.ban).map(|span| span.0),
            emails: value(&table.emails),
            robots_tag: value(&table.robots_tag),
        };
        // A weaker pass must not excuse anyone from this rule's own challenge.
        let strength = if rule.challenges() { rule.strength } else { Strength::Redirect };
        for condition in when.iter_mut().chain(&mut unless) {
            if let Condition::Pass(test) = condition {
                test.strength = strength;
            }
        }
        (rule.when, rule.unless) = (when.into(), unless.into());
        let has_effect = rule.emails.is_some() || rule.robots_tag.is_some();
        if rule.limit.is_none() && rule.action.is_none() && !has_effect {
            let others =
                all.iter().map(|other| other.name.as_str()).filter(|name| *name != self.name);
            return Err(self.error(&match suggest::closest(&self.name, others) {
                Some(name) => format!("does nothing\ndid you mean to change the rule `{name}`?"),
                None => "does nothing\ngive it an `action`, a `limit`, `emails` or `robots_tag`"
                    .to_owned(),
            }));
        }
        match self.contradiction(&rule) {
            Some(fault) => Err(self.error(fault)),
            None => Ok(Some(rule).filter(|_| table.enabled != Some(false))),
        }
    }

    fn contradiction(&self, rule: &Rule) -> Option<&'static str> {
        let (table, limit, is_flood) =
            (&self.table, rule.limit.as_ref(), self.stage == Stage::Flood);
        let tunes_limit = table.burst.is_some() || table.per.is_some() || table.over.is_some();
        let counts_others = limit.is_some_and(|limit| limit.per != Per::Ip || limit.challenges);
        let can_share = !is_flood && limit.is_some_and(|limit| !limit.challenges);
        Some(if tunes_limit && limit.is_none() {
            "has `burst`, `per` or `over` but no `limit`\nadd one, such as limit = \"30/m\""
        } else if limit.is_some() && rule.action == Some(Action::Block) {
            "would block even within its limit\ndrop `action`: requests over a limit get 429"
        } else if table.strength.is_some() && !rule.challenges() {
            "has a `strength` but no challenge\nadd action = \"challenge\" or over = \"challenge\""
        } else if is_flood && rule.challenges() {
            "cannot challenge, since it counts every request\nadd a rule of your own with over = \"challenge\""
        } else if table.shared == Some(true) && !can_share {
            "cannot be shared\nonly a plain `limit` can; `flood` and challenges count per instance, so that browsers never wait"
        } else if rule.ban.is_some() && counts_others {
            "could ban an address for others' requests\nuse `ban` with a plain limit per \"ip\""
        } else {
            return None;
        })
    }

    /// For `crawler-pace`, its limit alone for unverified `search` and `ads` claims, per network.
    /// It is a rule apart, so that no change to `crawler-pace` reaches a verified search engine or
    /// does more than slow an unverified one.
    pub fn pace_for_claims(&self, site: &str) -> Option<Rule> {
        let table = &self.table;
        if self.name != "crawler-pace" || table.enabled == Some(false) {
            return None;
        }
        let mut when = table.conditions();
        // A rule that no longer covers unknown crawlers is meant for certain ones only.
        let classes = when.iter_mut().find_map(|condition| match condition {
            Condition::Classes(classes) if classes.contains(&Class::Crawler) => Some(classes),
            _ => None,
        })?;
        *classes = [Class::Search, Class::Ads]
            .into_iter()
            .filter(|class| !classes.contains(class))
            .collect();
        when.push(Condition::Identity(vec![Identity::Unverified, Identity::Impostor]));
        when.push(Condition::Public(true));
        let limit = Limit {
            per: Per::Network,
            challenges: false,
            scope: scope(&[site, &self.name, "claims"]),
            text: format!("{} per network, for an unverified name", table.limit.as_ref()?.text)
                .into(),
            ..self.limit(site)?
        };
        Some(Rule {
            name: self.name.as_str().into(),
            when: when.into(),
            unless: table.unless.iter().flat_map(ConditionsTable::conditions).collect(),
            limit: Some(limit),
            action: None,
            params: Arc::default(),
            strength: Strength::Cookie,
            ban: None,
            emails: None,
            robots_tag: None,
            selective: true,
        })
    }

    fn limit(&self, site: &str) -> Option<Limit> {
        let table = &self.table;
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
}
