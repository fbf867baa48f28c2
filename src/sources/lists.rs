//! Keeping published lists and key directories fresh.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::watch;

use super::connect::Reach;
use super::fetch::{self, Limits};
use crate::engine::published::{Content, Format, NEVER, PublishedList, Snapshot};
use crate::engine::time::{DAY_SECONDS, Moment};

const LIST: Limits = Limits { bytes: 32 << 20, time: Duration::from_secs(30), redirects: 5 };
/// A directory speaks only for its own origin, so it may not redirect.
const DIRECTORY: Limits = Limits { bytes: 256 << 10, time: Duration::from_secs(10), redirects: 0 };
/// Keys are rotated and revoked faster than ranges move.
const KEYS_FRESH_SECONDS: u64 = 3_600;
const RETRY_SECONDS: u64 = 300;

#[derive(Debug, Default)]
pub struct ListFetcher {
    /// Signalled whenever a fetch ends.
    ended: watch::Sender<()>,
}

impl ListFetcher {
    /// Starts a fetch in the background if one is due.
    pub fn refresh(&self, list: &Arc<PublishedList>, now: Moment) {
        let due = list.due.load(Relaxed);
        if due <= now.0
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
            && list.due.compare_exchange(due, NEVER, Relaxed, Relaxed).is_ok()
        {
            let mut fetch = Fetch { list: list.clone(), next_due: due, ended: self.ended.clone() };
            runtime.spawn(async move {
                let result = download(&fetch.list).await;
                fetch.store(result, now);
            });
        }
    }

    /// Waits, up to a timeout, until each list has had its first fetch.
    pub async fn first_attempts(&self, lists: &[Arc<PublishedList>], timeout: Duration) {
        let mut ended = self.ended.subscribe();
        let _ = tokio::time::timeout(
            timeout,
            ended.wait_for(|()| !lists.iter().any(|list| list.is_pending())),
        )
        .await;
    }
}

async fn download(list: &PublishedList) -> Result<Content, String> {
    let (format, url) =
        (list.format, url::Url::parse(&list.name).map_err(|error| error.to_string())?);
    let limits = if format == Format::Keys { DIRECTORY } else { LIST };
    let fetched = fetch::get(url.clone(), limits, Reach::Anywhere).await?;
    if fetched.status != http::StatusCode::OK {
        return Err(format!("the answer was {}", fetched.status));
    }
    if fetched.body.len() > limits.bytes {
        return Err(format!("the answer is over {} KiB", limits.bytes >> 10));
    }
    if url.scheme() == "https" && fetched.url.scheme() != "https" {
        return Err("it redirects to plain HTTP".to_owned());
    }
    let content = tokio::task::spawn_blocking(move || format.read(&fetched.body)).await;
    let content = content.map_err(|error| error.to_string())?;
    let content = content.map_err(|wrong| {
        format!("line {}: {}", wrong.line, wrong.message.lines().next().unwrap_or_default())
    })?;
    if content.len() == 0 { Err("it lists nothing".to_owned()) } else { Ok(content) }
}

/// A fetch under way. Dropping it schedules the next, so one lost with its runtime is retried.
struct Fetch {
    list: Arc<PublishedList>,
    next_due: u64,
    ended: watch::Sender<()>,
}

impl Fetch {
    fn store(&mut self, result: Result<Content, String>, now: Moment) {
        let list = &self.list;
        let next_in = match result {
            Ok(content) => {
                tracing::info!(url = list.label(), entries = content.len(), "fetched");
                list.snapshot.store(Some(Arc::new(Snapshot { content, fetched: Some(now) })));
                list.failure.store(None);
                if list.format == Format::Keys { KEYS_FRESH_SECONDS } else { DAY_SECONDS }
            }
            Err(failure) => {
                let effect = if list.snapshot.load().is_some() {
                    "the last good copy stays"
                } else {
                    "its check is off for now"
                };
                tracing::warn!(url = list.label(), failure, "cannot fetch; {effect}");
                list.failure.store(Some(Arc::new(failure)));
                RETRY_SECONDS
            }
        };
        self.next_due = Moment::from_seconds(now.seconds() + next_in).0;
    }
}

impl Drop for Fetch {
    fn drop(&mut self) {
        self.list.due.store(self.next_due, Relaxed);
        self.ended.send_replace(());
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use axum::body::Body;
    use axum::response::{IntoResponse, Redirect, Response};
    use http::StatusCode;

    use super::*;

    #[tokio::test]
    async fn a_bad_reply_keeps_the_last_good_list() {
        let endless =
            futures_util::stream::repeat(Ok::<_, Infallible>("192.0.2.1\n".repeat(100_000)));
        let replies: [(Response, Option<&str>); 7] = [
            (Redirect::temporary("/good").into_response(), None),
            ((StatusCode::INTERNAL_SERVER_ERROR, "192.0.2.1").into_response(), Some("500")),
            ("<!doctype html>\n192.0.2.1".into_response(), Some("not an address")),
            (r#"{"prefixes": []}"#.into_response(), Some("lists nothing")),
            (r#"{"prefixes": ["192.0.2.1""#.into_response(), Some("unreadable JSON")),
            (Body::from_stream(endless).into_response(), Some("is over")),
            (Redirect::temporary("file:///list").into_response(), Some("no web address")),
        ];
        let next = Arc::new(parking_lot::Mutex::new(None));
        let reply = next.clone();
        let app = axum::Router::new()
            .route("/good", axum::routing::get(async || "198.51.100.0/24"))
            .fallback(async move || -> Response { reply.lock().take().unwrap() });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let list = Arc::new(PublishedList::remote(
            &format!("http://{}/", listener.local_addr().unwrap()),
            Format::Ranges,
        ));
        tokio::spawn(axum::serve(listener, app).into_future());

        let lists = ListFetcher::default();
        for (day, (reply, failure)) in (0..).zip(replies) {
            *next.lock() = Some(reply);
            let (mut ended, now) =
                (lists.ended.subscribe(), Moment::from_seconds(day * DAY_SECONDS));
            lists.refresh(&list, now);
            ended.changed().await.unwrap();
            assert!(list.lists([198, 51, 100, 1].into()) && !list.lists([192, 0, 2, 1].into()));
            assert!(list.due.load(Relaxed) > now.0);
            let reported = list.failure.load_full();
            assert_eq!(reported.is_some(), failure.is_some(), "{reported:?}");
            assert!(
                reported.iter().zip(failure).all(|(reported, part)| reported.contains(part)),
                "{reported:?}"
            );
        }
    }
}
