//! The code blocks of `docs/recipes.md`, followed with only addresses and the app's name changed.

use std::net::{SocketAddr, TcpStream};

use super::site::{HOST, Site};
use crate::programs::Nginx;
use crate::support::*;

const PAGE: &str = include_str!("../../../docs/recipes.md");

/// The first block in that language under that heading.
pub fn block(heading: &str, language: &str) -> &'static str {
    let section = PAGE.split_once(&format!("# {heading}\n")).expect(heading).1;
    let section = section.split("\n##").next().unwrap();
    let rest = section.split_once(&format!("```{language}\n")).expect(language).1;
    rest.split_once("```").unwrap().0
}

/// An app that is running, and the name of its profile.
#[derive(Clone, Copy)]
pub struct App {
    pub name: &'static str,
    pub address: SocketAddr,
}

impl App {
    pub async fn behind_nginx(self) -> Site {
        let setup = Setup::new(self);
        // The metrics tell whom the gate trusts.
        let config = setup.block("Behind nginx", "toml") + "admin.listen = '127.0.0.1:0'";
        setup.folder.write("crawlgate.toml", config);
        let gate = setup.start(&setup.block("Behind nginx", "sh"), setup.gate).await;
        setup.with_nginx(gate)
    }

    /// The other set-ups serve `content` to a crawler, and refuse it `costly`.
    pub async fn follows_the_other_recipes(self, content: &str, costly: &str) {
        for site in [self.behind_cloudflare().await, self.in_compose().await] {
            site.serves_crawlers(&[content]);
            site.keeps_crawlers_off(&[costly]);
        }
    }

    /// Cloudflare itself cannot run here, so this is the origin as Cloudflare would find it.
    async fn behind_cloudflare(self) -> Site {
        let setup = Setup::new(self);
        setup.folder.write("crawlgate.toml", setup.block("Behind Cloudflare", "toml"));
        let gate = setup.start(&setup.block("Behind Cloudflare", "sh"), setup.https).await;
        Site::new(self.name, setup.https, setup.folder, gate, None)
    }

    /// Docker cannot run here, so the binary gets the service's environment and the image's address.
    async fn in_compose(self) -> Site {
        let setup = Setup::new(self);
        let service = setup.block("In compose", "yaml");
        let settings = service.split_once("environment:\n").unwrap().1.lines();
        let settings = settings.take_while(|line| line.starts_with(' '));
        let settings: String = settings.map(|line| line.replace(": ", "=")).collect();
        let command = format!("CRAWLGATE_LISTEN={} {settings} crawlgate serve", setup.gate);
        let gate = setup.start(&command, setup.gate).await;
        setup.with_nginx(gate)
    }

    pub fn is_recognised(self) {
        let config = format!("upstream = 'http://{}'", self.address);
        let ran = Folder::with(&[("crawlgate.toml", &config)]).crawlgate(&["check"]);
        assert_has(&(ran.out + &ran.err), &[&format!("app = \"{}\"", self.name)]);
    }
}

/// A folder with a certificate, and the addresses that stand for the page's.
struct Setup {
    app: App,
    folder: Folder,
    https: SocketAddr,
    gate: SocketAddr,
}

impl Setup {
    fn new(app: App) -> Self {
        let made = rcgen::generate_simple_self_signed([HOST.to_owned()]).unwrap();
        let (cert, key) = (made.cert.pem(), made.signing_key.serialize_pem());
        let folder = Folder::with(&[("fullchain.pem", &cert), ("privkey.pem", &key)]);
        Self { app, folder, https: free_address(), gate: free_address() }
    }

    fn block(&self, heading: &str, language: &str) -> String {
        let (app, https) = (self.app.address.to_string(), self.https.to_string());
        block(heading, language)
            .replace("127.0.0.1:3000", &app)
            .replace("app:3000", &app)
            .replace("127.0.0.1:8080", &self.gate.to_string())
            .replace("0.0.0.0:443", &https)
            .replace("listen 443", &format!("listen {https}"))
            .replace("gitea", self.app.name)
    }

    /// Runs a command line that starts the gate, offline, and waits for that address.
    async fn start(&self, line: &str, address: SocketAddr) -> Server {
        let line = line.trim().replace("crawlgate serve", "\"$0\" serve --offline");
        let mut command = self.folder.command("sh", &["-c", &format!("exec env {line}"), BINARY]);
        let gate = self.folder.spawn("gate", &mut command);
        eventually("the gate listens", async || {
            let log = self.folder.read("gate.err");
            assert!(!log.contains("error:"), "{line}: {log}");
            TcpStream::connect(address).is_ok()
        })
        .await;
        gate
    }

    fn with_nginx(self, gate: Server) -> Site {
        let [cert, key] = ["fullchain.pem", "privkey.pem"].map(|name| self.folder.read(name));
        let folder = Folder::with(&[("fullchain.pem", &cert), ("privkey.pem", &key)]);
        let nginx = Nginx::start(folder, self.https, &self.block("Behind nginx", "nginx"));
        Site::new(self.app.name, self.https, self.folder, gate, Some(nginx))
    }
}
