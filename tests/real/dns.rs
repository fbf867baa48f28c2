//! Reverse DNS against a real resolver.

use std::net::{SocketAddr, UdpSocket};

use axum::Router;
use futures_util::future::join_all;

use crate::support::*;

const YANDEX: &str = "Mozilla/5.0 (compatible; YandexBot/3.0; +http://yandex.com/bots)";

struct Dnsmasq {
    _server: Server,
    address: SocketAddr,
    folder: Folder,
}

/// An upstream server that answers every query with SERVFAIL.
fn failing_server() -> u16 {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = socket.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let mut packet = [0; 1500];
        while let Ok((length, peer)) = socket.recv_from(&mut packet) {
            (packet[2], packet[3]) = (0x81, 0x82);
            socket.send_to(&packet[..length], peer).unwrap();
        }
    });
    port
}

fn dnsmasq() -> Dnsmasq {
    let (address, failing) = (free_address(), failing_server());
    let config = format!(
        "port={}\nlisten-address=127.0.0.1\nbind-interfaces\nno-resolv\nno-hosts\nlog-queries\n\
         local=/in-addr.arpa/ip6.arpa/com/\n\
         host-record=crawl-1.GoogleBot.com,192.0.2.1,2001:db8::1\n\
         ptr-record=2.2.0.192.in-addr.arpa,crawl-1.googlebot.com\n\
         host-record=crawl.notgooglebot.com,192.0.2.3\n\
         host-record=4.bc.googleusercontent.com,192.0.2.4\n\
         server=/6.2.0.192.in-addr.arpa/broken.googlebot.com/127.0.0.1#{failing}\n\
         ptr-record=7.2.0.192.in-addr.arpa,broken.googlebot.com\n",
        address.port(),
    );
    let folder = Folder::with(&[("dnsmasq.conf", &config), ("google.txt", "198.51.100.0/24")]);
    Dnsmasq {
        _server: folder.daemon("dnsmasq", &["--no-daemon", "-C", "dnsmasq.conf"], address),
        address,
        folder,
    }
}

fn identities(config: &str) -> Router {
    let app =
        Router::new().fallback(async |verdict: crawlgate::Verdict| verdict.identity().to_string());
    gate(&format!("mode = 'observe'\n{config}")).wrap(app)
}

#[tokio::test]
async fn reverse_dns_proves_disproves_or_does_neither() {
    let dns = dnsmasq();
    let config = format!(
        "[verify]\ndns = ['{}']\nranges.Googlebot = {:?}",
        dns.address,
        dns.folder.path("google.txt")
    );
    dns.folder.write("crawlgate.toml", &config);
    let app = identities(&config);
    for (address, identity, explanation) in [
        ("198.51.100.1", "verified", "lists the address"),
        ("192.0.2.1", "verified", "crawl-1.googlebot.com resolves back"),
        ("2001:db8::1", "verified", "resolves back"),
        ("192.0.2.2", "impostor", "does not resolve back"),
        ("192.0.2.3", "impostor", "crawl.notgooglebot.com is not under googlebot.com"),
        ("192.0.2.4", "impostor", "googleusercontent.com is not under"),
        ("192.0.2.5", "impostor", "has no name"),
        ("192.0.2.6", "unverified", "could not check: the resolver failed"),
        ("192.0.2.7", "unverified", "could not check: the resolver failed"),
    ] {
        assert_eq!(get(GOOGLEBOT, "/").from(address).to(&app).await.text, identity, "{address}");
        let ran = dns.folder.crawlgate(&[
            "explain",
            "--offline",
            "--ua",
            "Googlebot-Image/1.0",
            "--ip",
            address,
            "/",
        ]);
        assert_has(&ran.out, &[explanation, &format!(" {identity}\n")]);
    }
}

#[tokio::test]
async fn a_flood_of_claims_is_no_flood_of_queries() {
    let dns = dnsmasq();
    let app = identities(&format!("verify.dns = ['{}']", dns.address));
    let queries = || dns.folder.read("dnsmasq.err").matches("query[PTR]").count();
    for _ in 0..2 {
        let replies = join_all((0..200).map(|_| get(YANDEX, "/").from("192.0.2.5").to(&app))).await;
        assert!(replies.iter().all(|reply| reply.text == "impostor"));
    }
    assert_eq!(queries(), 1);
    join_all((0..3000).map(|n| get(YANDEX, "/").from(&format!("2001:db8:{n:x}::9")).to(&app)))
        .await;
    assert!(queries() < 300, "{} queries", queries());
}

#[tokio::test(start_paused = true)]
async fn a_dead_server_costs_a_claim_one_second_and_others_nothing() {
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let app = identities(&format!("verify.dns = ['{}']", silent.local_addr().unwrap()));
    let start = tokio::time::Instant::now();
    let timed = async |agent| (get(agent, "/").to(&app).await.text, start.elapsed().as_secs());
    assert_eq!(
        tokio::join!(timed(YANDEX), timed(CHROME)),
        (("unverified".into(), 1), ("unverified".into(), 0))
    );
}
