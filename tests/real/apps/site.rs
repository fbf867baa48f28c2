//! A protected site at `https://site.example`, visited with curl and git.

use std::cell::Cell;
use std::net::SocketAddr;

use regex::Regex;

use crate::programs::Nginx;
use crate::support::store::served_as;
use crate::support::*;

pub const HOST: &str = "site.example";
/// The address of the person, as the app should learn it.
pub const PERSON: &str = "203.0.113.7";
pub const FEED_READER: &str = "Miniflux/2.2.0 (https://miniflux.app)";
const BROWSER_HEADERS: [&str; 4] = [
    "Accept: text/html,*/*;q=0.8",
    "Accept-Language: en",
    "Sec-Fetch-Dest: document",
    "Sec-Fetch-Mode: navigate",
];

pub struct Site {
    profile: toml::Table,
    front: SocketAddr,
    /// Holds the certificate to trust, as `fullchain.pem`, and the person's cookies.
    folder: Folder,
    visits: Cell<u16>,
    _servers: (Server, Option<Nginx>),
}

#[derive(Debug)]
pub struct Page {
    pub status: u16,
    pub text: String,
}

impl Page {
    /// The first group of the first match.
    #[track_caller]
    pub fn find(&self, pattern: &str) -> String {
        let found = Regex::new(pattern).unwrap().captures(&self.text);
        found.unwrap_or_else(|| panic!("no {pattern} in {self:?}"))[1].to_owned()
    }

    /// The value of a form's field.
    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        let text = self.find(&format!(r#"(<input[^>]* name=["']{name}["'][^>]*>)"#));
        Self { text, ..*self }.find(r#"value=["']([^"']*)"#)
    }

    #[track_caller]
    pub fn shows(&self, text: &str) {
        assert!(self.status / 100 == 2 && self.text.contains(text), "no {text:?} in {self:?}");
    }
}

impl Site {
    pub fn new(
        app: &str,
        front: SocketAddr,
        folder: Folder,
        gate: Server,
        nginx: Option<Nginx>,
    ) -> Self {
        let profile = std::fs::read_to_string(format!("config/apps/{app}.toml")).unwrap();
        let profile = profile.parse().unwrap();
        Self { profile, front, folder, visits: Cell::new(0), _servers: (gate, nginx) }
    }

    /// A client that comes from a new network each time, so that no pace binds it, and keeps no cookies.
    pub fn program(&self, agent: &str, target: &str, options: &[&str]) -> Page {
        self.visits.set(self.visits.get() + 1);
        self.curl(agent, &format!("2001:db8:{:x}::1", self.visits.get()), target, options)
    }

    pub fn open(&self, target: &str) -> Page {
        self.submit(target, &[])
    }

    /// The person posts these fields, if there are any.
    pub fn submit(&self, target: &str, fields: &[(&str, &str)]) -> Page {
        let fields: Vec<_> = fields.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let mut options = vec!["-b", "cookies", "-c", "cookies"];
        options.extend(BROWSER_HEADERS.iter().flat_map(|header| ["-H", header]));
        options.extend(fields.iter().flat_map(|field| ["--data-urlencode", field]));
        self.curl(CHROME, PERSON, target, &options)
    }

    /// Follows redirects. Every connection goes to the front, whatever host a link names.
    fn curl(&self, agent: &str, client: &str, target: &str, options: &[&str]) -> Page {
        let (url, route) = (format!("https://{HOST}{target}"), format!("::{}", self.front));
        let mut command = vec!["-sSLg", "-m", "60", "--cacert", "fullchain.pem", "-A", agent, &url];
        let client = format!("X-Forwarded-For: {client}");
        command.extend(["--connect-to", &route, "-H", &client, "-w", "%{stderr}%{http_code}"]);
        let ran = self.folder.run("curl", &[&command, options].concat());
        assert_eq!(ran.code, 0, "{target}: {}", ran.err);
        Page { status: ran.err.parse().unwrap(), text: ran.out }
    }

    /// Runs git in that folder. `SITE` in an argument stands for the site's host and port.
    pub fn git(&self, folder: &Folder, arguments: &str) {
        let site = format!("{HOST}:{}", self.front.port());
        let route = format!("http.curloptResolve={site}:127.0.0.1");
        let client = format!("http.extraHeader=X-Forwarded-For: {PERSON}");
        let mut git = folder.command("git", &["-c", &route, "-c", &client]);
        git.args(arguments.replace("SITE", &site).split(' '));
        git.env("GIT_SSL_CAINFO", self.folder.path("fullchain.pem"));
        let output = git.env("GIT_TERMINAL_PROMPT", "0").output().unwrap();
        assert!(output.status.success(), "git {arguments}: {output:?}");
    }

    /// A search engine gets each page, and the styles, scripts and images that it needs.
    pub fn serves_crawlers(&self, targets: &[impl AsRef<str>]) {
        let links = r#"<(?:link rel=.stylesheet.[^>]* href|(?:script|img)[^>]* src)=["']([^"']+)"#;
        let links = Regex::new(links).unwrap();
        let mut parts = std::collections::BTreeSet::new();
        for target in targets.iter().map(AsRef::as_ref) {
            let page = self.program(GOOGLEBOT, target, &[]);
            assert_eq!(page.status, 200, "{target}: {}", page.text);
            parts.extend(links.captures_iter(&page.text).map(|link| {
                let link = html_escape::decode_html_entities(&link[1]);
                link.trim_start_matches(&format!("https://{HOST}")).to_owned()
            }));
        }
        parts.retain(|part| part.starts_with('/'));
        assert!(!parts.is_empty(), "the pages have no parts");
        for part in parts {
            assert_eq!(self.program(GOOGLEBOT, &part, &[]).status, 200, "{part}");
        }
    }

    /// Each is a real route that a person gets, and that the served robots.txt and the gate both
    /// deny to a crawler.
    pub fn keeps_crawlers_off(&self, targets: &[impl AsRef<str>]) {
        let robots = self.program(GOOGLEBOT, "/robots.txt", &[]).text;
        let robot = texting_robots::Robot::new("Googlebot", robots.as_bytes()).unwrap();
        for target in targets.iter().map(AsRef::as_ref) {
            assert!(!robot.allowed(target), "{target} is allowed by:\n{robots}");
            for agent in [GOOGLEBOT, GPTBOT] {
                assert_eq!(self.program(agent, target, &[]).status, 403, "{target}");
            }
            assert_eq!(self.open(target).status, 200, "{target}");
        }
    }

    /// The names of the person's cookies with which another client is trusted.
    pub async fn trusted_cookies(&self, target: &str) -> Vec<String> {
        let mut names = Vec::new();
        for line in self.folder.read("cookies").lines() {
            let [.., name, value] = line.split('\t').collect::<Vec<_>>()[..] else { continue };
            let before = served_as(&self.folder, "trusted").await;
            self.program(CHROME, target, &["-b", &format!("{name}={value}")]);
            if served_as(&self.folder, "trusted").await > before {
                names.push(name.to_owned());
            }
        }
        names.sort();
        names
    }

    /// Whether the person holds a cookie that the profile takes for a sign-in.
    pub fn has_a_session(&self) -> bool {
        let jar = self.folder.read("cookies");
        let names: Vec<_> = jar.lines().filter_map(|line| line.split('\t').nth(5)).collect();
        self.profile["sessions"].as_array().unwrap().iter().any(|pattern| {
            let pattern = glob::Pattern::new(pattern.as_str().unwrap()).unwrap();
            names.iter().any(|name| pattern.matches(name))
        })
    }
}

/// Runs a step of an app's installation.
pub fn run(folder: &Folder, script: &str) -> String {
    let ran = folder.run("sh", &["-ec", script]);
    assert_eq!(ran.code, 0, "{script} (.ci/install installs the apps): {}{}", ran.out, ran.err);
    ran.out
}
