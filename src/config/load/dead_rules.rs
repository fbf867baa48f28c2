//! Rules that can never match, because an earlier step takes all their requests.

use std::collections::HashMap;

use toml::{Spanned, Value};

use crate::config::input::{Source, site_tables};
use crate::config::schema::{
    AllowTable, BlockTable, Error, List, RuleTable, SiteTable, value, values,
};
use crate::engine::net::parse_range;
use crate::engine::policy::{Action, Block, Policy, Site};

/// Each rule is compared with no more earlier ones than this, so that loading stays linear.
const MAX_STEPS: usize = 300;

/// A condition's key, with its entries as written.
type Written = (&'static str, Vec<String>);

/// A step that ends the decision for every request that meets its conditions.
#[derive(Clone)]
struct Step {
    name: String,
    when: Vec<Written>,
}

pub fn find(sources: &[Source], policy: &Policy) -> Vec<Error> {
    let shared: Vec<_> =
        sources.iter().flat_map(|source| rules(source, &source.keys.rule)).collect();
    let of_file = |file: &Source| list_steps(Some(&file.keys.allow), Some(&file.keys.block));
    let lists: Vec<_> = sources.iter().flat_map(of_file).collect();
    let mut warnings = in_site(&shared, lists.clone(), &policy.sites.main, policy);
    for (site, (source, keys)) in policy.sites.others.iter().zip(site_tables(sources)) {
        let SiteTable { allow, block, rule, .. } = keys.get_ref();
        // One that changes a top-level rule holds only some of its keys.
        let is_new =
            |rule: &RuleTable| shared.iter().all(|(_, other)| name(other.get_ref()) != name(rule));
        let own: Vec<_> = rules(source, rule).filter(|(_, rule)| is_new(rule.get_ref())).collect();
        if own.is_empty() {
            continue;
        }
        let steps = [lists.clone(), list_steps(allow.as_ref(), block.as_ref())].concat();
        warnings.extend(in_site(&own, steps, site, policy));
    }
    warnings
}

fn rules<'a>(
    source: &'a Source,
    rules: &'a [Spanned<RuleTable>],
) -> impl Iterator<Item = (&'a Source, &'a Spanned<RuleTable>)> {
    rules.iter().map(move |rule| (source, rule))
}

fn name(rule: &RuleTable) -> String {
    value(&rule.name).unwrap_or_default()
}

fn list_steps(allow: Option<&AllowTable>, block: Option<&BlockTable>) -> Vec<Step> {
    fn step<T>(table: &str, key: &'static str, list: &List<T>) -> Step {
        let entries = list.iter().map(|entry| entry.text.clone()).collect();
        Step { name: format!("[{table}] {key}"), when: vec![(key, entries)] }
    }
    let allowed = allow
        .into_iter()
        .flat_map(|allow| [step("allow", "ips", &allow.ips), step("allow", "paths", &allow.paths)]);
    allowed.chain(block.map(|block| step("block", "ips", &block.ips))).collect()
}

fn in_site(
    rules: &[(&Source, &Spanned<RuleTable>)],
    mut steps: Vec<Step>,
    site: &Site,
    policy: &Policy,
) -> Vec<Error> {
    let mut warnings = Vec::new();
    let blocks: Vec<_> = site.block.iter().chain([&policy.block]).collect();
    let by_name: HashMap<_, _> = site.own_rules.iter().map(|rule| (&*rule.name, rule)).collect();
    for (source, written) in rules {
        let (table, name) = (written.get_ref(), name(written.get_ref()));
        let Some(rule) = by_name.get(&*name) else { continue };
        let keys = table.written();
        let when: Vec<Written> = rule
            .when
            .iter()
            .map(|condition| (condition.key(), entries(keys.get(condition.key()))))
            .collect();
        let fault = if let Some((key, _)) = when.iter().find(|(_, entries)| entries.is_empty()) {
            Some(format!("its `{key}` is empty\nadd an entry, or remove the key"))
        } else if names_are_blocked(table, &blocks, policy) {
            Some("[block] refuses its clients first\nnarrow [block], or spare a name with [block] except".to_owned())
        } else {
            let earlier = steps.iter().find(|step| {
                step.when.iter().all(|wide| when.iter().any(|narrow| covers(wide, narrow)))
            });
            earlier.map(|step| {
                format!(
                    "{} takes all its requests first\nnarrow that, or change the order",
                    step.name
                )
            })
        };
        warnings.extend(fault.map(|fault| {
            source.error(written.span(), format!("rule `{name}` can never match: {fault}"))
        }));
        let is_final = match rule.action {
            // These leave an unproved name to later rules.
            Some(Action::Allow | Action::Route) => {
                !["crawlers", "classes", "agents"].iter().any(|key| rule.asks(key))
            }
            Some(Action::Block | Action::Serve | Action::Decoy | Action::Markdown) => true,
            Some(Action::Redirect) => {
                !rule.params.to.starts_with('/') && !rule.params.to.contains("{host}")
            }
            _ => false,
        };
        if is_final && steps.len() < MAX_STEPS && rule.unless.is_empty() && !rule.challenges() {
            steps.push(Step { name: format!("rule `{name}`"), when });
        }
    }
    warnings
}

fn entries(value: Option<&Value>) -> Vec<String> {
    match value {
        Some(Value::Array(items)) => items.iter().flat_map(|item| entries(Some(item))).collect(),
        Some(Value::String(text)) => vec![text.clone()],
        other => other.iter().map(ToString::to_string).collect(),
    }
}

/// Whether `wide` holds wherever `narrow` does.
fn covers((key, wide): &Written, (other_key, narrow): &Written) -> bool {
    let includes = |wide: &String, narrow: &String| match *key {
        "paths" => wide == narrow || (!wide.ends_with('$') && narrow.starts_with(wide)),
        "ips" => {
            matches!((parse_range(wide), parse_range(narrow)), (Ok(wide), Ok(narrow)) if wide.contains(&narrow))
        }
        "cookies" => wide == narrow,
        // Its meaning depends on the rule's strength.
        "pass" => false,
        _ => wide.eq_ignore_ascii_case(narrow),
    };
    key == other_key && narrow.iter().all(|narrow| wide.iter().any(|wide| includes(wide, narrow)))
}

fn names_are_blocked(rule: &RuleTable, blocks: &[&Block], policy: &Policy) -> bool {
    let has_class = |class| blocks.iter().any(|block| block.classes.contains(&class));
    let is_blocked = |name: &str| {
        !name.contains('*') && Block::refuse(blocks, policy.catalogue.named(name), name)
    };
    let spares_none = blocks.iter().all(|block| block.except.is_empty());
    rule.classes.as_ref().is_some_and(|classes| spares_none && values(classes).all(has_class))
        || rule
            .crawlers
            .as_ref()
            .is_some_and(|names| names.iter().all(|name| is_blocked(&name.text)))
        || rule.agents.as_ref().is_some_and(|names| names.iter().all(|name| is_blocked(&name.text)))
}
