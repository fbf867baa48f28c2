//! Merging the user's rules into the built-in ones.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use toml::Spanned;

use crate::config::input::Source;
use crate::config::schema::{Error, RuleTable, value};
use crate::engine::policy::Rule;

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

/// A rule's keys, merged, and the place of the last table that set any.
#[derive(Clone)]
pub struct MergedRule<'s> {
    pub name: String,
    pub stage: Stage,
    pub(super) table: RuleTable,
    /// Whether it is a built-in rule that is off only until a configuration names it.
    is_dormant: bool,
    source: &'s Source,
    span: Range<usize>,
    /// Where a relative `file` starts.
    pub(super) folder: &'s Path,
    /// As the first site got it.
    pub(super) compiled: OnceCell<Option<Arc<Rule>>>,
}

pub fn built_in() -> Result<Source, Error> {
    Source::built_in("built-in rules", include_str!("../../../../config/rules.toml"))
}

/// The rules of all sites: the built-in ones, merged with those at the top level of each file.
pub fn top_level<'s>(
    built_in: &'s Source,
    sources: &'s [Source],
) -> Result<Vec<Rc<MergedRule<'s>>>, Error> {
    let tables = |source: &'s Source| source.keys.rule.iter().map(move |table| (source, table));
    let mut rules = Vec::new();
    merge(&mut rules, tables(built_in), Stage::Own)?;
    for rule in rules.iter_mut().map(Rc::make_mut) {
        rule.is_dormant = rule.table.enabled == Some(false);
        rule.stage = match rule.name.as_str() {
            "flood" => Stage::Flood,
            "harvesters" | "impostors" => Stage::BeforeRobots,
            _ => Stage::AfterRobots,
        };
    }
    merge(&mut rules, sources.iter().flat_map(tables), Stage::Own)?;
    Ok(rules)
}

/// Adds rules. One named like an existing rule changes only the keys it sets, and keeps that place.
pub fn merge<'s>(
    rules: &mut Vec<Rc<MergedRule<'s>>>,
    tables: impl Iterator<Item = (&'s Source, &'s Spanned<RuleTable>)>,
    stage: Stage,
) -> Result<(), Error> {
    let (mut names, mut places) = (HashMap::new(), None);
    for (source, table) in tables {
        let (span, table) = (table.span(), table.get_ref());
        let fail = |message: &str| Err(source.error(span.clone(), message));
        let Some(name) = value(&table.name).filter(|name| !name.is_empty()) else {
            return fail("this rule has no name\nadd name = \"...\"; logs and refusals cite it");
        };
        if let Some((earlier, folder)) = names.insert(name.clone(), (table, &source.folder)) {
            // The same rule, pasted twice.
            if earlier.written() == table.written()
                && (table.file.is_none() || *folder == source.folder)
            {
                continue;
            }
            return fail(&format!("two rules are named `{name}`\nrename one, or merge them"));
        }
        let places: &mut HashMap<_, _> = places
            .get_or_insert_with(|| rules.iter().map(|rule| rule.name.clone()).zip(0..).collect());
        match places.get(&name).map(|&place: &usize| Rc::make_mut(&mut rules[place])) {
            Some(rule) => {
                rule.compiled.take();
                if table.file.is_some() {
                    rule.folder = &source.folder;
                }
                if std::mem::take(&mut rule.is_dormant) {
                    rule.table.enabled = None;
                }
                rule.table.merge(table.clone());
                (rule.source, rule.span) = (source, span);
            }
            None => rules.push(Rc::new(MergedRule {
                name,
                stage,
                table: table.clone(),
                is_dormant: false,
                source,
                span,
                folder: &source.folder,
                compiled: OnceCell::new(),
            })),
        }
    }
    rules.sort_by_key(|rule| rule.stage);
    Ok(())
}

impl MergedRule<'_> {
    pub fn error(&self, message: &str) -> Error {
        self.source.error(self.span.clone(), format!("rule `{}` {message}", self.name))
    }

    /// Whether an earlier site has it just so.
    pub fn is_shared(&self) -> bool {
        self.compiled.get().is_some()
    }

    pub fn to_toml(&self) -> String {
        self.table.written().iter().fold("[[rule]]\n".to_owned(), |text, (key, value)| {
            text + &format!("{key} = {value}\n")
        })
    }
}
