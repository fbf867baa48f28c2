//! A swarm that poses as Chrome and asks for costly pages. A third of it runs scripts, and none of it
//! presses buttons.

use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::json;
use tokio::time::sleep_until;

use crate::browser::Browser;
use crate::cores;
use crate::site::App;
use crate::support::audience::{Visit, arrivals, bot, bot_address};
use crate::support::browsing::{PATIENCE, Skill};

const PAGES_PER_ADDRESS: usize = 3;
/// Seconds between an address's pages.
const PAUSE: f64 = 1.0;
pub const CHROMIUMS: u64 = 2;
/// How long a Chromium stays on a page, which leaves time for a challenge.
const STAY: Duration = Duration::from_secs(2);

/// The simulated part, at this many pages a second.
pub fn visits(app: &impl App, rate: f64, span: Range<f64>) -> Vec<Visit> {
    let (random, mut visits) = (&mut Rng::with_seed(2), Vec::new());
    for (n, first) in
        arrivals(random, rate / PAGES_PER_ADDRESS as f64, span.clone()).iter().enumerate()
    {
        let skill = if n % 3 == 0 { Skill::RunsScripts } else { Skill::Fetches };
        let visitor = Arc::new(bot(random, skill));
        let times = (0..PAGES_PER_ADDRESS).map(|page| first + page as f64 * PAUSE);
        for at in times.filter(|at| *at < span.end) {
            let (visitor, target) = (visitor.clone(), app.costly_page(random));
            visits.push(Visit { at, visitor, target, referer: None });
        }
    }
    visits
}

/// A real one, with a new address and no cookies for each page. It tells how many the site gave it.
pub fn chromium(
    app: &impl App,
    front: SocketAddr,
    span: Range<Instant>,
    seed: u64,
) -> JoinHandle<usize> {
    let random = &mut Rng::with_seed(100 + seed);
    let most = (span.end - span.start).div_duration_f64(STAY) as usize;
    let pages: Vec<_> = (0..most).map(|_| (bot_address(random), app.costly_page(random))).collect();
    let crawl = async move || {
        let (browser, mut served) = (Browser::start(&[]).await, 0);
        browser.set_load_timeout(PATIENCE).await;
        browser.devtools("Network.enable", json!({})).await;
        sleep_until(span.start.into()).await;
        for (address, target) in pages.iter().take_while(|_| Instant::now() < span.end) {
            let leave = Instant::now() + STAY;
            browser.devtools("Network.clearBrowserCookies", json!({})).await;
            let headers = json!({"headers": {"X-Forwarded-For": address.to_string()}});
            browser.devtools("Network.setExtraHTTPHeaders", headers).await;
            browser.open(&format!("http://{front}{target}")).await;
            sleep_until(leave.into()).await;
            let is_served = "location.protocol == 'http:' \
                && performance.getEntriesByType('navigation')[0].responseStatus == 200";
            served += usize::from(browser.eval(is_served).await == true);
            browser.open("about:blank").await;
        }
        served
    };
    cores::in_spare_time(move || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(crawl())
    })
}
