//! Certificates from a real CA, pebble, checked by curl.

use std::net::SocketAddr;
use std::process::Command;

use crate::apps::recipes::block;
use crate::programs::Nginx;
use crate::support::*;

const YEAR: u32 = 365 * 86_400;

/// A site, a resolver that knows `*.test`, and the addresses of the gate and its CA.
struct World {
    folder: Folder,
    site: Nginx,
    _resolver: Server,
    dns: SocketAddr,
    ca: SocketAddr,
    management: SocketAddr,
    http: SocketAddr,
    https: SocketAddr,
}

impl World {
    fn new(tls: &str) -> Self {
        let folder = Folder::with(&[]);
        let [dns, ca, management, http, https] = [(); 5].map(|_| free_address());
        for name in ["localhost", "own.test"] {
            let pair = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
            folder.write(&format!("{name}.crt"), pair.cert.pem());
            folder.write(&format!("{name}.key"), pair.signing_key.serialize_pem());
        }
        folder.write("roots.pem", folder.read("own.test.crt"));
        let options = "listen-address=127.0.0.1\nbind-interfaces\nno-resolv\nno-hosts\nlocal=/test/invalid/\naddress=/test/site.example/127.0.0.1";
        folder.write("dnsmasq.conf", format!("port={}\n{options}\n", dns.port()));
        let _resolver = folder.daemon("dnsmasq", &["--no-daemon", "-C", "dnsmasq.conf"], dns);
        let site = Nginx::site(&[
            ("www/index.html", "home"),
            ("www/.well-known/acme-challenge/theirs", "the site's"),
        ]);
        let world = Self { folder, site, _resolver, dns, ca, management, http, https };
        world.configure("localhost", tls);
        world
    }

    fn configure(&self, ca_host: &str, tls: &str) {
        let (http, https, port) = (self.http, self.https, self.ca.port());
        let rest = format!(
            "listen = '{http}'\n[tls]\nlisten = '{https}'\nacme_directory = 'https://{ca_host}:{port}/dir'\n{tls}"
        );
        self.folder.write("crawlgate.toml", Sidecar::config(self.site.address, &rest));
    }

    /// Each start has a new root, which curl then trusts too, and knows no account.
    async fn start_ca(&self, lifetime: u32) -> Server {
        let config = serde_json::json!({ "pebble": {
            "listenAddress": self.ca, "managementListenAddress": self.management,
            "certificate": "localhost.crt", "privateKey": "localhost.key",
            "httpPort": self.http.port(), "tlsPort": self.https.port(),
            "certificateValidityPeriod": lifetime,
        }});
        self.folder.write("pebble.json", config.to_string());
        let mut command = self
            .folder
            .command("pebble", &["-config", "pebble.json", "-dnsserver", &self.dns.to_string()]);
        let server = self.folder.spawn("pebble", command.env("PEBBLE_VA_NOSLEEP", "1"));
        let url = format!("https://localhost:{}/roots/0", self.management.port());
        let root = || self.folder.run("curl", &["-sf", "--cacert", "localhost.crt", &url]);
        eventually("pebble starts", async || root().code == 0).await;
        self.folder.write("roots.pem", self.folder.read("roots.pem") + &root().out);
        server
    }

    fn gate(&self) -> Command {
        let mut command = self.folder.command(BINARY, &["serve", "--offline"]);
        command.env("SSL_CERT_FILE", "localhost.crt");
        command
    }

    async fn start_gate(&self) -> Server {
        let server = self.folder.spawn("gate", &mut self.gate());
        eventually("the gate starts", async || announced(&self.folder, "listening on ").is_some())
            .await;
        server
    }

    async fn logs(&self, text: &str) {
        eventually(text, async || self.folder.read("gate.err").contains(text)).await;
    }

    /// The body, the status and any redirect. The default ports lead to the gate's.
    fn curl(&self, url: &str, options: &[&str]) -> String {
        let to = |port: u16, address| format!(":{port}:{address}");
        let routes = [to(80, self.http), to(443, self.https), to(self.http.port(), self.http)];
        let mut arguments =
            vec!["-s", "--cacert", "roots.pem", "-w", " %{http_code} %{redirect_url}", url];
        arguments.extend(routes.iter().flat_map(|route| ["--connect-to", route]));
        self.folder.run("curl", &[&arguments, options].concat()).out.trim().to_owned()
    }

    /// The chain that a host is served with, if it verifies.
    fn chain(&self, host: &str) -> Option<String> {
        let answer = self.curl(&format!("https://{host}/"), &["-w", "%{certs}"]);
        answer.strip_prefix("home").map(str::to_owned)
    }

    fn stored(&self, kind: &str) -> Vec<String> {
        let pattern = self.folder.path(&format!("crawlgate-data/acme-{kind}-*"));
        glob::glob(pattern.to_str().unwrap())
            .unwrap()
            .map(|path| path.unwrap().display().to_string())
            .collect()
    }
}

#[tokio::test]
async fn names_get_certificates_and_plain_http_redirects() {
    let inbox = Seen::default();
    let hook = serve(inbox.watch(site(""))).await;
    let world = World::new(&format!(
        "acme = ['A.test', 'b.test', 'absent.invalid']\nacme_email = 'owner@a.test'\n\
         [[site]]\nhosts = ['own.test']\ntls = {{ cert = 'own.test.crt', key = 'own.test.key' }}\n\
         [notify]\nurl = 'http://{hook}/hook'\n[admin]\nlisten = '127.0.0.1:0'",
    ));
    let (_ca, _gate) = (world.start_ca(YEAR).await, world.start_gate().await);
    for line in [
        "got a certificate for a.test",
        "got a certificate for b.test",
        "no new certificate for absent.invalid",
        "again in 120s",
    ] {
        world.logs(line).await;
    }
    eventually("the owner hears of the name that fails", async || inbox.all().len() == 1).await;
    let admin = announced(&world.folder, "dashboard on ").unwrap();
    for (path, part) in [
        ("metrics", "certificate_failing{name=\"absent.invalid\"} 1"),
        ("metrics", "certificate_failing{name=\"a.test\"} 0"),
        ("metrics", "certificate_expiry_timestamp_seconds{name=\"b.test\"} "),
        ("api/overview", "Certificate absent.invalid"),
    ] {
        let url = format!("http://{admin}/{path}");
        eventually(part, async || world.curl(&url, &[]).contains(part)).await;
    }
    for host in ["a.test", "b.test", "own.test"] {
        assert_eq!(world.curl(&format!("https://{host}/"), &[]), "home 200");
        assert_has(
            &world.curl(&format!("http://{host}/x?y"), &[]),
            &[&format!("301 https://{host}/x?y")],
        );
    }
    assert_has(&world.curl("http://a.test/", &["-d", "x"]), &["308 https://a.test/"]);
    let by_port = world.curl(&format!("http://a.test:{}/", world.http.port()), &[]);
    assert_has(&by_port, &[&format!("301 https://a.test:{}/", world.https.port())]);

    let said_https = ["-H", "X-Forwarded-Proto: https", "--interface", "127.0.0.1"];
    assert_eq!(world.curl("http://a.test/", &said_https), "home 200");
    let untrusted = ["-H", "X-Forwarded-Proto: https", "--interface", "127.0.0.2"];
    assert_has(&world.curl("http://a.test/", &untrusted), &["301"]);
    assert_eq!(
        world.curl("http://a.test/.well-known/acme-challenge/theirs", &[]),
        "the site's 200"
    );
    assert_eq!(world.curl("http://absent.invalid/", &[]), "home 200");
}

#[tokio::test]
async fn a_restart_reuses_what_is_stored_for_that_ca() {
    let world = World::new("acme = ['a.test']");
    let (ca, gate) = (world.start_ca(YEAR).await, world.start_gate().await);
    world.logs("got a certificate for a.test").await;
    let (first, account) =
        (world.chain("a.test").unwrap(), world.folder.read(&world.stored("account")[0]));

    drop(gate);
    world.configure("localhost", "acme = ['a.test', 'b.test']");
    let gate = world.start_gate().await;
    world.logs("got a certificate for b.test").await;
    assert_eq!(world.chain("a.test").unwrap(), first);
    assert_eq!(world.folder.read(&world.stored("account")[0]), account);

    drop(gate);
    world.stored("certificate").iter().for_each(|path| world.folder.write(path, "damaged"));
    let gate = world.start_gate().await;
    world.logs("got a certificate for a.test").await;
    let second = world.chain("a.test").unwrap();
    assert_ne!(second, first);

    drop((gate, ca));
    let gate = world.start_gate().await;
    assert_eq!(world.chain("a.test").unwrap(), second);

    drop(gate);
    world.configure("127.0.0.1", "acme = ['a.test']");
    let _gate = world.start_gate().await;
    assert_eq!(world.chain("a.test"), None);
}

#[tokio::test]
async fn a_ca_that_is_down_at_start_or_at_renewal_stops_no_traffic() {
    let world = World::new("acme = ['a.test']");
    let _gate = world.start_gate().await;
    world.logs("no new certificate for a.test").await;
    assert_eq!(world.curl("http://a.test/", &[]), "home 200");

    let ca = world.start_ca(40).await;
    world.logs("got a certificate for a.test").await;
    let first = world.chain("a.test").unwrap();
    drop(ca);
    let failures = || world.folder.read("gate.err").matches("no new certificate").count();
    let before = failures();
    eventually("a renewal fails", async || failures() > before).await;
    assert_eq!(world.chain("a.test").unwrap(), first);

    let _ca = world.start_ca(YEAR).await;
    eventually("it is renewed", async || world.chain("a.test").is_some_and(|now| now != first))
        .await;
}

#[test]
fn mistakes_are_named() {
    for (config, message) in [
        ("acme = ['*.a.test']", "no wildcard"),
        ("acme = ['https://a.test']", "no wildcard"),
        ("acme = ['192.0.2.1']", "no wildcard"),
        ("acme = ['a.test']\nacme_email = 'me'", "not one email address"),
        ("acme = ['a.test']\nlisten = '127.0.0.1:8080'", "a listener for plain HTTP"),
        ("acme = ['a.test']\ncert = 'a.pem'", "both `cert` and `key`"),
        ("acme = []", "[tls] has no certificate"),
    ] {
        let config = format!(
            "offline = true\nlisten = '127.0.0.1:8080'\n[tls]\nacme_directory = 'https://{}/dir'\n{config}",
            free_address()
        );
        assert_has(
            &Folder::with(&[("crawlgate.toml", &config)]).crawlgate(&["check"]).err,
            &[message],
        );
    }
}

/// Only the ports and the CA differ from the page.
#[tokio::test]
async fn the_recipe_for_a_gate_alone_works() {
    let world = World::new("");
    let recipe = block("Alone", "toml").replace("127.0.0.1:3000", &world.site.address.to_string());
    world.folder.write("crawlgate.toml", recipe);
    assert_eq!(block("Alone", "sh"), "crawlgate serve\n");
    let _ca = world.start_ca(YEAR).await;
    let mut gate = world.gate();
    gate.env("CRAWLGATE_LISTEN", world.http.to_string())
        .env("CRAWLGATE_TLS__LISTEN", world.https.to_string())
        .env("CRAWLGATE_TLS__ACME_DIRECTORY", format!("https://localhost:{}/dir", world.ca.port()));
    let _gate = world.folder.spawn("gate", &mut gate);
    world.logs("got a certificate for site.example").await;

    assert_eq!(world.curl("http://site.example/", &["-L"]), "home 200");
    let robots = block("See that it works", "sh").split_whitespace().nth(1).unwrap();
    assert_has(&world.curl(robots, &[]), &["Disallow: /*/*/blame/branch/"]);
    assert_has(
        &world.curl("https://site.example/a/b/blame/branch/main/c", &["-A", GOOGLEBOT]),
        &[" 403"],
    );
}
