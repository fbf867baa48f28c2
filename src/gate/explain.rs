//! Explaining what would happen to a request.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use serde::{Deserialize, Serialize};

use super::{DecisionContext, Gate};
use crate::clock;
use crate::engine::decide::Verdict;
use crate::engine::request::{Known, Peer, Request, Target};
use crate::engine::time::Moment;
use crate::engine::trace::{Step, Trace};
use crate::engine::visit::{Visit, conduct};
use crate::sources::robots::Origin;

#[derive(Debug, Deserialize, Serialize)]
pub struct ExplainRequest {
    /// Absolute, or a path.
    pub url: String,
    pub ua: Option<String>,
    /// The TCP peer.
    pub ip: Option<IpAddr>,
    pub method: Option<String>,
    pub headers: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    pub verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<Step>>,
}

impl Gate {
    /// Judges a request by the budgets, bans and conduct that this gate knows, and changes none of them.
    pub(crate) async fn explain(
        &self,
        asked: &ExplainRequest,
        origin: Option<&Arc<Origin>>,
        at: Option<Moment>,
        with_steps: bool,
    ) -> Result<Explanation, String> {
        let target = Target::parse(asked.url.trim())?;
        let method = asked.method.as_deref().map(str::trim).filter(|method| !method.is_empty());
        let method = method.unwrap_or("GET").to_ascii_uppercase();
        let method: Method = method.parse().map_err(|_| format!("{method:?} is not a method"))?;
        let mut headers = HeaderMap::new();
        let given = asked.headers.iter().flatten().map(|(name, value)| (name.as_str(), value));
        for (name, value) in asked.ua.iter().map(|ua| ("user-agent", ua)).chain(given) {
            let header = HeaderName::try_from(name.trim())
                .ok()
                .zip(HeaderValue::from_bytes(value.trim().as_bytes()).ok());
            let added = header.and_then(|(name, value)| headers.try_append(name, value).ok());
            added.ok_or_else(|| format!("no request can carry the header {name:?}: {value:?}"))?;
        }
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
        let request = Request {
            method: &method,
            target: &target.path_and_query,
            authority: host.filter(|_| target.authority.is_empty()).unwrap_or(&target.authority),
            headers: &headers,
            peer: Peer::Ip(asked.ip.unwrap_or(Ipv4Addr::LOCALHOST.into())),
            tls: target.https,
            known: Known::All,
        };
        let (live, now) = (&self.0.state, at.unwrap_or_else(clock::now));
        let client =
            Visit::identify(&self.config().policy, request, now).client_key(&live.visitors);
        let state = live.preview(client, now);
        let mut context = DecisionContext {
            origin,
            dry_run: Some(&state),
            at,
            trace: Trace(with_steps.then(Vec::new)),
            ..DecisionContext::default()
        };
        self.await_address_lists().await;
        let (mut verdict, pending) = self.judge(request, &mut context).await;
        if let Some(ruling) = pending.page.and_then(|page| page.note_page(&state, now)) {
            context.trace.note("conduct", || "it is refused if the site answers with a page");
            if conduct::names_page(request.target) {
                verdict.overrule(ruling);
            }
        }
        Ok(Explanation { verdict, steps: context.trace.0 })
    }
}
