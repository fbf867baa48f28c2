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
    let mut text = verdict.action().to_string();
    if let Some(effects) = verdict.effects.as_ref().filter(|_| verdict.status().is_none()) {
        let tags = &effects.robots_tags;
        text.extend(effects.emails.map(|emails| format!(", emails: {emails}")));
        text.extend((!tags.is_empty()).then(|| format!(", robots_tag: {tags:?}")));
        text.extend(effects.bound_crawler.is_some().then_some(", page rules"));
    }
    text
}
