//! Holding a crawler to a page's own robots meta tags and `rel` attributes.

use std::sync::Arc;

use futures_util::TryStreamExt;
use lol_html::element;
use lol_html::send::{Element, Settings};
use parking_lot::Mutex;

use super::html::Html;
use super::stream::{self, Chunks, Filter};
use super::{Refusal, failed, withheld};
use crate::engine::robots::{BoundCrawler, Directives};

/// How much is read before the response starts. A later tag can only cut the connection.
const MAX_HEAD_BYTES: usize = 1 << 20;

struct Progress {
    directives: Directives,
    past_head: bool,
}

/// Reads the page's head into `directives`, and returns the page without the links not to follow.
pub async fn enforce(
    page: Chunks,
    crawler: &BoundCrawler,
    directives: &mut Directives,
) -> Result<Chunks, Refusal> {
    let progress =
        Arc::new(Mutex::new(Progress { directives: directives.clone(), past_head: false }));
    let (shared, crawler) = (progress.clone(), crawler.clone());
    let handler = element!("*", move |element: &mut Element| {
        let progress = &mut *shared.lock();
        inspect(element, &crawler, progress);
        progress.directives.withheld_by.map_or(Ok(()), |rule| Err(rule.into()))
    });
    let mut page =
        Html::new(Settings::new_send().append_element_content_handler(handler)).run(page);
    let mut head = Vec::new();
    let reading = async {
        while head.len() < MAX_HEAD_BYTES && !progress.lock().past_head {
            let Some(chunk) = page.try_next().await? else { break };
            head.extend(chunk);
        }
        std::io::Result::Ok(())
    };
    let outcome = reading.await.map_err(failed);
    *directives = progress.lock().directives.clone();
    match directives.withheld_by {
        Some(rule) => Err(withheld(rule)),
        None => outcome.map(|()| stream::after(head, page)),
    }
}

fn inspect(element: &mut Element, crawler: &BoundCrawler, progress: &mut Progress) {
    let tag = element.tag_name();
    match tag.as_str() {
        "meta" => {
            let name =
                element.get_attribute("name").or_else(|| element.get_attribute("http-equiv"));
            if let Some((name, content)) = name.zip(element.get_attribute("content")) {
                progress.directives.add_meta(&name, &content, crawler);
            }
        }
        "a" | "area" => {
            let rel = element.get_attribute("rel").unwrap_or_default().to_ascii_lowercase();
            let marked = rel
                .split([' ', ',', '\t', '\n'])
                .any(|word| matches!(word, "nofollow" | "ugc" | "sponsored"));
            if progress.directives.nofollow || (marked && crawler.obeys_general_rules) {
                element.remove_attribute("href");
            }
        }
        _ => {}
    }
    let in_head = [
        "html", "head", "meta", "title", "link", "base", "script", "style", "noscript", "template",
    ];
    progress.past_head |= !in_head.contains(&tag.as_str());
}
