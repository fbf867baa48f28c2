//! Gathering the evidence for who is asking.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use super::{DecisionContext, Gate};
use crate::engine::agent::{Agent, Identity, Methods};
use crate::engine::published::PublishedList;
use crate::engine::time::Moment;
use crate::engine::trace::Trace;
use crate::engine::verify::{self, Finding, Reverse, Signature};
use crate::engine::visit::Visit;

/// How long a claim waits for the first copy of a list.
const LIST_TIMEOUT: Duration = Duration::from_secs(1);
const DRY_RUN_TIMEOUT: Duration = Duration::from_secs(30);

impl Gate {
    /// Takes the signer of a valid signature for the client, whatever the User-Agent says.
    pub(super) async fn check_signature(
        &self,
        visit: &mut Visit<'_>,
        context: &mut DecisionContext<'_>,
    ) {
        let signatures = Signature::read_all(&visit.claimant(), visit.time_of_day);
        let directories: Vec<_> =
            signatures.iter().flatten().map(|signature| signature.directory.clone()).collect();
        self.await_lists(&directories, context).await;
        for signature in signatures {
            let signer = signature.and_then(|signature| signature.verify(visit.time_of_day));
            context.trace.note("signature", || match signer {
                Ok(signer) => format!("made by {}", signer.name),
                Err(fault) => format!("proves nothing: {fault}"),
            });
            if let Ok(signer) = signer {
                (visit.agent, visit.identity, visit.page_load) =
                    (Agent::of(signer), Identity::Verified, false);
                return;
            }
        }
    }

    /// Checks a crawler's name against its operator's lists, and then DNS if they do not prove it.
    /// Unless it `looks_up`, it goes by what is cached.
    pub(super) async fn verify(
        &self,
        visit: &Visit<'_>,
        methods: &Methods,
        mut looks_up: bool,
        now: &mut Moment,
        context: &mut DecisionContext<'_>,
    ) -> Identity {
        let (claimant, lists) = (visit.claimant(), &methods.ranges);
        let Some(address) = visit.client.address else { return Identity::Unverified };
        if looks_up {
            self.refresh(lists);
        }
        let mut finding = verify::by_lists(lists, address, *now);
        if looks_up && finding != Some(Finding::Yes) && lists.iter().any(|list| list.is_pending()) {
            let started = tokio::time::Instant::now();
            Box::pin(self.await_lists(lists, context)).await;
            looks_up = context.dry_run.is_some() || started.elapsed() < LIST_TIMEOUT;
            *now = context.now();
            finding = verify::by_lists(lists, address, *now);
        }
        verify::trace_lists(lists, address, *now, &mut context.trace);
        finding =
            finding.and_then(|found| found.counted(methods.ranges_only_prove, &mut context.trace));
        if finding != Some(Finding::Yes) && !methods.dns.is_empty() {
            let not_public = Reverse::Unknown("the address is not public");
            let mut reverse =
                if visit.client.public { self.0.dns.cached(address) } else { Some(not_public) };
            if reverse.is_none() && looks_up {
                Box::pin(self.0.dns.look_up(address, claimant.catalogue.dns_suffixes())).await;
                (*now, reverse) = (context.now(), self.0.dns.cached(address));
            }
            let reverse = reverse.unwrap_or(Reverse::Unknown("no answer yet"));
            let by_dns = verify::by_dns(&methods.dns, &reverse, &mut context.trace);
            finding = finding.max(by_dns.counted(methods.dns_only_proves, &mut context.trace));
        }
        let identity = verify::identity(finding, &claimant, &mut context.trace);
        if identity == Identity::Impostor
            && let Some(all) = claimant.entry.and_then(|e| claimant.catalogue.operators_methods(e))
        {
            if looks_up {
                Box::pin(self.await_lists(&all.ranges, context)).await;
                *now = context.now();
            }
            if self.may_be_operators(address, all) {
                context.trace.note(
                    "disproof",
                    || "does not count, since the address may be another of its operator's",
                );
                return Identity::Unverified;
            }
        }
        identity
    }

    /// Operators move clients between their lists, and not always the lists first.
    fn may_be_operators(&self, address: IpAddr, all: &Methods) -> bool {
        let by_dns = |reverse| verify::by_dns(&all.dns, &reverse, &mut Trace::default());
        all.ranges.iter().any(|list| list.lists(address) || list.is_pending())
            || self.0.dns.cached(address).map(by_dns) == Some(Finding::Yes)
    }

    /// Starts any fetches that are due, and waits only for first copies.
    async fn await_lists(&self, lists: &[Arc<PublishedList>], context: &DecisionContext<'_>) {
        self.refresh(lists);
        if lists.iter().any(|list| list.is_pending()) {
            let timeout = if context.dry_run.is_some() { DRY_RUN_TIMEOUT } else { LIST_TIMEOUT };
            self.0.lists.first_attempts(lists, timeout).await;
        }
    }

    /// Waits for the address lists. This is for dry runs, whose answers must not depend on how fast a list arrives.
    #[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
    pub(crate) async fn await_address_lists(&self) {
        let lists = &self.config().policy.address_lists;
        self.refresh(lists);
        self.0.lists.first_attempts(lists, DRY_RUN_TIMEOUT).await;
    }

    pub(crate) fn refresh(&self, lists: &[Arc<PublishedList>]) {
        lists.iter().for_each(|list| self.0.lists.refresh(list, crate::clock::now()));
    }
}
