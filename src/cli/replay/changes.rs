//! What an edit changes for one request.

use crate::engine::decide::Verdict;
use crate::engine::policy::Action;

/// The treatment before and after. A different reason for the same treatment is no change.
pub fn between(old: &Verdict, new: &Verdict) -> Option<[String; 2]> {
    let describe = |verdict: &Verdict| match verdict.action() {
        Action::Allow => treatment(verdict),
        _ => format!("{} ({})", treatment(verdict), verdict.ruling.reason),
    };
    (treatment(old) != treatment(new)).then(|| [old, new].map(describe))
}

fn treatment(verdict: &Verdict) -> String {
    let effects = verdict.effects.as_ref().filter(|_| verdict.status().is_none());
    let parts = [
        effects.and_then(|effects| effects.emails).map(|emails| format!("emails: {emails}")),
        effects
            .filter(|effects| !effects.robots_tags.is_empty())
            .map(|effects| format!("robots_tag: {:?}", effects.robots_tags)),
        effects.filter(|effects| effects.bound_crawler.is_some()).map(|_| "page rules".to_owned()),
    ];
    parts
        .into_iter()
        .flatten()
        .fold(verdict.action().to_string(), |text, part| format!("{text}, {part}"))
}
