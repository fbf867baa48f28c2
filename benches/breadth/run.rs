//! Running the binary under caps on memory and time, and loading it with requests.

use std::fs::File;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use axum::Router;
use futures_util::future::try_join_all;

use crate::support::*;
use crate::table::{Cost, Outcome};

/// On writable memory, of which the allocator reserves a gigabyte without using it.
const MEMORY_CAP: &str = "--data=2147483648";
const TIME_CAP: Duration = Duration::from_secs(20);
pub const CONNECTIONS: usize = 16;

/// Runs a program, with the folder's file `stdin` if there is one. It must end with this code
/// and say this. A quick one counts at its best of three runs.
pub fn program(folder: &Folder, command: &[&str], code: i32, says: &str) -> Outcome {
    let seconds = TIME_CAP.as_secs().to_string();
    let capped = ["-qf", "%M", "-o", "peak", "timeout", &seconds, "prlimit", MEMORY_CAP];
    let once = || {
        let mut command = folder.command("time", &[&capped, command].concat());
        if let Ok(input) = File::open(folder.path("stdin")) {
            command.stdin(input);
        }
        let start = Instant::now();
        let status = folder.spawn("command", &mut command).0.wait().unwrap();
        let seconds = start.elapsed().as_secs_f64();
        let said = folder.read("command.err") + &folder.read("command.out");
        if status.code() != Some(code) || !said.contains(says) {
            return Err(format!("{status}, and expected {code} with {says:?}: {said}"));
        }
        Ok(Cost { seconds, megabytes: folder.read("peak").trim().parse::<f64>().unwrap() / 1024.0 })
    };
    let mut best = once()?;
    for _ in 0..if best.seconds < 0.2 { 2 } else { 0 } {
        best.seconds = best.seconds.min(once()?.seconds);
    }
    Ok(best)
}

/// Runs a command of crawlgate that must succeed and say this.
pub fn crawlgate(folder: &Folder, arguments: &[&str], says: &str) -> Outcome {
    program(folder, &[&[MEASURED.as_str()], arguments].concat(), 0, says)
}

/// The shield is off, since it would answer the load.
pub async fn sidecar(site: Router, config: &str) -> Sidecar {
    shielded(site, &format!("shield.mode = 'off'\n{config}")).await
}

/// A gate on one thread.
pub async fn shielded(site: Router, config: &str) -> Sidecar {
    let config = format!("threads = 1\nadmin.listen = '127.0.0.1:0'\n{config}");
    let folder = Folder::with(&[("crawlgate.toml", &Sidecar::config(serve(site).await, &config))]);
    let serve = [MEMORY_CAP, &MEASURED, "serve", "--offline", "--listen", "127.0.0.1:0"];
    let command = folder.command("prlimit", &serve);
    Sidecar::start(folder, command)
}

/// Sends the requests over a few connections. Each reply must have the status and hold the text.
pub async fn send(
    address: SocketAddr,
    count: usize,
    ask: impl Fn(usize) -> Ask,
    (status, text): (u16, &str),
) -> Result<(), String> {
    let connection = async |first| {
        let mut client = Client::connect(address).await;
        for n in (first..count).step_by(CONNECTIONS) {
            let reply = client.send(ask(n)).await;
            if reply.status != status || !reply.text.contains(text) {
                return Err(format!(
                    "expected {status} with {text:?}: {} {}",
                    reply.status, reply.text
                ));
            }
        }
        Ok(())
    };
    try_join_all((0..CONNECTIONS.min(count)).map(connection)).await.map(drop)
}

/// The gate's CPU time during the work, which leaves out the clients and the site.
pub async fn cpu(gate: &Sidecar, work: impl Future<Output = Result<(), String>>) -> Outcome {
    let before = gate.server.cpu();
    let cost = elapsed(gate, work).await?;
    Ok(Cost { seconds: gate.server.cpu().saturating_sub(before).as_secs_f64(), ..cost })
}

/// The time that the work takes by the clock.
pub async fn elapsed(gate: &Sidecar, work: impl Future<Output = Result<(), String>>) -> Outcome {
    let start = Instant::now();
    tokio::time::timeout(TIME_CAP, work).await.map_err(|_| "it ran out of time")??;
    Ok(Cost { seconds: start.elapsed().as_secs_f64(), megabytes: gate.server.memory("VmHWM") })
}
