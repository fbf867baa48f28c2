//! Whether a rule matches a request.

use http::Method;

use super::Visit;
use super::conditions::Purpose;
use crate::engine::agent::Class;
use crate::engine::policy::{Action, Condition, Rule};
use crate::engine::request::{Known, Path};

/// What first stops the rule from matching, such as a condition's key.
#[inline]
pub fn mismatch(rule: &Rule, visit: &Visit) -> Option<&'static str> {
    if let Some(obstacle) = obstacle(rule, visit) {
        return Some(obstacle);
    }
    let purpose = if exempts(rule) { Purpose::Exemption } else { Purpose::Restriction };
    if let Some(failed) = rule.when.iter().find(|condition| fails(condition, visit, purpose)) {
        return Some(failed.key());
    }
    if lacks_proof(rule, visit) {
        return Some("the name is not verified");
    }
    let may_be_excused = may_be_excused(rule, visit);
    if may_be_excused && is_decidable(&rule.unless, visit) {
        return Some("unless");
    }
    let uncertain = may_be_excused || !is_decidable(&rule.when, visit);
    uncertain.then(|| *visit.uncertain.get_or_init(|| "the log does not say"))
}

/// Whether a decoy's links, which change only the query, would lead back to this rule.
pub fn covers_other_queries(rule: &Rule, visit: &Visit) -> bool {
    let link = Path::new(&format!("{}?page=a", visit.request.path()));
    rule.when.iter().all(|condition| match condition {
        Condition::Paths(paths) => paths.catches(&link),
        Condition::Disallowed(wanted) => visit.star_disallows(&link) == *wanted,
        _ => true,
    })
}

/// Why the rule's action could not be carried out, whatever its conditions say.
fn obstacle(rule: &Rule, visit: &Visit) -> Option<&'static str> {
    match rule.action {
        Some(Action::Redirect)
            if rule.params.to.contains("{host}") && visit.request.host().is_empty() =>
        {
            Some("the request has no Host")
        }
        Some(Action::Redirect) if leads_here(&rule.params.to, visit) => {
            Some("it is the redirect's own target")
        }
        _ => (rule.challenges() && !can_challenge(rule, visit)).then_some("not a page load"),
    }
}

/// Whether a challenge applies to this request. A crawler's name is no way round one, but an
/// unproved search engine may be the real one, so it is challenged only past a limit. A rule that
/// asks about `pass` applies to whatever claims to be a browser.
fn can_challenge(rule: &Rule, visit: &Visit) -> bool {
    let spared = rule.action == Some(Action::Challenge) && visit.agent.class.affects_ranking();
    visit.page_load
        || (visit.agent.class == Class::Browser && rule.asks("pass"))
        || (visit.is_unproved_crawler() && visit.request.method == Method::GET && !spared)
}

fn lacks_proof(rule: &Rule, visit: &Visit) -> bool {
    let grants_privilege = matches!(rule.action, Some(Action::Allow | Action::Route));
    grants_privilege && visit.unproved_methods().is_some() && rule.when.iter().any(picks_by_name)
}

/// Whether `unless` holds, as far as can be told.
fn may_be_excused(rule: &Rule, visit: &Visit) -> bool {
    let purpose = if exempts(rule) { Purpose::Restriction } else { Purpose::Exemption };
    // An exemption from a rule that applies to browsers is a privilege too.
    let lacks_proof = |condition: &Condition| {
        let spares_browsers =
            matches!(condition, Condition::Classes(classes) if classes.contains(&Class::Browser));
        purpose == Purpose::Exemption
            && picks_by_name(condition)
            && !spares_browsers
            && !rule.when.iter().any(picks_by_name)
            && visit.unproved_methods().is_some()
    };
    !rule.unless.is_empty()
        && !rule.unless.iter().any(|one| fails(one, visit, purpose) || lacks_proof(one))
}

fn exempts(rule: &Rule) -> bool {
    rule.action == Some(Action::Allow)
}

fn picks_by_name(condition: &Condition) -> bool {
    matches!(condition, Condition::Crawlers(_) | Condition::Classes(_) | Condition::Agents(_))
}

#[inline]
fn fails(condition: &Condition, visit: &Visit, purpose: Purpose) -> bool {
    is_decidable(std::slice::from_ref(condition), visit) && !condition.holds(visit, purpose)
}

/// Whether the request says enough to tell. Only a log can leave a condition open.
#[inline]
fn is_decidable(conditions: &[Condition], visit: &Visit) -> bool {
    let is_known = |one: &Condition| {
        one.is_logged(&visit.request)
            || (matches!(one, Condition::Posing(_)) && visit.posing.is_some())
    };
    visit.request.known == Known::All || conditions.iter().all(is_known)
}

/// Whether a redirect within the site could have sent the client to this target.
fn leads_here(to: &str, visit: &Visit) -> bool {
    let own_origin = if visit.https { "https://{host}" } else { "http://{host}" };
    let (to, target) = match to.strip_prefix(own_origin) {
        Some("{path}" | "/{path}") => return true,
        rest => (rest.unwrap_or(to), visit.request.target),
    };
    let to = to.split('#').next().unwrap_or_default();
    match to.split_once("{path}") {
        Some((start, _)) if start.contains('?') => target.starts_with(start),
        Some((start, _)) => {
            start.len() > 1
                && target
                    .strip_prefix(start.trim_end_matches('/'))
                    .is_some_and(|rest| rest.starts_with('/'))
        }
        None => target == to,
    }
}
