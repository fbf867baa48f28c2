//! Chromium, driven over WebDriver, and Firefox, over Marionette.

use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;

use base64::Engine;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use crate::support::*;

/// A program that is killed with all its children.
pub struct Group(Server);

impl Group {
    pub fn spawn(folder: &Folder, name: &str, command: &mut std::process::Command) -> Self {
        Self(folder.spawn(name, command.process_group(0)))
    }
}

/// Every host name leads to loopback.
pub const FIREFOX_SETTINGS: &str = "user_pref('network.dns.forceResolve', '127.0.0.1'); user_pref('network.proxy.type', 0);
    user_pref('network.trr.mode', 5); user_pref('dom.security.https_first', false);
    user_pref('dom.block_download_insecure', false); user_pref('network.captive-portal-service.enabled', false);";

pub struct Browser {
    _program: Group,
    driver: Driver,
    /// Its downloads go to `downloads` here.
    pub folder: Folder,
}

enum Driver {
    /// Its address, and the session's path.
    Chromedriver(SocketAddr, String),
    Marionette(Mutex<BufReader<TcpStream>>),
}

impl Browser {
    /// Every host name leads to loopback. `blocked` names content settings to turn off.
    pub async fn start(blocked: &[&str]) -> Self {
        let (folder, address) = (Folder::with(&[]), free_address());
        let mut command = folder.command("chromedriver", &[&format!("--port={}", address.port())]);
        let driver = Group::spawn(&folder, "driver", command.env("HOME", folder.path("")));
        eventually("chromedriver listens", async || std::net::TcpStream::connect(address).is_ok())
            .await;
        let mut arguments = vec![
            "--headless=new --disable-gpu --disable-quic --no-first-run --disable-background-networking \
             --disable-component-update --disable-sync --no-proxy-server --disable-dev-shm-usage --ignore-certificate-errors"
                .split(' ')
                .map(str::to_owned)
                .collect(),
            vec![
                format!("--user-agent={CHROME}"),
                format!("--user-data-dir={}", folder.path("profile").display()),
                "--host-resolver-rules=MAP *.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".to_owned(),
            ],
        ];
        if folder.path("").metadata().unwrap().uid() == 0 {
            arguments.push(vec!["--no-sandbox".to_owned()]);
        }
        let mut prefs: serde_json::Map<_, _> = blocked
            .iter()
            .map(|name| (format!("profile.default_content_setting_values.{name}"), json!(2)))
            .collect();
        prefs.insert("download.default_directory".to_owned(), json!(folder.path("downloads")));
        let options = json!({"goog:chromeOptions": {"args": arguments.concat(), "prefs": prefs}});
        let at = |path| Driver::Chromedriver(address, path);
        let mut browser = Self { _program: driver, driver: at("/session".to_owned()), folder };
        let session =
            browser.call("POST", "", json!({"capabilities": {"alwaysMatch": options}})).await;
        let id = session["sessionId"].as_str().unwrap_or_else(|| panic!("{session}"));
        browser.driver = at(format!("/session/{id}"));
        browser
    }

    /// The same with Firefox, which has no `devtools` or `screenshot`.
    pub async fn firefox(blocked: &[&str]) -> Self {
        let (folder, address) = (Folder::with(&[]), free_address());
        let settings = [
            ("marionette.port", json!(address.port())),
            ("javascript.enabled", json!(!blocked.contains(&"javascript"))),
            (
                "network.cookie.cookieBehavior",
                json!(if blocked.contains(&"cookies") { 2 } else { 5 }),
            ),
            ("browser.download.folderList", json!(2)),
            ("browser.download.dir", json!(folder.path("downloads"))),
            ("browser.download.alwaysOpenPanel", json!(false)),
            // A process for each site costs more than all else.
            ("fission.webContentIsolationStrategy", json!(0)),
            ("dom.ipc.processCount", json!(1)),
        ];
        let settings = settings.map(|(name, value)| format!("user_pref('{name}', {value});"));
        folder.write("user.js", settings.concat() + FIREFOX_SETTINGS);
        let arguments = ["--headless", "--no-remote", "--marionette", "--profile", "."];
        let mut command = folder.command("firefox-esr", &arguments);
        let program = Group::spawn(&folder, "firefox", command.env("HOME", folder.path("")));
        eventually("Firefox listens", async || TcpStream::connect(address).await.is_ok()).await;
        let mut stream = BufReader::new(TcpStream::connect(address).await.unwrap());
        receive(&mut stream).await;
        let browser = Self { _program: program, driver: Driver::Marionette(stream.into()), folder };
        let session = browser.call("POST", "", json!({"acceptInsecureCerts": true})).await;
        assert!(session["sessionId"].is_string(), "{session}");
        browser
    }

    async fn call(&self, method: &str, path: &str, body: Value) -> Value {
        match &self.driver {
            Driver::Chromedriver(address, session) => {
                let ask = get("test", &format!("{session}{path}"))
                    .method(method)
                    .with("host", "127.0.0.1");
                let reply = if body.is_null() { ask } else { ask.body(body.to_string()) }
                    .via(*address)
                    .await;
                serde_json::from_str::<Value>(&reply.text).unwrap()["value"].take()
            }
            Driver::Marionette(stream) => {
                let command = match (method, path) {
                    (_, "") => "NewSession",
                    (_, "/url") => "Navigate",
                    (_, "/execute/sync") => "ExecuteScript",
                    (_, "/back") => "Back",
                    (_, "/actions") => "PerformActions",
                    (_, "/window/new") => "NewWindow",
                    ("POST", "/window") => "SwitchToWindow",
                    _ => panic!("Firefox has no {path}"),
                };
                let message = json!([0, 0, format!("WebDriver:{command}"), body]).to_string();
                let mut stream = stream.lock().await;
                stream.write_all(format!("{}:{message}", message.len()).as_bytes()).await.unwrap();
                let mut reply = ends(receive(&mut stream)).await;
                let result = if reply[2].is_null() { reply[3].take() } else { reply[2].take() };
                result.get("value").unwrap_or(&result).clone()
            }
        }
    }

    pub async fn back(&self) {
        self.call("POST", "/back", json!({})).await;
    }

    pub async fn new_tab(&self) -> Value {
        self.call("POST", "/window/new", json!({"type": "tab"})).await["handle"].take()
    }

    pub async fn switch_to(&self, tab: &Value) {
        self.call("POST", "/window", json!({"handle": tab})).await;
    }

    /// How long `open` and `eval` wait for a page that is loading.
    #[allow(dead_code, reason = "the siege benchmark uses it")]
    pub async fn set_load_timeout(&self, timeout: std::time::Duration) {
        self.call("POST", "/timeouts", json!({"pageLoad": timeout.as_millis()})).await;
    }

    pub async fn open(&self, url: &str) {
        self.call("POST", "/url", json!({"url": url})).await;
    }

    /// Works with the page's own JavaScript turned off, too.
    pub async fn eval(&self, expression: &str) -> Value {
        self.call(
            "POST",
            "/execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
        .await
    }

    pub async fn text(&self) -> String {
        self.eval("document.body.innerText").await.as_str().unwrap_or_default().to_owned()
    }

    pub async fn shows(&self, text: &str) {
        eventually(text, async || self.text().await.contains(text)).await;
    }

    /// Presses the page's first control, by Tab and Enter.
    pub async fn press_by_keyboard(&self) {
        let press = |key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        let keys = ["\u{e004}", "\u{e007}"].map(press).concat();
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": keys});
        self.call("POST", "/actions", json!({"actions": [keyboard]})).await;
    }

    pub async fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call("POST", "/goog/cdp/execute", json!({"cmd": command, "params": parameters})).await
    }

    /// Checks that the page fits a screen, and leaves a picture of it in `target/tmp`.
    pub async fn screenshot(&self, name: &str, width: u32, height: u32) {
        let screen =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen).await;
        let picture = self.call("GET", "/screenshot", Value::Null).await;
        let picture =
            base64::engine::general_purpose::STANDARD.decode(picture.as_str().unwrap()).unwrap();
        std::fs::write(format!("{}/{name}.png", env!("CARGO_TARGET_TMPDIR")), picture).unwrap();
        assert_eq!(
            self.eval("document.documentElement.scrollWidth <= innerWidth").await,
            true,
            "{name} overflows"
        );
    }
}

/// Marionette's messages are a length, a colon and JSON.
async fn receive(stream: &mut BufReader<TcpStream>) -> Value {
    let mut length = Vec::new();
    stream.read_until(b':', &mut length).await.unwrap();
    let mut message =
        vec![0; str::from_utf8(&length).unwrap().trim_end_matches(':').parse().unwrap()];
    stream.read_exact(&mut message).await.unwrap();
    serde_json::from_slice(&message).unwrap()
}

impl Drop for Group {
    fn drop(&mut self) {
        let kill_group = format!("kill -KILL -{}", self.0.0.id());
        let _ = std::process::Command::new("sh").args(["-c", &kill_group]).status();
    }
}
