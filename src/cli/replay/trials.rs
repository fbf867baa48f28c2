//! Answers to the shield's trials, guessed from the log, since nobody in it can be asked.
//!
//! A visitor passes if it asks for more at once, as a browser does for a page's parts. But a CDN may
//! serve those, so one that does not fails only if it also looks like one of a swarm.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::net::IpAddr;

use foldhash::fast::FixedState;

use super::record::Record;
use crate::engine::shield::Standing;
use crate::engine::time::Moment;
use crate::gate::Place;

/// No audience has three in four of so many page loads under one User-Agent.
const RECENT: usize = 64;
/// More than the URLs that a site's audience shares.
const URL_SLOTS: usize = 1 << 16;
/// The subjects of a trial with every strength, and its controls.
const MAX_OPEN: usize = 32;

pub struct Answers {
    /// Hashes, of the latest page loads' User-Agents and of URLs.
    agents: VecDeque<u64>,
    urls: Vec<u64>,
    /// Those who have failed unless they ask for more.
    open: VecDeque<(Option<IpAddr>, Place)>,
}

impl Answers {
    pub fn new() -> Self {
        Self { agents: VecDeque::new(), urls: vec![0; URL_SLOTS], open: VecDeque::new() }
    }

    pub fn note(&mut self, record: &Record, client: Option<IpAddr>, place: Place, now: Moment) {
        if !place.is_page_load {
            let index = self.open.iter().position(|(subject, _)| *subject == client);
            index.and_then(|index| self.open.remove(index)).inspect(|open| open.1.pass_trial(now));
            return;
        }
        let hash = |text: &[u8]| FixedState::default().hash_one(text);
        let (agent, url) = (hash(record.request().user_agent()), hash(record.target.as_bytes()));
        let is_new = std::mem::replace(&mut self.urls[url as usize % URL_SLOTS], url) != url;
        self.agents.truncate(RECENT - 1);
        self.agents.push_front(agent);
        if place.trial.is_none() {
            return;
        }
        let is_alike = 4 * self.agents.iter().filter(|&&one| one == agent).count() >= 3 * RECENT;
        if is_alike || (is_new && matches!(place.standing, Standing::Stranger | Standing::Suspect))
        {
            self.open.truncate(MAX_OPEN - 1);
            self.open.push_front((client, place));
        } else {
            place.pass_trial(now);
        }
    }
}
