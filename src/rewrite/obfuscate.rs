//! Addresses that people can read and click, but a pattern search does not find.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use encoding_rs::WINDOWS_1252;
use lol_html::html_content::{TextChunk, TextType};
use lol_html::send::{Element, Settings};
use lol_html::{HandlerResult, doc_comments, doc_text, element, end_tag};

use super::html::Html;
use super::scrub::{Scrubber, Style};

/// Hidden text is not shown, read aloud or copied, yet survives a harvester's stripping of tags.
const IN_TEXT: Style = Style::Split("<span hidden> </span>");
/// The word joiner, which has no width, for places that allow no markup.
const IN_PLAIN_TEXT: Style = Style::Split("&#8288;");

/// How many elements of some kind are open.
#[derive(Clone, Default)]
struct Depth(Arc<AtomicUsize>);

impl Depth {
    fn enter(&self, element: &mut Element) -> HandlerResult {
        if element.can_have_content() {
            let depth = self.0.clone();
            depth.fetch_add(1, Relaxed);
            element.on_end_tag(end_tag!(move |_| {
                depth.fetch_sub(1, Relaxed);
                Ok(())
            }))?;
        }
        Ok(())
    }

    fn is_inside(&self) -> bool {
        self.0.load(Relaxed) > 0
    }
}

pub fn obfuscator() -> Html {
    let (in_field, in_plain) = (Depth::default(), Depth::default());
    let (field, plain) = (in_field.clone(), in_plain.clone());
    let mut node: Option<Scrubber> = None;
    let mut on_text = move |chunk: &mut TextChunk| {
        let style = match chunk.text_type() {
            _ if in_field.is_inside() => return,
            TextType::Data if !in_plain.is_inside() => IN_TEXT,
            TextType::Data | TextType::RCData => IN_PLAIN_TEXT,
            _ => return,
        };
        let is_last = chunk.last_in_text_node();
        let text =
            scrubbed(node.get_or_insert_with(|| Scrubber::new(style)), chunk.as_str(), is_last);
        chunk.set_str(text);
        node.take_if(|_| is_last);
    };
    Html::new(
        Settings::new_send()
            .append_element_content_handler(element!(
                "textarea, select, datalist",
                move |e: &mut Element| field.enter(e)
            ))
            .append_element_content_handler(
                element!("svg, math", move |e: &mut Element| plain.enter(e))
            )
            .append_element_content_handler(element!("*", attributes))
            .append_document_content_handler(doc_text!(move |chunk| {
                on_text(chunk);
                Ok(())
            }))
            .append_document_content_handler(doc_comments!(|comment| {
                let (old, new) =
                    (comment.text(), scrubbed(&mut Scrubber::removing(), &comment.text(), true));
                if old != new && comment.set_text(&new).is_err() {
                    comment.remove();
                }
                Ok(())
            })),
    )
}

/// Obfuscates links and the attributes that people are shown: scripts and forms rely on the other attributes.
fn attributes(element: &mut Element) -> HandlerResult {
    let change = |attribute: &lol_html::html_content::Attribute| {
        let (name, old) = (attribute.name(), attribute.value());
        let style = match name.as_str() {
            "href" if !old.trim_start().to_ascii_lowercase().starts_with("javascript:") => {
                Style::PercentEncode
            }
            "title" | "alt" | "aria-label" | "placeholder" | "content" => IN_PLAIN_TEXT,
            _ => return None,
        };
        let new = scrubbed(&mut Scrubber::new(style), &old, true);
        (new != old).then_some((name, new))
    };
    for (name, value) in element.attributes().iter().filter_map(change).collect::<Vec<_>>() {
        element.set_attribute(&name, &value)?;
    }
    Ok(())
}

/// Scrubs the page's own bytes, one for each character, so that no cut falls inside one.
fn scrubbed(scrubber: &mut Scrubber, text: &str, is_last: bool) -> String {
    let bytes = scrubber.push(&WINDOWS_1252.encode(text).0, is_last);
    WINDOWS_1252.decode_without_bom_handling(&bytes).0.into_owned()
}
