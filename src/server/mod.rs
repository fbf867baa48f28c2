//! The sidecar: the public layer around a service that forwards.

mod activity;
mod address_text;
mod connection;
mod driver;
mod fault;
pub mod forward;
mod forward_auth;
mod framing;
mod handler;
mod headers;
mod listener;
mod metered;
mod nudged;
mod occupancy;
mod outlet;
mod pool;
mod proxy_protocol;
mod relay;
mod spare;
mod stream;
mod tls;
mod transport;
mod upstream;
mod watchdog;
mod websocket;
mod workers;

use std::io;
use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};

use self::connection::Door;
use self::forward::Forwarder;
use self::forward_auth::ForwardAuth;
use self::listener::Listener;
use self::occupancy::Occupancy;
use self::workers::Workers;
use crate::config::settings::Listen;
use crate::gate::Gate;

/// Serves until SIGTERM or SIGINT. `ready` gets a line for each listener, once all are bound.
pub fn run(gate: &Gate, ready: impl FnOnce(&str)) -> io::Result<()> {
    let settings = gate.config().settings.clone();
    // A proxied request takes two descriptors, and the usual soft limit is 1,024.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let runtime = workers::runtime()?;
    let workers = Arc::new(Workers::start(&runtime, settings.threads)?);
    let result = runtime.block_on(async {
        let (mut hangup, mut terminate, mut interrupt) = (
            signal(SignalKind::hangup())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        let occupancy = Arc::new(Occupancy::new(settings.limits.connections));
        ready(&open_doors(gate, &workers, &occupancy)?);
        gate.refresh(&gate.config().policy.address_lists);
        loop {
            let gate = gate.clone();
            tokio::select! {
                _ = hangup.recv() => drop(tokio::task::spawn_blocking(move || gate.reload())),
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
            }
        }
        tracing::info!(
            "stopping; requests in flight get up to {:?}",
            settings.limits.shutdown_time
        );
        tokio::select! {
            _ = tokio::time::timeout(settings.limits.shutdown_time, occupancy.drain()) => {}
            _ = interrupt.recv() => {}
        }
        Ok(())
    });
    runtime.shutdown_background();
    gate.0.events.sink.get().inspect(|sink| sink.flush());
    result
}

fn open_doors(
    gate: &Gate,
    workers: &Arc<Workers>,
    occupancy: &Arc<Occupancy>,
) -> io::Result<String> {
    let config = gate.config();
    let (settings, forwarder) = (&config.settings, Forwarder::new(&config.settings.limits));
    let mut announcement = String::new();
    let mut bind = |what: &str, address: &Listen| {
        let listener = Listener::bind(address)
            .map_err(|error| io::Error::other(format!("cannot listen on {address}: {error}")))?;
        announcement += &format!("{what} on {}\n", listener.address()?);
        io::Result::Ok(listener)
    };
    if let Some((address, front)) = &settings.forward_auth {
        let door = Door::new(gate, ForwardAuth::new(gate, *front, forwarder), occupancy);
        tokio::spawn(bind("forward-auth", address)?.serve(door, workers.clone()));
    }
    if let Some(address) = &settings.admin {
        let door = Door::new(gate, gate.dashboard(), occupancy);
        tokio::spawn(bind("dashboard", address)?.serve(door, workers.clone()));
    }
    if config.policy.has_upstream() {
        let proxy = || {
            Door::new(gate, gate.around(forwarder), occupancy)
                .behind_balancer(settings.proxy_protocol)
        };
        if let Some(address) = &settings.tls_listen {
            tokio::spawn(
                bind("TLS", address)?
                    .serve(proxy().with_tls(tls::acceptor(gate)?), workers.clone()),
            );
        }
        if settings.tls_listen.as_ref() != Some(&settings.listen) {
            tokio::spawn(bind("listening", &settings.listen)?.serve(proxy(), workers.clone()));
        }
    }
    Ok(announcement)
}
