//! Conditions and limits.

use crate::support::*;

#[tokio::test]
async fn each_condition_picks_its_requests() {
    let plain = || get(CURL, "/");
    for (condition, matching) in [
        ("classes = ['AI', 'seo']", get(GPTBOT, "/")),
        ("crawlers = ['gptbot']", get(GPTBOT, "/")),
        ("agents = ['acme*']", get("x AcmeFetch/1", "/")),
        ("ips = ['2001:db8::/32']", plain().from("2001:db8::5")),
        ("public = false", plain().from("10.1.1.1")),
        ("hosts = ['*.shop.example']", plain().with("host", "EU.shop.example.:8443")),
        ("methods = ['post']", plain().method("POST")),
        ("paths = ['/*.pdf$']", get(CURL, "/x/../a.%70df")),
        ("disallowed = true", get(CURL, "/private/a")),
        ("headers = ['Accept: text/MARKDOWN']", plain().with("accept", "a/b, text/markdown;q=1")),
        ("headers = { X-Debug = '*' }", plain().with("x-debug", "1")),
        ("cookies = ['*_session=1']", plain().with("cookie", "app_session=1")),
        ("cookies = ['wp_*']", plain().with("cookie", "a=1; wp_user=2")),
        ("unless = { methods = ['GET'], paths = ['/'] }", plain().method("PUT")),
    ] {
        let app =
            gated(&format!("[[rule]]\nname = 'mine'\naction = 'block'\n{condition}"), PRIVATE);
        assert_has(&matching.to(&app).await.text, &["rule mine"]);
        assert_eq!(plain().to(&app).await.status, 200, "{condition}");
    }
}

#[tokio::test]
async fn exemptions_never_cover_dot_segments() {
    for config in [
        "allow.paths = ['/open/']\nblock.classes = ['tool']",
        "[[rule]]\nname = 'a'\npaths = ['/open/']\naction = 'allow'\n[[rule]]\nname = 'b'\naction = 'block'",
        "[[rule]]\nname = 'b'\nunless.paths = ['/open/']\naction = 'block'",
    ] {
        let app = gated(config, "");
        assert_eq!(get(CURL, "/open/a").to(&app).await.status, 200);
        for path in
            ["/open/../x", "/open/..%2fx", "/open/%252e%252e/x", "/open/..;/x", "/x/../open/a"]
        {
            assert_eq!(get(CURL, path).to(&app).await.status, 403, "{path}");
        }
    }
}

#[tokio::test]
async fn limits_count_per_address_crawler_site_or_header() {
    for (per, first, same, other) in [
        (
            "ip",
            get(CURL, "/").from("2001:db8::1"),
            get(CHROME, "/").from("2001:db8::2"),
            Some(get(CURL, "/").from("2001:db8:0:1::1")),
        ),
        (
            "crawler",
            get(GPTBOT, "/"),
            get(GPTBOT, "/").from("192.0.2.1"),
            Some(get("CCBot/2.0", "/")),
        ),
        ("site", get(CURL, "/"), get(CHROME, "/").from("192.0.2.1"), None),
        (
            "header:X-Key",
            get(CURL, "/").with("x-key", "a"),
            get(CURL, "/").with("x-key", "a").from("192.0.2.1"),
            Some(get(CURL, "/").with("x-key", "b")),
        ),
    ] {
        let app = gated(&format!("[[rule]]\nname = 'slow'\nlimit = '1/h'\nper = '{per}'"), "");
        assert_eq!((first.to(&app).await.status, same.to(&app).await.status), (200, 429), "{per}");
        if let Some(other) = other {
            assert_eq!(other.to(&app).await.status, 200, "{per}");
        }
    }
}

#[tokio::test]
async fn flood_skips_proxies_and_the_allow_list_and_charges_nothing_further() {
    let config = "allow.ips = ['192.0.2.1']\n[[rule]]\nname = 'flood'\nlimit = '1/h'\nburst = 1\n\
                  [[rule]]\nname = 'shared'\npaths = ['/s']\nlimit = '2/h'\nper = 'site'";
    let app = gated(config, "");
    for client in ["10.0.0.1", "162.158.1.1", "192.0.2.1"].repeat(2) {
        assert_eq!(get(CHROME, "/").from(client).to(&app).await.status, 200, "{client}");
    }
    assert_eq!(get(CHROME, "/s").to(&app).await.status, 200);
    assert_has(&get(CHROME, "/s").to(&app).await.text, &["rule flood"]);
    assert_eq!(get(CHROME, "/s").from("192.0.2.2").to(&app).await.status, 200);
}

#[tokio::test]
async fn built_in_rules_can_be_changed_or_turned_off() {
    let harvest = || get("EmailCollector/1.0", "/");
    assert_eq!(harvest().to(&gated("", "")).await.status, 403);
    assert_eq!(
        harvest().to(&gated("[[rule]]\nname = 'harvesters'\nenabled = false", "")).await.status,
        200
    );

    let app = gated("[[rule]]\nname = 'crawler-pace'\nlimit = '1/h'", "");
    for (agent, status) in [(GPTBOT, 200), (GPTBOT, 429), (GOOGLEBOT, 200), (GOOGLEBOT, 429)] {
        assert_eq!(get(agent, "/").to(&app).await.status, status);
    }
}
