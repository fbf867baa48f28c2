//! A page as Markdown. This builds a tree, so it has limits and runs off the reactor.

use std::cell::Cell;
use std::rc::Rc;

use encoding_rs::Encoding;
use futures_util::{StreamExt, TryStreamExt};
use htmd::options::{BulletListMarker, NestingDepthLimit, Options};
use http::StatusCode;
use lol_html::{HtmlRewriter, Settings, element, end_tag};
use tokio::sync::Semaphore;

use super::stream::{self, Chunks};
use super::{Refusal, failed};

const MAX_BYTES: usize = 2 << 20;
const MAX_DEPTH: usize = 128;
/// The pages that are read at once. They outnumber the trees, since a site may be slow to send one.
static BUFFERS: Semaphore = Semaphore::const_new(16);
/// Each takes many times its page's memory.
static TREES: Semaphore = Semaphore::const_new(4);

const INVISIBLE: [&str; 8] =
    ["head", "script", "style", "template", "svg", "iframe", "canvas", "object"];
/// Elements whose end tags may be left out, so a count of tags says nothing of their depth.
const SELF_ENDING: [&str; 11] =
    ["p", "li", "dd", "dt", "tr", "td", "th", "option", "a", "tbody", "thead"];

pub async fn convert(
    mut page: Chunks,
    charset: Option<&'static Encoding>,
) -> Result<Chunks, Refusal> {
    let (buffer, mut html) = (BUFFERS.acquire().await, Vec::new());
    while let Some(chunk) = page.try_next().await.map_err(failed)? {
        html.extend(chunk);
        if html.len() > MAX_BYTES {
            return Err(past_limit("is larger than 2 MiB"));
        }
    }
    let tree = TREES.acquire().await;
    let work = tokio::task::spawn_blocking(move || {
        let _permits = (buffer, tree);
        to_markdown(&html, charset)
    });
    Ok(stream::after(work.await.map_err(failed)??, futures_util::stream::empty().boxed()))
}

fn to_markdown(html: &[u8], charset: Option<&'static Encoding>) -> Result<String, Refusal> {
    let too_deep = || past_limit(&format!("nests elements more than {MAX_DEPTH} deep"));
    let declared = prescan(html).map_err(|_| too_deep())?;
    let text = charset.or(declared).unwrap_or(encoding_rs::UTF_8).decode(html).0;
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        // Padding repeats the widest cell on every row.
        pad_table_cells: false,
        nesting_depth_limit: NestingDepthLimit::Error(MAX_DEPTH),
        ..Options::default()
    };
    let converter = htmd::HtmlToMarkdown::builder().options(options).scripting_enabled(false);
    Ok(converter.skip_tags(INVISIBLE.into()).build().convert(&*text).map_err(|_| too_deep())?
        + "\n")
}

/// Finds the charset that the page declares. Fails on depth that would make parsing quadratic.
fn prescan(html: &[u8]) -> Result<Option<&'static Encoding>, lol_html::errors::RewritingError> {
    let (depth, mut charset) = (Rc::new(Cell::new(0)), None);
    let count = element!("*", |element| {
        if element.can_have_content() && !SELF_ENDING.contains(&element.tag_name().as_str()) {
            let depth = depth.clone();
            depth.set(depth.get() + 1);
            element.on_end_tag(end_tag!(move |_| {
                depth.set(depth.get() - 1);
                Ok(())
            }))?;
        }
        if depth.get() > 4 * MAX_DEPTH { Err("too deep".into()) } else { Ok(()) }
    });
    let meta = element!("meta", |meta| {
        let in_content = || {
            Some(meta.get_attribute("content")?.to_lowercase().split_once("charset=")?.1.to_owned())
        };
        let label = meta.get_attribute("charset").or_else(in_content);
        charset = charset.or(label
            .and_then(|label| Encoding::for_label(label.as_bytes()))
            .map(Encoding::output_encoding));
        Ok(())
    });
    let settings = Settings::new()
        .with_strict(false)
        .append_element_content_handler(count)
        .append_element_content_handler(meta);
    HtmlRewriter::new(settings, |_: &[u8]| {}).write(html)?;
    Ok(charset)
}

fn past_limit(fault: &str) -> Refusal {
    let reason = format!("this page is not available as Markdown: it {fault}");
    Refusal { status: StatusCode::NOT_ACCEPTABLE, reason }
}
