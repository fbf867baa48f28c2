//! Renewals against a mock CA, on a fake clock.

use std::fs;
use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::{StatusCode, Uri};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::plan::{DAY, HOUR};
use super::renewal::Renewals;
use super::state::Acme;
use crate::config::{LoadOptions, Role, Root};
use crate::data_dir::DataDir;
use crate::engine::time::Moment;
use crate::gate::Gate;

/// 2030-01-01.
const START: i64 = 1_893_456_000;

#[derive(Default)]
struct Ca {
    url: String,
    /// Seconds since `START`, as are the window's.
    now: i64,
    life: i64,
    window: Option<[i64; 2]>,
    /// A path, and the status and `Retry-After` that it gets.
    fault: Option<(&'static str, u16, String)>,
    is_slow: bool,
    /// The public key that the last order was finalized with.
    key: Option<Vec<u8>>,
    asked: Vec<(String, Value)>,
}

impl rcgen::PublicKeyData for Ca {
    fn der_bytes(&self) -> &[u8] {
        self.key.as_ref().unwrap()
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        &rcgen::PKCS_ECDSA_P384_SHA384
    }
}

impl Ca {
    fn answer(&mut self, path: &str, body: &str) -> Response {
        let decode =
            |text: &Value| BASE64_URL_SAFE_NO_PAD.decode(text.as_str().unwrap_or("")).unwrap();
        let signed: Value = serde_json::from_str(body).unwrap_or_default();
        let payload: Value =
            serde_json::from_slice(&decode(&signed["payload"])).unwrap_or_default();
        self.asked.push((path.into(), payload.clone()));
        if let Some((_, status, wait)) = self.fault.clone().filter(|fault| fault.0 == path) {
            let status = StatusCode::from_u16(status).unwrap();
            return (status, [("retry-after", wait)], r#"{"detail": "no"}"#).into_response();
        }
        if let "new" | "finalize" = path {
            use x509_parser::prelude::{FromDer, X509CertificationRequest as Request};
            let der = decode(&payload["csr"]);
            let info = Request::from_der(&der).map(|request| request.1.certification_request_info);
            self.key = info.ok().map(|info| info.subject_pki.subject_public_key.data.to_vec());
        }
        let at = |path| format!("{}/{path}", self.url);
        let body = match path {
            "dir" => json!({ "newNonce": at("nonce"), "newAccount": at("account"),
                "newOrder": at("new"), "renewalInfo": self.window.map(|_| at("ari")) }),
            "ari" => {
                let date = |second| Timestamp::from_second(START + second).unwrap();
                let [start, end] = self.window.unwrap().map(date);
                json!({ "suggestedWindow": { "start": start, "end": end } })
            }
            "chain" => return self.issue().into_response(),
            _ => {
                let finalized = if self.is_slow { "processing" } else { "valid" };
                json!({ "status": self.key.as_ref().map_or("ready", |_| finalized), "authorizations": [],
                    "finalize": at("finalize"), "certificate": at("chain"), "replaces": payload["replaces"] })
            }
        };
        let wait = self.is_slow.then_some([("retry-after", "600")]);
        ([("replay-nonce", "n".into()), ("location", at("order"))], wait, body.to_string())
            .into_response()
    }

    fn issue(&self) -> String {
        let mut params = rcgen::CertificateParams::new(["a.test".into(), "b.test".into()]).unwrap();
        let date = |second: i64| {
            rcgen::date_time_ymd(2030, 1, 1) + std::time::Duration::from_secs(second as u64)
        };
        (params.not_before, params.not_after) = (date(self.now), date(self.now + self.life));
        params.use_authority_key_identifier_extension = true;
        let issuer = rcgen::Issuer::new(Default::default(), rcgen::KeyPair::generate().unwrap());
        params.signed_by(self, &issuer).unwrap().pem()
    }
}

struct World {
    ca: Arc<Mutex<Ca>>,
    folder: tempfile::TempDir,
    running: Option<(Gate, Renewals)>,
}

impl World {
    async fn new(names: &str, days: i64) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let folder = tempfile::tempdir().unwrap();
        let config = format!(
            "upstream = '{url}'\noffline = true\n[tls]\nacme = [{names}]\nacme_directory = '{url}/dir'"
        );
        fs::write(folder.path().join("crawlgate.toml"), config).unwrap();
        let ca = Arc::new(Mutex::new(Ca { url, life: days * DAY, ..Ca::default() }));
        let served = ca.clone();
        let answer = async move |uri: Uri, body: String| {
            served.lock().answer(uri.path().split('/').nth(1).unwrap(), &body)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        let mut world = Self { ca, folder, running: None };
        world.restart();
        world
    }

    fn restart(&mut self) {
        let root = Root::File(self.folder.path().join("crawlgate.toml"));
        let gate =
            Gate::load(LoadOptions { root, role: Role::Proxy, ..Default::default() }).unwrap();
        gate.0.data_dir.set(DataDir::new(&self.folder.path().join("data"))).unwrap();
        let (acme, ca) = (Acme::load(&gate).unwrap(), self.ca.clone());
        self.running =
            Some((gate.clone(), Renewals::load(acme, gate, move || START + ca.lock().now)));
    }

    fn fault(&self, path: &'static str, status: u16, wait: &str) {
        self.ca.lock().fault = Some((path, status, wait.into()));
    }

    /// Those of the seconds at which the CA is asked for `path`.
    async fn asks(&mut self, path: &str, seconds: impl IntoIterator<Item = i64>) -> Vec<i64> {
        let mut times = Vec::new();
        for second in seconds {
            self.ca.lock().now = second;
            self.ca.lock().asked.clear();
            self.running.as_mut().unwrap().1.tick().await;
            times.extend(self.ca.lock().asked.iter().filter(|ask| ask.0 == path).map(|_| second));
        }
        times
    }

    fn gate(&self) -> &Gate {
        &self.running.as_ref().unwrap().0
    }

    fn is_failing(&self) -> bool {
        self.gate().0.certificates.lock()["a.test"].is_failing
    }

    fn notice(&self) -> Option<&'static str> {
        let mut outbox = self.gate().0.outbox.lock();
        let message = outbox.take(Moment::from_seconds(self.ca.lock().now as u64))?;
        outbox.delivered(&message);
        Some(message.event)
    }
}

#[tokio::test]
async fn refusals_slow_to_daily_and_neither_restarts_nor_a_wrong_clock_undo_that() {
    let mut world = World::new("'a.test'", 90).await;
    world.fault("new", 403, "0");
    assert_eq!(world.asks("new", (0..60).map(|at| at * 60)).await, [0, 120, 360, 840, 1800]);
    let tries = world.asks("new", (1..240).map(|at| at * HOUR)).await;
    assert!(tries[6..].windows(2).all(|pair| pair[1] - pair[0] == DAY) && tries.len() > 10);
    let last = tries[tries.len() - 1];
    world.restart();
    assert!(world.is_failing());
    assert_eq!(world.asks("new", [last + HOUR - 1, last + HOUR, last + DAY]).await, [last + HOUR]);
    assert_eq!(world.asks("new", [0, DAY - 1, DAY]).await, [DAY]);
}

#[tokio::test]
async fn retry_after_holds_one_name_on_429_and_all_on_503() {
    let far = "Fri, 31 Dec 9999 23:59:59 GMT";
    for (path, status, header, wait, names) in [
        ("new", 429, "9000", 9000, 2),
        ("nonce", 503, "30", 30, 1),
        ("dir", 503, far, 7 * DAY, 1),
        ("finalize", 429, "18446744073709551615", 7 * DAY, 2),
    ] {
        let mut world = World::new("'a.test', 'b.test'", 90).await;
        world.fault(path, status, header);
        assert_eq!(world.asks(path, [0, 1]).await, [0].repeat(names));
        world.restart();
        assert_eq!(world.asks(path, [wait - 1, wait]).await, [wait].repeat(names));
    }
}

#[tokio::test]
async fn a_slow_order_is_finalized_once_and_collected_after_a_restart() {
    let mut world = World::new("'a.test'", 90).await;
    world.ca.lock().is_slow = true;
    assert_eq!(world.asks("finalize", [0, 10, 601]).await, [0]);
    assert_eq!(world.notice(), None);
    world.ca.lock().is_slow = false;
    world.restart();
    assert_eq!(world.asks("dir", [700]).await, [0; 0]);
    assert_eq!(world.asks("finalize", [1202]).await, [0; 0]);
    assert_eq!(world.gate().0.certificates.lock()["a.test"].expires, Some(START + 1202 + 90 * DAY));
}

#[tokio::test]
async fn without_advice_it_renews_at_two_thirds_or_half_of_a_short_life() {
    for (life, due) in [(90, 60 * DAY), (6, 3 * DAY)] {
        let mut world = World::new("'a.test'", life).await;
        assert_eq!(world.asks("new", [0, due - 1, due, due + 1]).await, [0, due]);
    }
}

#[tokio::test]
async fn the_ca_s_advice_moves_a_renewal_within_reason() {
    let mut world = World::new("'a.test'", 90).await;
    world.ca.lock().window = Some([200 * DAY, 201 * DAY]);
    assert_eq!(world.asks("ari", [0, 5 * HOUR, 6 * HOUR]).await, [0, 6 * HOUR]);
    assert_eq!(world.asks("new", [74 * DAY, 75 * DAY]).await, [75 * DAY]);
    assert!(world.ca.lock().asked.iter().any(|ask| ask.1["replaces"].is_string()));
    world.ca.lock().window = Some([80 * DAY, 81 * DAY]);
    // The window stays in the past, which must not start a run of orders.
    assert_eq!(world.asks("new", [79 * DAY, 81 * DAY, 81 * DAY + 60]).await, [81 * DAY]);
}

#[tokio::test]
async fn failure_expiry_and_renewal_are_told() {
    let mut world = World::new("'a.test'", 90).await;
    world.asks("new", [0]).await;
    world.fault("new", 403, "0");
    for (day, notice) in [
        (59, None),
        (60, Some("certificate_failed")),
        (74, None),
        (75, Some("certificate_expiring")),
    ] {
        world.asks("new", [day * DAY]).await;
        assert_eq!((world.notice(), world.is_failing()), (notice, day >= 60));
    }
    world.ca.lock().fault = None;
    world.asks("new", [76 * DAY]).await;
    assert_eq!((world.notice(), world.is_failing()), (Some("certificate_renewed"), false));
}

#[tokio::test]
async fn a_certificate_that_could_not_be_written_is_written_later() {
    let mut world = World::new("'a.test'", 90).await;
    let data = world.folder.path().join("data");
    fs::write(&data, "in the way").unwrap();
    assert_eq!(world.asks("new", [0, 1]).await, [0]);
    fs::remove_file(&data).unwrap();
    world.gate().0.data_dir.get().unwrap().mend();
    world.restart();
    assert_eq!(world.asks("dir", [2]).await, [0; 0]);
    assert!(world.gate().0.certificates.lock()["a.test"].expires.is_some());
}
