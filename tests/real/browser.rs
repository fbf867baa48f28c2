//! Chromium, driven over WebDriver.

use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;

use base64::Engine;
use serde_json::{Value, json};

use crate::support::*;

/// A program that is killed with all its children.
pub struct Group(Server);

impl Group {
    pub fn spawn(folder: &Folder, name: &str, command: &mut std::process::Command) -> Self {
        Self(folder.spawn(name, command.process_group(0)))
    }
}

pub struct Browser {
    _driver: Group,
    address: SocketAddr,
    session: String,
    _folder: Folder,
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
        let prefs: serde_json::Map<_, _> = blocked
            .iter()
            .map(|name| (format!("profile.default_content_setting_values.{name}"), json!(2)))
            .collect();
        let options = json!({"goog:chromeOptions": {"args": arguments.concat(), "prefs": prefs}});
        let mut browser =
            Self { _driver: driver, address, session: "/session".to_owned(), _folder: folder };
        let session =
            browser.call("POST", "", json!({"capabilities": {"alwaysMatch": options}})).await;
        browser.session = format!(
            "/session/{}",
            session["sessionId"].as_str().unwrap_or_else(|| panic!("{session}"))
        );
        browser
    }

    async fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let ask = get("test", &format!("{}{path}", self.session))
            .method(method)
            .with("host", "127.0.0.1");
        let reply =
            if body.is_null() { ask } else { ask.body(body.to_string()) }.via(self.address).await;
        serde_json::from_str::<Value>(&reply.text).unwrap()["value"].take()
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
    #[allow(dead_code, reason = "the benchmarks share this file")]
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

impl Drop for Group {
    fn drop(&mut self) {
        let kill_group = format!("kill -KILL -{}", self.0.0.id());
        let _ = std::process::Command::new("sh").args(["-c", &kill_group]).status();
    }
}
