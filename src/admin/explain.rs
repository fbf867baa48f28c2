//! Explaining a request on the running gate.

use std::collections::BTreeMap;
use std::sync::Weak;

use axum::body::{Body, Bytes};
use axum::extract::State;
use http::{Response, StatusCode};
use serde_json::{Value, json};

use crate::gate::Gate;
use crate::gate::explain::ExplainRequest;
use crate::respond;

pub async fn respond(State(gate): State<Gate>, body: Bytes) -> Response<Body> {
    match answer(&gate, &body).await {
        Ok(answer) => super::json(&answer),
        Err(error) => respond::plain(StatusCode::BAD_REQUEST, &error),
    }
}

async fn answer(gate: &Gate, body: &[u8]) -> Result<Value, String> {
    let mut asked: ExplainRequest =
        serde_json::from_slice(body).map_err(|error| error.to_string())?;
    let names_host =
        asked.headers.iter().flatten().any(|(name, _)| name.trim().eq_ignore_ascii_case("host"));
    if asked.url.trim().starts_with('/') && !names_host {
        asked.url = format!("http://{}{}", usual_host(gate)?, asked.url.trim());
    }
    let origin = gate.0.origin.lock().as_ref().and_then(Weak::upgrade);
    let mut answer = json!(gate.explain(&asked, origin.as_ref(), None, true).await?);
    answer["url"] = asked.url.into();
    Ok(answer)
}

/// The host that a bare path means: the one that the site has lately served most.
fn usual_host(gate: &Gate) -> Result<String, String> {
    let config = gate.config();
    let mut sites = config.policy.sites.serving();
    let (site, None) = (sites.next(), sites.next()) else {
        return Err("This gate has several sites, so give the whole URL.".to_owned());
    };
    let mut served = BTreeMap::<String, usize>::new();
    let named = site.map(|site| &site.name).filter(|name| !name.is_empty());
    if let Some(name) = named {
        return Ok(name.replace('*', "www"));
    }
    for entry in gate.stats().recent().into_iter().filter(|entry| !entry.host.is_empty()) {
        let is_served = entry.site_ms.is_some() && entry.status.is_some_and(|status| status < 400);
        *served.entry(entry.host).or_default() += usize::from(is_served);
    }
    let busiest = served.into_iter().max_by_key(|(_, count)| *count);
    busiest
        .map(|(host, _)| host)
        .ok_or_else(|| "No request has named a host yet, so give the whole URL.".to_owned())
}
