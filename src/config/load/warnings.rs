//! Settings that are valid, but probably mistakes.

use ipnet::IpNet;

use crate::config::input::Source;
use crate::config::schema::{Error, RuleTable, Trusted, value, values};
use crate::engine::agent::{AgentList, AgentPattern, Catalogue, Class, Identity};
use crate::engine::net::networks;
use crate::engine::policy::Action;
use crate::engine::text::Words;

/// The words of common browsers. A name that matches would block most people.
const BROWSER: &str = "Mozilla/5.0 (Windows NT 10.0; Linux; Android; iPhone; Macintosh) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141 Firefox/140 Mobile Safari/537.36";
/// What search engines send besides their names.
const SEARCH_ENGINE: &str = "compatible; +http://www.google.com/bot.html +http://www.bing.com/";
/// A shorter prefix is probably a typo.
const MIN_PREFIX: u8 = 8;

pub fn collect(sources: &[Source], catalogue: &Catalogue) -> Vec<Error> {
    let mut warnings = Vec::new();
    for source in sources {
        let keys = &source.keys;
        for agent in &keys.block.agents {
            let name = &agent.get_ref().text;
            warnings.extend(
                too_broad(name)
                    .or_else(|| mistyped(name, catalogue))
                    .map(|message| source.error(agent.span(), message)),
            );
        }
        for rule in keys.rule.iter().chain(keys.site.iter().flat_map(|site| &site.get_ref().rule)) {
            warnings.extend(
                of_rule(rule.get_ref(), catalogue)
                    .into_iter()
                    .map(|message| source.error(rule.span(), message)),
            );
        }
        for (table, ranges) in [("[block]", &keys.block.ips), ("[allow]", &keys.allow.ips)] {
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

fn too_broad(name: &str) -> Option<String> {
    let list = AgentList::from_iter([AgentPattern(name.to_owned())]);
    let samples = [(BROWSER, "ordinary browsers"), (SEARCH_ENGINE, "search engines")];
    let (_, who) = samples
        .into_iter()
        .find(|(agent, _)| list.find(&Words::new(agent.as_bytes())).is_some())?;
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
    let keys = toml::Table::try_from(rule).unwrap_or_default();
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
