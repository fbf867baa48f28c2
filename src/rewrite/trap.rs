//! The link that leads to the trap.

use futures_util::StreamExt;

use super::stream::Chunks;

/// Appends the link. It is empty, hidden and out of the tab order, so that no person meets it.
pub fn with_link(page: Chunks, path: &str) -> Chunks {
    let link = format!(
        "<a href=\"{path}\" rel=\"nofollow\" hidden aria-hidden=\"true\" tabindex=\"-1\"></a>"
    );
    page.chain(futures_util::stream::iter([Ok(link.into())])).boxed()
}
