//! Gathering the evidence for who is asking.

use std::net::IpAddr;
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use super::{DecisionContext, Gate};
use crate::engine::agent::{Agent, Identity, Methods};
use crate::engine::published::PublishedList;
use crate::engine::time::Moment;
use crate::engine::trace::Trace;
use crate::engine::verify::{Claim, Reverse, proof};
use crate::engine::visit::Visit;

/// How long a claim waits for the first copy of a list.
const LIST_TIMEOUT: Duration = Duration::from_secs(1);
const DRY_RUN_TIMEOUT: Duration = Duration::from_secs(30);

fn is_listed(visit: &Visit, methods: &Methods) -> bool {
    visit
        .client
        .address
        .is_some_and(|address| methods.ranges.iter().any(|list| list.lists(address)))
}

fn address_for_dns(visit: &Visit, methods: &Methods) -> Option<IpAddr> {
    visit.client.address.filter(|_| visit.client.public && !methods.dns.is_empty())
}

impl Gate {
    /// A valid signature says who is asking, whatever the User-Agent does.
    pub(super) async fn check_signature(
        &self,
        visit: &mut Visit<'_>,
        run: &mut DecisionContext<'_>,
    ) {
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

    /// Judges a claim by the lists and the DNS answers at hand.
    pub(super) fn assess(
        &self,
        visit: &Visit,
        methods: &Methods,
        now: Moment,
        trace: &mut Trace,
    ) -> Identity {
        let reverse = || match address_for_dns(visit, methods) {
            Some(address) => {
                self.0.dns.cached(address).unwrap_or(Reverse::Unknown("no answer yet"))
            }
            None => Reverse::Unknown("the address is not public"),
        };
        proof::assess(visit, reverse, now, trace)
    }

    /// Starts any fetches that are due, and says whether waiting could settle the claim.
    pub(super) fn lacks_evidence(&self, visit: &Visit, methods: &Methods) -> bool {
        self.refresh(&methods.ranges);
        let lacks_list = || methods.ranges.iter().any(|list| list.is_pending());
        !is_listed(visit, methods)
            && (lacks_list() || self.address_to_look_up(visit, methods).is_some())
    }

    /// Waits for the lists that a claim needs, then for DNS if they do not prove it.
    pub(super) async fn gather_evidence(
        &self,
        visit: &Visit<'_>,
        methods: &Methods,
        run: &DecisionContext<'_>,
    ) {
        let started = tokio::time::Instant::now();
        self.obtain(&methods.ranges, run).await;
        let has_time = run.dry_run.is_some() || started.elapsed() < LIST_TIMEOUT;
        if let Some(address) = self
            .address_to_look_up(visit, methods)
            .filter(|_| has_time && !is_listed(visit, methods))
        {
            self.0.dns.look_up(address, visit.policy.catalogue.dns_suffixes()).await;
        }
    }

    fn address_to_look_up(&self, visit: &Visit, methods: &Methods) -> Option<IpAddr> {
        address_for_dns(visit, methods).filter(|&address| self.0.dns.cached(address).is_none())
    }

    /// Starts any fetches that are due, and waits only for first copies.
    async fn obtain(&self, lists: &[Arc<PublishedList>], run: &DecisionContext<'_>) {
        self.refresh(lists);
        if lists.iter().any(|list| list.is_pending()) {
            let patience = if run.dry_run.is_some() { DRY_RUN_TIMEOUT } else { LIST_TIMEOUT };
            self.0.lists.first_attempts(lists, patience).await;
        }
    }

    /// For rehearsals, whose answers must not depend on how fast a list arrives.
    pub(crate) async fn await_address_lists(&self) {
        let lists = &self.config().policy.address_lists;
        self.refresh(lists);
        self.0.lists.first_attempts(lists, DRY_RUN_TIMEOUT).await;
    }

    pub(crate) fn refresh(&self, lists: &[Arc<PublishedList>]) {
        lists.iter().for_each(|list| self.0.lists.refresh(list, crate::clock::now()));
    }
}
