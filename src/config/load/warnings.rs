//! Settings that are valid, but probably mistakes.

use ipnet::IpNet;

use crate::config::input::Source;
use crate::config::schema::{BlockTable, Error, RuleTable, Trusted, value, values};
use crate::engine::agent::{AgentPattern, Catalogue, Class, Identity};
use crate::engine::net::networks;
use crate::engine::policy::{Action, Policy};
use crate::engine::published::{Content, PublishedList};
use crate::engine::text::Words;

/// A pasted list of thousands would otherwise bury every other warning.
const MAX_NAME_WARNINGS: usize = 20;
/// A shorter prefix is probably a typo.
const MIN_PREFIX: u8 = 8;

pub fn collect(sources: &[Source], policy: &Policy) -> Vec<Error> {
    let (mut warnings, catalogue) = (super::dead_rules::find(sources, policy), &policy.catalogue);
    for list in policy.published_lists() {
        warnings.extend(of_agent_file(list, policy));
    }
    for source in sources {
        let keys = &source.keys;
        warnings.extend_from_slice(&source.ignored_variables);
        let sites = || keys.site.iter().map(|site| site.get_ref());
        let blocks = || sites().filter_map(|site| site.block.as_ref()).chain([&keys.block]);
        let allows = sites().filter_map(|site| site.allow.as_ref()).chain([&keys.allow]);
        warnings.extend(blocks().flat_map(|block| of_names(source, block, catalogue)));
        for rule in keys.rule.iter().chain(sites().flat_map(|site| &site.rule)) {
            let messages = of_rule(rule.get_ref(), catalogue).into_iter();
            warnings.extend(messages.map(|message| source.error(rule.span(), message)));
        }
        let blocked = blocks().map(|block| ("[block]", &block.ips));
        for (table, ranges) in blocked.chain(allows.map(|allow| ("[allow]", &allow.ips))) {
            let faults = values(ranges).filter_map(|range| too_wide(range.0));
            warnings.extend(
                faults.map(|fault| Error::new(format!("{}: {table} {fault}", source.name))),
            );
        }
        let is_everyone = |trusted| matches!(trusted, Trusted::Ranges(ranges) if ranges.iter().any(|range| range.prefix_len() < 2));
        if values(&keys.trusted_proxies).any(is_everyone) {
            let message = "`trusted_proxies` trusts everyone, so any client can forge its address and per-address limits are off";
            warnings.push(Error::new(format!(
                "{}: {message}\nlist only your own proxies",
                source.name
            )));
        }
    }
    warnings
}

fn too_wide(range: IpNet) -> Option<String> {
    let is_private = || networks::ranges(networks::PRIVATE).any(|private| private.contains(&range));
    (range.prefix_len() < MIN_PREFIX && !is_private()).then(|| {
        format!("ips holds {range}, a large part of the internet\ncheck the prefix length")
    })
}

fn of_names(source: &Source, block: &BlockTable, catalogue: &Catalogue) -> Vec<Error> {
    let agents = block.agents.iter().filter_map(|agent| {
        let name = &agent.text;
        Some((agent.span(), too_broad(name).or_else(|| mistyped(name, catalogue))?))
    });
    let excepted = block.except.iter().filter_map(|name| {
        let text = &name.text;
        let unknown = || format!("`{text}` is not in the catalogue, so anyone may claim it\n`crawlgate crawlers` lists the names");
        catalogue.named(text).is_none().then(|| (name.span(), mistyped(text, catalogue).unwrap_or_else(unknown)))
    });
    excepted
        .chain(agents)
        .take(MAX_NAME_WARNINGS)
        .map(|(span, message)| source.error(span, message))
        .collect()
}

fn of_agent_file(list: &PublishedList, policy: &Policy) -> Vec<Error> {
    let snapshot = list.snapshot.load();
    let Some(Content::Agents(agents)) = snapshot.as_deref().map(|snapshot| &snapshot.content)
    else {
        return Vec::new();
    };
    let skipped = agents.too_broad.iter().filter_map(|name| {
        Some(format!("`{}` is skipped, since it matches {}\nremove it", name.0, name.bystanders()?))
    });
    let blocks = || policy.sites.blocks().chain([&policy.block]);
    let engines = policy.catalogue.entries().iter().filter(|entry| {
        entry.class == Class::Search
            && !blocks().any(|block| block.excepts(&entry.name))
            && entry
                .agents
                .iter()
                .any(|agent| agents.names.find(&Words::new(agent.as_bytes())).is_some())
    });
    let engines: Vec<_> = engines.map(|entry| entry.name.as_str()).collect();
    let engines = (!engines.is_empty()).then(|| {
        format!(
            "it blocks the search engines {}\nto keep them, name them in [block] except",
            engines.join(", ")
        )
    });
    let messages = skipped.take(MAX_NAME_WARNINGS).chain(engines);
    messages.map(|message| Error::new(format!("{}: {message}", list.label()))).collect()
}

fn too_broad(name: &str) -> Option<String> {
    let who = AgentPattern(name.to_owned()).bystanders()?;
    Some(format!("`{name}` blocks {who}\nuse a word that only the bot sends"))
}

fn mistyped(name: &str, catalogue: &Catalogue) -> Option<String> {
    if name.contains(',') && !name.contains('(') {
        return Some(format!("`{name}` is read as one name\ngive each name quotes of its own"));
    }
    if catalogue.named(name).is_some_and(|entry| entry.agents.is_empty()) {
        return Some(format!(
            "`{name}` has no User-Agent of its own, so it matches nobody\nname it in robots.txt instead"
        ));
    }
    let known = catalogue.suggest_name(name)?;
    Some(format!(
        "`{name}` does not match {known}, since names match as whole words\ndid you mean `{known}`?"
    ))
}

fn of_rule(rule: &RuleTable, catalogue: &Catalogue) -> Vec<String> {
    let mut messages: Vec<_> =
        rule.agents.iter().flatten().filter_map(|name| mistyped(&name.text, catalogue)).collect();
    for name in values(rule.crawlers.iter().flatten()).filter(|name| name != "*") {
        let is_operator = catalogue.named(&name).is_none()
            && catalogue.entries().iter().any(|entry| entry.operator.as_ref() == Some(&name));
        let no_name = || {
            format!(
                "`{name}` is no crawler's name\n`crawlgate crawlers` lists the names; `agents` takes wildcards"
            )
        };
        messages.extend(
            mistyped(&name, catalogue)
                .or_else(|| (is_operator || name.contains(['*', '/'])).then(no_name)),
        );
    }
    for path in
        rule.paths.iter().flatten().filter(|path| path.text.len() > 3 && path.text.ends_with("/.*"))
    {
        messages.push(format!("`{}` matches only names that start with a dot\na path is a prefix already, so drop the `.*`", path.text));
    }
    let action = value(&rule.action).map(|action| action.0);
    let identities: Vec<_> = values(rule.identity.iter().flatten()).collect();
    let keys = rule.written();
    let only_by_identity =
        keys.keys().all(|key| ["name", "action", "identity"].contains(&key.as_str()));
    if action == Some(Action::Block)
        && only_by_identity
        && identities.contains(&Identity::Unverified)
    {
        messages.push("every browser is `unverified`, so this rule blocks people\nadd `classes` or `crawlers`".to_owned());
    }
    if action == Some(Action::Block) {
        messages.extend(rule.agents.iter().flatten().filter_map(|name| too_broad(&name.text)));
        messages.extend(values(rule.ips.iter().flatten()).filter_map(|range| too_wide(range.0)));
    }
    if action == Some(Action::Allow)
        && rule.identity.is_none()
        && values(rule.classes.iter().flatten()).any(Class::crawls)
    {
        messages.push("this rule admits anyone who uses the name of a crawler that cannot be verified\nadd identity = [\"verified\"]".to_owned());
    }
    messages
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_wide_range_is_no_mistake_if_it_is_all_private() {
        for (range, warns) in [("fc00::/7", false), ("fc00::/6", true), ("0.0.0.0/7", true)] {
            assert_eq!(super::too_wide(range.parse().unwrap()).is_some(), warns, "{range}");
        }
    }
}
