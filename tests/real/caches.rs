//! The caches of `docs/recipes.md` on either side of the gate, with only addresses and a path changed.

use std::any::Any;
use std::net::SocketAddr;

use fastrand::Rng;

use crate::apps::recipes::block;
use crate::programs::{Nginx, Varnish};
use crate::support::audience::person;
use crate::support::browsing::EASY_WORK;
use crate::support::*;

const CACHES: [&str; 2] = ["Varnish", "nginx's cache"];
const STRENGTHS: [&str; 4] = ["redirect", "cookie", "work", "click"];

/// Gives its address, and what keeps it running.
async fn cache(heading: &str, backend: SocketAddr) -> (SocketAddr, Box<dyn Any>) {
    let recipe =
        |language| block(heading, language).replace("127.0.0.1:3000", &backend.to_string());
    if heading == "Varnish" {
        let varnish = Varnish::start(&recipe("vcl")).await;
        return (varnish.address, Box::new(varnish));
    }
    let address = free_address();
    let servers = recipe("nginx")
        .replace("127.0.0.1:6081", &address.to_string())
        .replace("/var/cache/nginx", "cache");
    (address, Box::new(Nginx::start(Folder::with(&[]), address, &servers)))
}

/// It blocks AI crawlers, and challenges at each strength on the path of that name.
fn gate_before(upstream: SocketAddr) -> Sidecar {
    let rule = |name| {
        format!(
            "[[rule]]\nname = '{name}'\npaths = ['/{name}']\naction = 'challenge'\nstrength = '{name}'\n"
        )
    };
    let rules = STRENGTHS.map(rule).concat();
    Sidecar::before(upstream, &format!("block.classes = ['ai']\n{EASY_WORK}\n{rules}"))
}

/// Two people are each challenged once at each strength, and read that page twice.
async fn people_pass_every_challenge(name: &str, front: SocketAddr) {
    let random = &mut Rng::with_seed(1);
    for strength in STRENGTHS {
        for visitor in [person(random), person(random)] {
            for is_first in [true, false] {
                let load = visitor.open(front, &format!("/{strength}"), None).await;
                let outcome = (load.wait.is_some(), load.was_challenged);
                assert_eq!(outcome, (true, is_first), "{name}, {strength}");
            }
        }
    }
}

#[tokio::test]
async fn a_cache_behind_the_gate_serves_those_with_a_pass_and_no_blocked_crawler() {
    for name in CACHES {
        let seen = Seen::default();
        let (cache, _running) = cache(name, serve(seen.watch(site(""))).await).await;
        let gate = gate_before(cache);
        people_pass_every_challenge(name, gate.address).await;
        let fetches = |path: &str| seen.all().iter().filter(|target| *target == path).count();
        assert_eq!(STRENGTHS.map(|strength| fetches(&format!("/{strength}"))), [1; 4], "{name}");

        // The site echoes the request that it got.
        let ask = |client| page_load("/post").from(client);
        let first = ask("192.0.2.1").with("x-forwarded-proto", "https").via(gate.address).await;
        let expected = ["x-real-ip: 192.0.2.1", "x-forwarded-proto: https", "host: site.example"];
        assert_has(&first.text, &expected);
        let hit = ask("192.0.2.2").with("x-forwarded-proto", "https").via(gate.address).await;
        assert_eq!(hit.text, first.text, "{name}");
        assert_eq!(get(GPTBOT, "/post").from("192.0.2.3").via(gate.address).await.status, 403);

        // No page goes to another user, scheme or host.
        for (header, value) in [
            ("cookie", "session=ada"),
            ("authorization", "Bearer ada"),
            ("x-forwarded-proto", "http"),
            ("host", "other.example"),
        ] {
            let own = ask("192.0.2.4").with("x-forwarded-proto", "https").with(header, value);
            assert_has(&own.via(gate.address).await.text, &[&format!("{header}: {value}\n")]);
            let next = ask("192.0.2.5").with("x-forwarded-proto", "https").via(gate.address).await;
            assert_eq!(next.text, first.text, "{name}, {header}");
        }
    }
}

#[tokio::test]
async fn a_cache_in_front_passes_challenges_on_keeps_no_refusal_and_gives_its_hits_to_all() {
    for name in CACHES {
        let gate = gate_before(serve(site("")).await);
        let (front, _running) = cache(name, gate.address).await;
        people_pass_every_challenge(name, front).await;

        let crawler = async || get(GPTBOT, "/post").from("192.0.2.3").via(front).await.status;
        assert_eq!(crawler().await, 403, "{name}");
        let page = page_load("/post").from("192.0.2.1").via(front).await;
        assert_has(&page.text, &["x-real-ip: 192.0.2.1", CHROME, "sec-fetch-dest: document"]);
        assert_eq!(crawler().await, 200, "{name}");
    }
}

#[tokio::test]
async fn a_cache_in_front_that_drops_queries_is_no_dead_end() {
    let gate = gate_before(serve(site("")).await);
    let drops_queries = r#"sub vcl_recv { set req.url = regsub(req.url, "\?.*", ""); }"#;
    let varnish = Varnish::before(gate.address, drops_queries).await;
    let load = person(&mut Rng::with_seed(1)).open(varnish.address, "/redirect", None).await;
    assert!(load.wait.is_some() && load.was_challenged, "{load:?}");
}
