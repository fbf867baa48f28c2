//! One record for each request, however it ends.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::{Router, routing};
use crawlgate::{Action, Class, Gate, Record};
use futures_util::{FutureExt, StreamExt, stream};
use http_body_util::BodyExt;

use crate::support::*;

#[derive(Clone, Default)]
struct Records(Arc<Mutex<Vec<Record>>>);

impl Records {
    fn gate(&self, config: &str) -> Gate {
        let records = self.clone();
        let hook = move |record: &Record| records.0.lock().unwrap().push(record.clone());
        Gate::builder().toml(config).offline().on_finish(hook).build().unwrap()
    }

    #[track_caller]
    fn only(&self) -> Record {
        let mut records = std::mem::take(&mut *self.0.lock().unwrap());
        assert_eq!(records.len(), 1, "{records:?}");
        records.remove(0)
    }
}

/// Action, status, bytes, whether the site was asked, and whether it was cancelled.
fn summary(record: &Record) -> (Action, Option<u16>, u64, bool, bool) {
    let (status, asked) = (record.status().map(u16::from), record.site_time().is_some());
    (record.verdict().action(), status, record.bytes(), asked, record.cancelled())
}

async fn counts(gate: &Gate) -> Vec<String> {
    let metrics = get(CURL, "/metrics").with("host", "localhost").from("127.0.0.1");
    let metrics = metrics.to(&gate.dashboard()).await.text;
    let counts = metrics.lines().filter_map(|line| line.strip_prefix("crawlgate_requests_total"));
    counts.map(str::to_owned).collect()
}

#[tokio::test]
async fn a_record_has_the_final_action_status_and_bytes() {
    let records = Records::default();
    let app = records.gate("").wrap(site(PRIVATE));
    let served = get(CHROME, "/a?token=1").to(&app).await.bytes.len() as u64;
    let record = records.only();
    assert_eq!(summary(&record), (Action::Allow, Some(200), served, true, false));
    let texts = [record.method(), record.host(), record.path(), record.user_agent()];
    assert_eq!(texts, ["GET", "site.example", "/a", CHROME]);

    let refused = get(GPTBOT, "/private/").to(&app).await.bytes.len() as u64;
    assert_eq!(summary(&records.only()), (Action::Block, Some(403), refused, false, false));
    get(CHROME, "/a").method("HEAD").to(&app).await;
    assert_eq!(summary(&records.only()), (Action::Allow, Some(200), 0, true, false));
}

#[tokio::test]
async fn a_request_that_is_cancelled_at_any_step_has_one_record() {
    let records = Records::default();
    let endless = async || {
        Body::from_stream(stream::iter([Ok::<_, String>("start")]).chain(stream::pending()))
    };
    let site = Router::new().route("/stream", routing::get(endless));
    let app = records.gate("").wrap(site.fallback(std::future::pending::<()>));

    // The crawler waits for robots.txt, and the browser for the site.
    assert!(get(GPTBOT, "/").stream_to(&app).now_or_never().is_none());
    let record = records.only();
    assert_eq!(summary(&record), (Action::Allow, None, 0, false, true));
    assert_eq!(record.verdict().class(), Class::Ai);
    assert!(get(CHROME, "/").stream_to(&app).now_or_never().is_none());
    assert_eq!(summary(&records.only()), (Action::Allow, None, 0, true, true));

    let mut response = get(CHROME, "/stream").stream_to(&app).await;
    response.frame().await.unwrap().unwrap();
    assert!(records.0.lock().unwrap().is_empty());
    drop(response);
    assert_eq!(summary(&records.only()), (Action::Allow, Some(200), 5, true, true));
}

#[tokio::test(start_paused = true)]
async fn the_sites_time_ends_with_the_head_of_its_response() {
    let records = Records::default();
    let slow = async || {
        tokio::time::advance(Duration::from_secs(3)).await;
        "page"
    };
    let app = records.gate("").wrap(Router::new().route("/", routing::get(slow)));
    let response = get(CHROME, "/").stream_to(&app).await;
    tokio::time::advance(Duration::from_secs(60)).await;
    Reply::read(response).await;
    assert_eq!(records.only().site_time(), Some(Duration::from_secs(3)));
}

#[tokio::test]
async fn a_withheld_page_counts_once_and_not_as_allowed() {
    let records = Records::default();
    let gate = records.gate("robots.meta = true");
    assert!(counts(&gate).await.is_empty());
    let app = gate.wrap(page("<meta name=robots content=noindex>", &[]));
    let refused = get(GPTBOT, "/").to(&app).await.bytes.len() as u64;
    assert_eq!(summary(&records.only()), (Action::Withhold, Some(403), refused, true, false));
    let only = r#"{class="ai",action="withhold",identity="unverified",mode="enforce"} 1"#;
    assert_eq!(counts(&gate).await, [only]);
}

#[tokio::test]
async fn a_challenge_counts_once() {
    let rule = "rule = [{ name = 'all', action = 'challenge', strength = 'work' }]";
    let gate = gate(&format!("challenge.difficulty = 4\n{rule}"));
    assert!(counts(&gate).await.is_empty());
    let app = gate.wrap(site(""));
    let challenge = page_load("/").to(&app).await;
    assert_eq!(get(CHROME, "/?crawlgate-pass=script").to(&app).await.status, 200);
    assert_eq!(challenge.answer().to(&app).await.status, 303);
    let only = r#"{class="browser",action="challenge",identity="unverified",mode="enforce"} 1"#;
    assert_eq!(counts(&gate).await, [only]);
}

#[tokio::test]
async fn callers_of_decide_get_the_answer_and_a_record() {
    let rules = "block.classes = ['ai']\n\
        rule = [{ name = 'moved', paths = ['/old'], action = 'redirect', to = '/new{path}' }]";
    let records = Records::default();
    let (gate, observing) = (records.gate(rules), gate(&format!("mode = 'observe'\n{rules}")));
    let parts = |agent, target| get(agent, target).request.into_parts().0;

    let refusal = gate.decide(&parts(GPTBOT, "/")).await.response().unwrap();
    assert_has(&Reply::read(refusal).await.text, &["[block] classes: ai"]);
    assert_eq!(summary(&records.only()), (Action::Block, Some(403), 0, false, false));
    let redirect = gate.decide(&parts(CHROME, "/old?a")).await.response().unwrap();
    assert_eq!(redirect.headers()["location"], "/new/old?a");
    assert!(gate.decide(&parts(CHROME, "/")).await.response().is_none());
    assert!(observing.decide(&parts(GPTBOT, "/")).await.response().is_none());
}
