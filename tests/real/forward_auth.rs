//! The files in `examples/forward-auth`, with only their ports changed, on the real programs.

use std::net::SocketAddr;

use crate::programs::*;
use crate::support::*;

const RULES: &str = "[[rule]]\nname = 'members'\npaths = ['/members']\naction = 'challenge'\n\
                     [[rule]]\nname = 'door'\npaths = ['/door']\naction = 'challenge'\nstrength = 'click'\n\
                     [[rule]]\nname = 'teaser'\npaths = ['/paid']\naction = 'serve'\ntext = 'teaser'\n\
                     [[rule]]\nname = 'closed'\nhosts = ['closed.example']\naction = 'block'\n\
                     [verify.ranges]\nGooglebot = 'google.txt'\n";

struct Setup {
    gate: Server,
    gate_address: SocketAddr,
    front: SocketAddr,
    site: SocketAddr,
    folder: Folder,
}

impl Setup {
    async fn start(proxy: &str) -> Self {
        let (gate_address, folder) =
            (free_address(), Folder::with(&[("google.txt", "66.249.66.0/24")]));
        let config = example("crawlgate.toml").replace("127.0.0.1:9090", &gate_address.to_string());
        folder.write(
            "crawlgate.toml",
            config.replacen("\"nginx\"", &format!("{proxy:?}"), 1) + RULES,
        );
        folder.write("robots.txt", example("robots.txt"));
        let gate = folder.spawn("gate", &mut folder.command(BINARY, &["serve", "--offline"]));
        eventually("the gate listens", async || announced(&folder, "forward-auth on ").is_some())
            .await;
        Self {
            gate,
            gate_address,
            front: free_address(),
            site: serve(site("not this one")).await,
            folder,
        }
    }

    fn file(&self, name: &str) -> String {
        let text = example(name)
            .replace("127.0.0.1:9090", &self.gate_address.to_string())
            .replace("127.0.0.1:3000", &self.site.to_string());
        let (front, port) = (self.front, self.front.port());
        text.replace("listen 8000", &format!("listen {front}"))
            .replace("\":8000\"", &format!("\"{front}\""))
            .replace(":8000 {", &format!(":{port} {{\n\tbind 127.0.0.1"))
    }

    /// The same through an edge, which appends to `X-Forwarded-For` and passes the rest on.
    async fn works_behind_an_edge(&self) {
        let (edge, front) = (free_address(), self.front);
        let config = format!(
            "server {{ listen {edge}; location / {{ proxy_pass http://{front}; \
             proxy_set_header Host $http_host; \
             proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for; }} }}"
        );
        let _edge = Nginx::start(Folder::with(&[]), edge, &config);
        let real = get(GOOGLEBOT, "/").from("66.249.66.1").via(edge).await;
        assert_has(&real.text, &["crawlgate-identity: verified"]);
        let fake = get(GOOGLEBOT, "/").from("66.249.66.1, 203.0.113.9").via(edge).await;
        assert!(!fake.text.contains("crawlgate-identity: verified"), "{fake:?}");
        for (ask, name, forged) in [
            (get(GPTBOT, "/private/a"), "x-forwarded-uri", "/"),
            (get(CURL, "/").with("host", "closed.example"), "x-forwarded-host", "site.example"),
        ] {
            assert_eq!(ask.with(name, forged).via(edge).await.status, 403, "{name}");
        }
    }

    async fn everything_arrives_right(&self, teaser_status: u16) {
        let front = self.front;
        eventually("the proxy is ready", async || get(CHROME, "/").via(front).await.status == 200)
            .await;
        let forged = get(CHROME, "/private/a")
            .method("POST")
            .body("payload")
            .with("crawlgate-crawler", "Googlebot")
            .via(front)
            .await;
        assert_has(&forged.text, &["crawlgate-class: browser", "\n\npayload"]);
        assert!(
            !forged.text.contains("Googlebot") && !forged.text.contains('{'),
            "{}",
            forged.text
        );
        assert_eq!(get(GPTBOT, "/robots.txt").via(front).await.text, example("robots.txt"));

        let mut sly = get(GPTBOT, "/private/a");
        for (name, value) in [
            ("x-original-uri", "/"),
            ("x-forwarded-uri", "/"),
            ("x-original-method", "POST"),
            ("x-forwarded-method", "POST"),
        ] {
            sly = sly.with(name, value);
        }
        let refused = sly.via(front).await;
        assert!(
            refused.status == 403 && refused.text.contains("line 2: Disallow: /private/"),
            "{refused:?}"
        );
        for _ in 0..3 {
            assert_has(&get(GPTBOT, "/").via(front).await.text, &["crawlgate-crawler: GPTBot"]);
        }
        let limited = get(GPTBOT, "/").via(front).await;
        assert!(
            limited.status == 429
                && (1..=20).contains(&limited.header("retry-after").parse::<u32>().unwrap()),
            "{limited:?}"
        );

        for (target, title) in [("/members?a=1", "One moment"), ("/door?a=1", "One more step")] {
            let challenge = page_load(target).via(front).await;
            assert!(challenge.status == 429 && challenge.text.contains(title), "{challenge:?}");
            let admitted = challenge.answer().via(front).await;
            let location = admitted.header("location").trim_start_matches("http://site.example");
            assert_eq!((admitted.status, location), (303, target));
            let page = page_load(target).with("cookie", admitted.cookie()).via(front).await;
            assert_eq!(page.status, 200);
        }

        let teaser = get(CURL, "/paid").method("POST").body("x").via(front).await;
        assert_eq!((teaser.status, teaser.text.as_str()), (teaser_status, "teaser"));
        let report = self.folder.crawlgate(&["check"]).out;
        assert_has(&report, &["forward-auth cannot apply rule hide-emails"]);
        assert_eq!(report.contains("rule teaser: its status"), teaser_status != 200);
        self.works_behind_an_edge().await;
    }
}

fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{}/examples/forward-auth/{name}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

#[tokio::test]
async fn nginx() {
    let mut setup = Setup::start("nginx").await;
    let static_files =
        "root www; location /docs/ { try_files $uri /docs/index.html; } location / {";
    let config = setup.file("nginx.conf").replacen("location / {", static_files, 1);
    let _nginx =
        Nginx::start(Folder::with(&[("www/docs/index.html", "docs")]), setup.front, &config);
    setup.everything_arrives_right(200).await;
    for status in [200, 200, 200, 429] {
        assert_eq!(
            get("CCBot/2.0", "/docs/page").via(setup.front).await.status,
            status,
            "each is charged once"
        );
    }
    setup.gate.0.kill().unwrap();
    setup.gate.0.wait().unwrap();
    assert_eq!(
        get(CHROME, "/").via(setup.front).await.status,
        200,
        "the site stays up without the gate"
    );
}

#[tokio::test]
async fn caddy() {
    let setup = Setup::start("caddy").await;
    setup.folder.write("Caddyfile", setup.file("Caddyfile"));
    let _caddy = setup.folder.daemon("caddy", &["run", "--config", "Caddyfile"], setup.front);
    setup.everything_arrives_right(403).await;
}

#[tokio::test]
async fn traefik() {
    let setup = Setup::start("traefik").await;
    for name in ["traefik.yaml", "traefik-dynamic.yaml"] {
        setup.folder.write(name, setup.file(name));
    }
    let _traefik = setup.folder.daemon("traefik", &[], setup.front);
    setup.everything_arrives_right(403).await;
}

#[tokio::test]
async fn an_untrusted_peer_gets_no_decision() {
    let setup = Setup::start("caddy").await;
    let ask = || {
        get(CURL, "/auth")
            .with("x-forwarded-uri", "/")
            .with("x-forwarded-method", "GET")
            .via(setup.gate_address)
    };
    assert_eq!(ask().await.status, 204);
    setup.folder.write(
        "crawlgate.toml",
        setup.folder.read("crawlgate.toml").replace("[\"127.0.0.1\"]", "[\"10.0.0.1\"]"),
    );
    eventually("it is refused", async || ask().await.text.contains("`trusted_proxies`")).await;
}
