//! The sidecar: the public layer around a service that forwards.
//!
//! Each room uses only those to its right: `handover > {forward_auth, listen} > downstream > {acme, upstream} > {io, limit}`.

mod acme;
mod downstream;
mod forward_auth;
mod handover;
mod io;
mod limit;
mod listen;
mod upstream;

use std::io::{Error, Result};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::future::OptionFuture;
use sd_notify::NotifyState;
use tokio::runtime::Handle;
use tokio::signal::unix::{Signal, SignalKind, signal};

use self::acme::Acme;
use self::downstream::Acceptor;
pub use self::handover::{launch, restart};
use self::limit::ConnectionLimit;
pub use self::listen::Sockets;
use self::listen::Workers;
pub use self::upstream::Forwarder;
use crate::admin::IsFull;
use crate::config::settings::Listen;
use crate::engine::shield::MAX_WAITING;
use crate::gate::Gate;

/// The admin listener's own room, so that a full gate still answers its health check.
const ADMIN_CONNECTIONS: usize = 32;
static ADMIN: LazyLock<ConnectionLimit> =
    LazyLock::new(|| ConnectionLimit::new(ADMIN_CONNECTIONS, usize::MAX));

/// After a handover, how long an idle connection gets to send one more request, whose answer tells it
/// to reconnect. Closing it unasked could cross that request.
const HANDOVER_GRACE: Duration = Duration::from_secs(2);
/// After a handover nobody waits for this process, so downloads, WebSockets and event streams may finish.
const HANDOVER_DRAIN: Duration = Duration::from_secs(3600);

struct Signals {
    hangup: Signal,
    replace: Signal,
    terminate: Signal,
    interrupt: Signal,
}

/// Serves until it is stopped or replaced. `ready` gets a line for each listener, once all are bound.
pub fn run(gate: &Gate, mut sockets: Sockets, ready: impl FnOnce(&str)) -> Result<()> {
    let settings = gate.config().settings.clone();
    let runtime = listen::runtime()?;
    let workers = Workers::start(&runtime, settings.threads)?;
    let connections = public_limit(settings.limits.connections, workers.handles.len())?;
    let result = runtime.block_on(async {
        let mut signals = Signals {
            hangup: signal(SignalKind::hangup())?,
            replace: signal(SignalKind::user_defined2())?,
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        };
        ready(&start_listeners(gate, &mut sockets, &workers.handles, connections)?);
        sockets.close_unused();
        handover::report_ready()?;
        gate.refresh(&gate.config().policy.address_lists);
        let drain = async || _ = tokio::join!(connections.drain(), ADMIN.drain());
        if let Some(successor) = signals.serve(gate, &sockets).await {
            tracing::info!("process {successor} has taken over; finishing the requests in flight");
            gate.0.stop_saving_learned();
            drop(sockets);
            connections.close();
            ADMIN.close();
            let finish = async {
                tokio::time::sleep(HANDOVER_GRACE).await;
                drain().await;
                connections.leases_returned().await;
            };
            tokio::select! {
                _ = tokio::time::timeout(HANDOVER_DRAIN, finish) => return Ok(()),
                _ = signals.terminate.recv() => {}
                _ = signals.interrupt.recv() => {}
            }
        } else {
            handover::notify(&[NotifyState::Stopping]);
            sockets.remove();
            save(gate).await;
        }
        let time = settings.limits.shutdown_time;
        tracing::info!("stopping; requests in flight get up to {time:?}");
        connections.end_event_streams.cancel();
        tokio::select! {
            _ = tokio::time::timeout(time, drain()) => {}
            _ = signals.interrupt.recv() => {}
        }
        Ok(())
    });
    workers.stop(runtime);
    gate.0.history.get().inspect(|history| history.close());
    gate.0.events.sink.get().inspect(|sink| sink.flush());
    result
}

impl Signals {
    /// Returns when the gate is to stop, with the process that has replaced it if there is one.
    async fn serve(&mut self, gate: &Gate, sockets: &Sockets) -> Option<u32> {
        let mut starting = None;
        loop {
            tokio::select! {
                _ = self.hangup.recv() => {
                    let gate = gate.clone();
                    tokio::task::spawn_blocking(move || gate.reload());
                }
                _ = self.replace.recv(), if starting.is_none() => {
                    starting = Some(Box::pin(async {
                        save(gate).await;
                        handover::start_successor(sockets).await
                    }));
                }
                Some(started) = OptionFuture::from(starting.as_mut()) => match started {
                    Ok(successor) => return Some(successor),
                    Err(error) => {
                        let text = format!("the new process did not start, so the old one goes on: {error}");
                        tracing::error!("{text}");
                        handover::report_outcome(std::process::id(), &text);
                        starting = None;
                    }
                },
                _ = self.terminate.recv() => return None,
                _ = self.interrupt.recv() => return None,
            }
        }
    }
}

async fn save(gate: &Gate) {
    let gate = gate.clone();
    let _ = tokio::task::spawn_blocking(move || gate.0.save_learned()).await;
}

/// Raises the limit on descriptors, and gives clients and their requests what the gate can spare.
fn public_limit(connections: usize, threads: usize) -> Result<&'static ConnectionLimit> {
    let limit =
        rlimit::increase_nofile_limit(u64::MAX).or_else(|_| rlimit::Resource::NOFILE.get_soft())?;
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    // For the admin listener, the runtimes, and the gate's own files and lookups.
    let usable = limit - (ADMIN_CONNECTIONS + 4 * threads + 48).min(limit / 2);
    upstream::limit_idle(usable / 8 / threads);
    let public = limit::PUBLIC.get_or_init(|| ConnectionLimit::new(connections, usable));
    // Regulars must get past those whom the shield keeps waiting.
    MAX_WAITING.fetch_min(public.capacity() - public.capacity() / 4, Relaxed);
    if public.capacity() < connections / 2 {
        tracing::warn!(
            "the limit of {limit} open files allows {} of the {connections} [limits] connections; raise `LimitNOFILE` or `ulimit -Hn`",
            public.capacity()
        );
    }
    Ok(public)
}

fn start_listeners(
    gate: &Gate,
    sockets: &mut Sockets,
    workers: &[Handle],
    connections: &'static ConnectionLimit,
) -> Result<String> {
    let config = gate.config();
    let (settings, forwarder) = (&config.settings, Forwarder::new(&config.settings.limits));
    let mut announcement = String::new();
    let mut bind = |what: &str, address: &Listen| {
        // The listener that comes last is the main one.
        let is_main = what == "listening" || (what == "TLS" && *address == settings.listen);
        let opened = (sockets.open(what, address, is_main))
            .map_err(|error| Error::other(format!("cannot listen on {address}: {error}")))?;
        for socket in &opened {
            announcement += &format!("{what} on {}\n", listen::address(socket)?);
        }
        Ok::<_, Error>(opened)
    };
    if let Some((address, front)) = &settings.forward_auth {
        let acceptor =
            Acceptor::new(gate, forward_auth::service(gate, *front, forwarder), connections);
        listen::serve(bind("forward-auth", address)?, acceptor, workers)?;
    }
    if let Some(address) = &settings.admin {
        let is_full = axum::Extension(IsFull(Arc::new(|| connections.is_full())));
        let acceptor = Acceptor::new(gate, gate.dashboard().layer(is_full), &ADMIN);
        listen::serve(bind("dashboard", address)?, acceptor, workers)?;
    }
    if config.policy.has_upstream() {
        let acme = Acme::load(gate);
        let proxy =
            || Acceptor::new(gate, gate.around(forwarder), connections).for_site(acme.clone());
        if let Some(address) = &settings.tls_listen {
            listen::serve(bind("TLS", address)?, proxy().with_tls()?, workers)?;
        }
        if settings.tls_listen.as_ref() != Some(&settings.listen) {
            listen::serve(bind("listening", &settings.listen)?, proxy(), workers)?;
        }
        if let Some(acme) = acme {
            tokio::spawn(acme::renew_until(acme, gate.clone(), connections.stopping()));
        }
    }
    Ok(announcement)
}
