//! Gathering the evidence for who is asking.

use std::slice;
use std::sync::Arc;
use std::time::Duration;

use super::{DecisionContext, Gate};
use crate::engine::agent::{Agent, Identity, Methods};
use crate::engine::published::PublishedList;
use crate::engine::time::Moment;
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
        let signer = match Signature::read(&visit.claimant(), context.now()) {
            Ok(signature) => {
                self.await_lists(slice::from_ref(signature.directory), context).await;
                signature.verify().map(|()| signature.signer)
            }
            Err(fault) => Err(fault),
        };
        context.trace.note("signature", || match signer {
            Ok(signer) => format!("made by {}", signer.name),
            Err(fault) => format!("proves nothing: {fault}"),
        });
        if let Ok(signer) = signer {
            (visit.agent, visit.identity, visit.page_load) =
                (Agent::of(signer), Identity::Verified, false);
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
        if finding != Some(Finding::Yes) && !methods.dns.is_empty() {
            let not_public = Reverse::Unknown("the address is not public");
            let mut reverse =
                if visit.client.public { self.0.dns.cached(address) } else { Some(not_public) };
            if reverse.is_none() && looks_up {
                Box::pin(self.0.dns.look_up(address, claimant.catalogue.dns_suffixes())).await;
                (*now, reverse) = (context.now(), self.0.dns.cached(address));
            }
            let reverse = reverse.unwrap_or(Reverse::Unknown("no answer yet"));
            finding = finding.max(Some(verify::by_dns(&methods.dns, &reverse, &mut context.trace)));
        }
        verify::identity(finding, &claimant, &mut context.trace)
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
    pub(crate) async fn await_address_lists(&self) {
        let lists = &self.config().policy.address_lists;
        self.refresh(lists);
        self.0.lists.first_attempts(lists, DRY_RUN_TIMEOUT).await;
    }

    pub(crate) fn refresh(&self, lists: &[Arc<PublishedList>]) {
        lists.iter().for_each(|list| self.0.lists.refresh(list, crate::clock::now()));
    }
}
