//! Several sites behind one gate.

use axum::Router;
use axum::http::HeaderMap;

use crate::support::*;

#[tokio::test]
async fn each_site_has_its_own_upstream_mode_robots_txt_and_rules() {
    let (shop, blog) = (
        serve(site(PRIVATE).route("/", axum::routing::get("shop"))).await,
        serve(page("blog", &[])).await,
    );
    let config = format!(
        "[[rule]]\nname = 'no-admin'\npaths = ['/admin']\naction = 'block'\n\
         [[site]]\nhosts = ['shop.example', '*.shop.example']\nupstream = 'http://{shop}'\n\
         [[site.rule]]\nname = 'status'\npaths = ['/admin/status']\naction = 'allow'\n\
         [[site]]\nhosts = ['blog.shop.example']\nupstream = 'http://{blog}'\nmode = 'observe'"
    );
    let gate = Sidecar::serve(Folder::with(&[("crawlgate.toml", &config)]));
    for (host, path, status, text) in [
        ("SHOP.example.:443", "/", 200, "shop"),
        ("eu.shop.example", "/private/a", 403, "robots.txt"),
        ("shop.example", "/admin", 403, "no-admin"),
        ("shop.example", "/admin/status", 200, "GET"),
        ("blog.shop.example", "/admin", 200, "blog"),
        ("other.example", "/", 421, "No site"),
    ] {
        let reply = get(GPTBOT, path).with("host", host).via(gate.address).await;
        assert!(reply.status == status && reply.text.contains(text), "{host}{path}: {reply:?}");
    }
    gate.folder.write("crawlgate.toml", format!("{config}\n[[site]]\nhosts = ['Shop.example']"));
    gate.logs("`shop.example` is listed twice").await;
}

#[tokio::test]
async fn invented_hosts_earn_no_budget_and_push_out_no_real_robots_txt() {
    let seen = Seen::default();
    let by_host = async |headers: HeaderMap| {
        format!("{PRIVATE}Crawl-delay: 3600\n# {:?}{}", headers["host"], " ".repeat(4000))
    };
    let origin =
        seen.watch(Router::new().route("/robots.txt", axum::routing::get(by_host))).fallback(echo);
    let app = gate("[[site]]\nhosts = ['named.example', '*.named.example']\n[[rule]]\nname = 'flood'\nenabled = false").wrap(origin);
    let refused =
        async |host| get("AcmeBot", "/private/a").with("host", host).to(&app).await.status == 403;
    assert!(refused("named.example").await && refused("busy.example").await);

    let mut admitted = 0;
    for n in 0..6_000 {
        admitted += usize::from(
            get(GPTBOT, "/").with("host", &format!("{n}.named.example")).to(&app).await.status
                == 200,
        );
        assert!(n % 100 > 0 || refused("busy.example").await);
    }
    let fetches = seen.all().len();
    assert!(refused("named.example").await && refused("busy.example").await);
    assert_eq!((admitted, seen.all().len()), (3, fetches));
}
