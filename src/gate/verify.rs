//! Gathering the evidence for who is asking.

use std::slice;
use std::sync::Arc;
use std::time::Duration;

use super::{Gate, Run};
use crate::engine::agent::Agent;
use crate::engine::class::Identity;
use crate::engine::feed::Feed;
use crate::engine::proof::{self, Methods, Reverse};
use crate::engine::signature::Claim;
use crate::engine::trace::Trace;
use crate::engine::visit::Visit;

/// How long a claim waits for the first copy of a list.
const REQUEST_WAITS: Duration = Duration::from_secs(1);
const REHEARSAL_WAITS: Duration = Duration::from_secs(30);
pub const NOT_ASKED: Reverse = Reverse::Unknown("not asked");

impl Gate {
    /// A valid signature says who is asking, whatever the User-Agent does.
    pub(super) async fn check_signature(&self, visit: &mut Visit<'_>, run: &mut Run<'_>) {
        let signer = match Claim::read(visit, run.now()) {
            Ok(claim) => {
                self.obtain(slice::from_ref(claim.directory), run).await;
                claim.verify().map(|()| claim.signer)
            }
            Err(fault) => Err(fault),
        };
        run.trace.note("signature", || match signer {
            Ok(signer) => format!("made by {}", signer.name),
            Err(fault) => format!("proves nothing: {fault}"),
        });
        if let Ok(signer) = signer {
            (visit.agent, visit.identity, visit.page_load) =
                (Agent::of(signer), Identity::Verified, false);
        }
    }

    /// Fetches the lists that a claim needs, and asks DNS if they do not prove it.
    pub(super) async fn check_address(
        &self,
        visit: &Visit<'_>,
        methods: &Methods,
        run: &mut Run<'_>,
    ) -> Identity {
        let started = tokio::time::Instant::now();
        self.obtain(&methods.ranges, run).await;
        let proved =
            proof::assess(visit, &NOT_ASKED, run.now(), &mut Trace(None)) == Identity::Verified;
        let reverse = match visit.client.address {
            _ if proved || methods.dns.is_empty() => NOT_ASKED,
            _ if run.rehearsal.is_none() && started.elapsed() >= REQUEST_WAITS => NOT_ASKED,
            Some(address) if visit.client.public => {
                self.0.dns.reverse(address, visit.policy.catalogue.dns_suffixes()).await
            }
            _ => Reverse::Unknown("the address is not public"),
        };
        proof::assess(visit, &reverse, run.now(), &mut run.trace)
    }

    /// Starts any fetches that are due, and waits only for first copies.
    async fn obtain(&self, feeds: &[Arc<Feed>], run: &Run<'_>) {
        self.refresh(feeds);
        if feeds.iter().any(|feed| feed.is_pending()) {
            let patience = if run.rehearsal.is_some() { REHEARSAL_WAITS } else { REQUEST_WAITS };
            self.0.feeds.first_attempts(feeds, patience).await;
        }
    }

    /// For rehearsals, whose answers must not depend on how fast a list arrives.
    pub(crate) async fn await_standing_feeds(&self) {
        let feeds = &self.config().policy.standing_feeds;
        self.refresh(feeds);
        self.0.feeds.first_attempts(feeds, REHEARSAL_WAITS).await;
    }

    pub(crate) fn refresh(&self, feeds: &[Arc<Feed>]) {
        feeds.iter().for_each(|feed| self.0.feeds.refresh(feed, crate::clock::now()));
    }
}
