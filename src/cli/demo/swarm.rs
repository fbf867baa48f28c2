//! A swarm that the demo's visitor can start, to see the shield at work.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use tokio::sync::Notify;

use super::browser::{Browser, Skill};

pub const CHROME: &str = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/139.0.0.0 Safari/537.36";
/// Five times what the site's history pages can take, for a minute.
const REQUESTS: u32 = 6000;
const INTERVAL: Duration = Duration::from_millis(10);
/// The shield first learns the readers as the site's usual traffic.
const LEARNING_TIME: Duration = Duration::from_secs(10);

/// Whenever it is wanted, asks for a new history page from a new address each time.
pub async fn flood(gated: Router, wanted: Arc<Notify>) {
    tokio::time::sleep(LEARNING_TIME).await;
    loop {
        wanted.notified().await;
        let mut beat = tokio::time::interval(INTERVAL);
        for number in 0..REQUESTS {
            beat.tick().await;
            let bot = Browser {
                address: [fastrand::u8(11..100), fastrand::u8(..), fastrand::u8(..), 1],
                agent: CHROME,
                language: "en-US,en;q=0.9",
                skill: if number % 4 == 0 { Skill::Fetches } else { Skill::Solves },
            };
            tokio::spawn(bot.open(gated.clone(), format!("/history/{}", fastrand::u32(..))));
        }
    }
}
