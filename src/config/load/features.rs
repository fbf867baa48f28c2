//! Settings that need a Cargo feature which this build lacks.

use crate::config::input::Source;
use crate::config::schema::{Error, List, RuleTable, value, values};
use crate::engine::agent::{Catalogue, Class, Identity};
use crate::engine::policy::{Action, Emails};

/// Fails where a setting would change who gets what. Gives warnings where it only goes unused.
pub fn check(sources: &[Source], catalogue: &Catalogue) -> Result<Vec<Error>, Error> {
    sources.iter().try_for_each(|source| check_file(source, catalogue))?;
    let (main, mut warnings) = (&sources[0], Vec::new());
    let (admin, history) = (&main.keys.admin, &main.keys.history);
    let has_token = admin.token.is_some() || admin.token_file.is_some();
    if !cfg!(feature = "dashboard") && (has_token || !admin.hosts.is_empty()) {
        warnings.push(lacks(main, "[admin]", "dashboard"));
    }
    if !cfg!(feature = "history") && *history != Default::default() {
        warnings.push(lacks(main, "[history]", "history"));
    }
    Ok(warnings)
}

fn check_file(source: &Source, catalogue: &Catalogue) -> Result<(), Error> {
    let keys = &source.keys;
    let sites = || keys.site.iter().map(|site| site.get_ref());
    for rule in keys.rule.iter().chain(sites().flat_map(|site| &site.rule)) {
        if let Some((what, feature)) = lacked_by(rule.get_ref(), catalogue) {
            return Err(source.error(rule.span(), message(what, feature)));
        }
    }
    let mut robots = sites().map(|site| &site.robots).chain([&keys.robots]);
    if !cfg!(feature = "html") && robots.any(|robots| robots.meta == Some(true)) {
        return Err(lacks(source, "[robots] meta", "html"));
    }
    if cfg!(feature = "dns") {
        return Ok(());
    }
    let mut suffixes = keys.crawlers.values().flat_map(|crawler| &crawler.get_ref().dns).flatten();
    if !keys.verify.dns.is_empty() || suffixes.next().is_some() {
        return Err(lacks(source, "`dns`", "dns"));
    }
    // `except` needs a proof, so it would leave the real crawler blocked.
    let blocks = sites().filter_map(|site| site.block.as_ref()).chain([&keys.block]);
    match blocks.flat_map(|block| &block.except).find(|name| needs_dns(&name.text, catalogue)) {
        Some(name) => Err(source.error(name.span(), message("proving this name", "dns"))),
        None => Ok(()),
    }
}

fn needs_dns(name: &str, catalogue: &Catalogue) -> bool {
    catalogue.named(name).is_some_and(|entry| !entry.methods.dns.is_empty())
}

/// What the rule asks for in vain, and its feature.
fn lacked_by(rule: &RuleTable, catalogue: &Catalogue) -> Option<(&'static str, &'static str)> {
    let action = value(&rule.action).map(|action| action.0);
    // An exemption by name needs a proof too.
    let picks_search = |classes: &Option<List<Class>>, names: &Option<List<String>>| {
        let has = |wanted: fn(Class) -> bool| values(classes.iter().flatten()).any(wanted);
        has(Class::affects_ranking) && !has(|class| class == Class::Browser)
            || names.iter().flatten().any(|name| needs_dns(&name.text, catalogue))
    };
    let exempts_search = match action {
        Some(Action::Allow) => picks_search(&rule.classes, &rule.crawlers),
        _ => {
            rule.unless
                .as_ref()
                .is_some_and(|unless| picks_search(&unless.classes, &unless.crawlers))
                && rule.classes.is_none()
                && rule.crawlers.is_none()
                && rule.agents.is_none()
        }
    };
    let tests_proof = |identities: &Option<List<Identity>>| {
        let has = |wanted| values(identities.iter().flatten()).any(|one| one == wanted);
        has(Identity::Verified) != has(Identity::Unverified)
    };
    let unless = rule.unless.as_ref().is_some_and(|unless| tests_proof(&unless.identity));
    let meets_search =
        rule.classes.as_ref().is_none_or(|all| values(all).any(Class::affects_ranking));
    if !cfg!(feature = "markdown") && action == Some(Action::Markdown) {
        Some(("action = \"markdown\"", "markdown"))
    } else if !cfg!(feature = "html") && value(&rule.emails) == Some(Emails::Obfuscate) {
        Some(("emails = \"obfuscate\"", "html"))
    } else if !cfg!(feature = "dns") && meets_search && (tests_proof(&rule.identity) || unless) {
        Some(("telling real search engines by `identity`", "dns"))
    } else if !cfg!(feature = "dns") && exempts_search {
        Some(("exempting real search engines", "dns"))
    } else {
        None
    }
}

fn lacks(source: &Source, what: &str, feature: &str) -> Error {
    Error::new(format!("{}: {}", source.name, message(what, feature)))
}

fn message(what: &str, feature: &str) -> String {
    format!("{what} needs a feature that this build lacks\nturn on crawlgate's `{feature}` feature")
}
