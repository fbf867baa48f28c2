//! A real crawler against robots.txt.

use std::time::Instant;

use crate::programs::*;
use crate::support::*;

const CRAWLER: &str = "Mozilla/5.0 (compatible; AhrefsBot/7.0; +http://ahrefs.com/robot/)";
const PAGES: usize = 8;

fn site_behind_gate(delay: u32) -> (Nginx, Sidecar) {
    let links: String = (0..PAGES)
        .map(|n| format!("<a href='/private/{n}.html'></a><a href='/{n}.html'></a>"))
        .collect();
    let robots = format!("{PRIVATE}Crawl-delay: {delay}\n");
    let nginx = Nginx::site(&[("www/index.html", &links), ("www/robots.txt", &robots)]);
    for n in 0..PAGES {
        nginx.folder.write(&format!("www/{n}.html"), "OPEN");
        nginx.folder.write(&format!("www/private/{n}.html"), "SECRET");
    }
    let gate = Sidecar::before(nginx.address, "");
    (nginx, gate)
}

#[test]
fn a_rude_crawler_is_bound_and_a_browser_is_not() {
    let (nginx, gate) = site_behind_gate(3600);
    let (log, saved) = wget(&gate.url("/"), CRAWLER, &["-e", "robots=off"]);
    assert_eq!((saved.matches("SECRET").count(), saved.matches("OPEN").count()), (0, 2));
    assert_eq!(
        (log.matches("ERROR 403").count(), log.matches("ERROR 429").count()),
        (PAGES, PAGES - 2)
    );
    assert_eq!(nginx.requests_of("AhrefsBot"), ["/", "/0.html", "/1.html"]);

    let (_, saved) = wget(&gate.url("/"), CHROME, &["-e", "robots=off"]);
    assert_eq!((saved.matches("SECRET").count(), saved.matches("OPEN").count()), (PAGES, PAGES));
}

#[test]
fn a_crawler_that_keeps_trying_gets_every_open_page_but_no_sooner_than_the_delay_allows() {
    let (nginx, gate) = site_behind_gate(1);
    let start = Instant::now();
    let retries = ["-e", "robots=off", "--retry-on-http-error=429", "--tries=10", "--waitretry=1"];
    let (_, saved) = wget(&gate.url("/"), CRAWLER, &retries);
    assert_eq!((saved.matches("SECRET").count(), saved.matches("OPEN").count()), (0, PAGES));
    assert_eq!(nginx.requests_of("AhrefsBot").len(), PAGES + 1);
    assert!(start.elapsed().as_secs() as usize >= PAGES + 1 - 3);
}
