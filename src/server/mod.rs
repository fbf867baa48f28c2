//! The sidecar: the public layer around a service that forwards.
//!
//! Each room uses only those to its right: `{forward_auth, listen} > downstream > upstream > io`.

mod downstream;
mod forward_auth;
mod io;
mod listen;
mod upstream;

use std::io::{Error, Result};
use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};

use self::downstream::{Acceptor, ConnectionLimit};
use self::listen::{Listener, Workers};
pub use self::upstream::Forwarder;
use crate::config::settings::Listen;
use crate::gate::Gate;

/// The admin listener's own room, so that a full gate still answers its health check.
const ADMIN_CONNECTIONS: usize = 32;

/// Serves until SIGTERM or SIGINT. `ready` gets a line for each listener, once all are bound.
pub fn run(gate: &Gate, ready: impl FnOnce(&str)) -> Result<()> {
    let settings = gate.config().settings.clone();
    let runtime = listen::runtime()?;
    let workers = Arc::new(Workers::start(&runtime, settings.threads)?);
    let descriptors = forwarding_descriptors(workers.handles.len())?;
    let result = runtime.block_on(async {
        let (mut hangup, mut terminate, mut interrupt) = (
            signal(SignalKind::hangup())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        let connections = Arc::new(ConnectionLimit::new(settings.limits.connections, descriptors));
        let admin = Arc::new(ConnectionLimit::new(ADMIN_CONNECTIONS, usize::MAX));
        ready(&start_listeners(gate, &workers, &connections, &admin)?);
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
        let drained = async { tokio::join!(connections.drain(), admin.drain()) };
        tokio::select! {
            _ = tokio::time::timeout(settings.limits.shutdown_time, drained) => {}
            _ = interrupt.recv() => {}
        }
        Ok(())
    });
    workers.stop(runtime);
    gate.0.events.sink.get().inspect(|sink| sink.flush());
    result
}

/// Raises the limit on descriptors, and returns how many are left for clients and their requests.
fn forwarding_descriptors(threads: usize) -> Result<usize> {
    let limit =
        rlimit::increase_nofile_limit(u64::MAX).or_else(|_| rlimit::Resource::NOFILE.get_soft())?;
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    // For the admin listener, the runtimes, and the gate's own files and lookups.
    let usable = limit - (ADMIN_CONNECTIONS + 4 * threads + 48).min(limit / 2);
    Ok(usable - threads * upstream::limit_idle(usable / 8 / threads))
}

fn start_listeners(
    gate: &Gate,
    workers: &Arc<Workers>,
    connections: &Arc<ConnectionLimit>,
    admin: &Arc<ConnectionLimit>,
) -> Result<String> {
    let config = gate.config();
    let (settings, forwarder) = (&config.settings, Forwarder::new(&config.settings.limits));
    let mut announcement = String::new();
    let mut bind = |what: &str, address: &Listen| {
        let listener = Listener::bind(address)
            .map_err(|error| Error::other(format!("cannot listen on {address}: {error}")))?;
        announcement += &format!("{what} on {}\n", listener.address()?);
        Result::Ok(listener)
    };
    if let Some((address, front)) = &settings.forward_auth {
        let acceptor =
            Acceptor::new(gate, forward_auth::service(gate, *front, forwarder), connections);
        tokio::spawn(bind("forward-auth", address)?.serve(acceptor, workers.clone()));
    }
    if let Some(address) = &settings.admin {
        let acceptor = Acceptor::new(gate, gate.dashboard(), admin);
        tokio::spawn(bind("dashboard", address)?.serve(acceptor, workers.clone()));
    }
    if config.policy.has_upstream() {
        let proxy = || {
            Acceptor::new(gate, gate.around(forwarder), connections)
                .with_proxy_protocol(settings.proxy_protocol)
        };
        if let Some(address) = &settings.tls_listen {
            tokio::spawn(bind("TLS", address)?.serve(proxy().with_tls()?, workers.clone()));
        }
        if settings.tls_listen.as_ref() != Some(&settings.listen) {
            tokio::spawn(bind("listening", &settings.listen)?.serve(proxy(), workers.clone()));
        }
    }
    Ok(announcement)
}
