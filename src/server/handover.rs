//! Starting the binary anew on the same sockets, and telling systemd and `crawlgate restart` how it went.
//!
//! systemd hears of the death of its own children only. So a launcher starts the new process and exits,
//! which makes systemd its parent. The standard input of both leads to the old process.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::process::{self, Child, Command};
use std::time::Duration;
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use sd_notify::NotifyState;
use tokio::io::AsyncReadExt;

use super::listen::Sockets;

const IS_LAUNCHER: &str = "CRAWLGATE_HANDOVER_LAUNCHER";
/// The old process's id, or 1 for the new one's parent.
const PREDECESSOR: &str = "CRAWLGATE_HANDOVER";
/// What the new process sends, where the launcher sends its id.
const READY: u32 = 0;
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// Longer than a start may take, and shorter than the 90 s that systemd gives a reload.
const OUTCOME_TIMEOUT: Duration = Duration::from_secs(80);

/// Signals a gate, and gives the id of the process that has replaced it.
pub fn restart(gate: u32) -> io::Result<u32> {
    let path = tempfile::TempPath::try_from_path(outcome_path(gate))?;
    let _ = fs::remove_file(&path);
    let outcomes = UnixDatagram::bind(&path)?;
    // The gate may be another user's.
    fs::set_permissions(&path, fs::Permissions::from_mode(0o666))?;
    outcomes.set_read_timeout(Some(OUTCOME_TIMEOUT))?;
    signal(gate, Signal::USR2)?;
    let mut outcome = [0; 512];
    let silent = "no answer, though it may have restarted with another RUNTIME_DIRECTORY or TMPDIR\nread its log; under systemd, use `systemctl reload`";
    let length = outcomes.recv(&mut outcome).map_err(|_| io::Error::other(silent))?;
    let outcome = String::from_utf8_lossy(&outcome[..length]);
    outcome.parse().map_err(|_| io::Error::other(outcome))
}

fn outcome_path(gate: u32) -> PathBuf {
    let folder = env::var_os("RUNTIME_DIRECTORY").and_then(|all| env::split_paths(&all).next());
    folder.unwrap_or_else(env::temp_dir).join(format!("crawlgate-{gate}.restart"))
}

/// Sends the new process's id, or an error, to any `restart` that waits for this gate.
pub fn report_outcome(gate: u32, outcome: &str) {
    let _ = UnixDatagram::unbound().and_then(|socket| {
        socket.set_nonblocking(true)?;
        socket.send_to(outcome.as_bytes(), outcome_path(gate))
    });
}

/// Fails if the old process has given up on this one, which then must not keep the sockets.
pub fn report_ready() -> io::Result<()> {
    let Ok(predecessor) = env::var(PREDECESSOR) else {
        notify(&[NotifyState::Ready]);
        return Ok(());
    };
    let predecessor = predecessor.parse().ok().filter(|id| *id > 1).unwrap_or_else(parent_id);
    let mut old = tell_predecessor(READY)?;
    tokio::task::spawn_blocking(move || {
        // It hangs up once it has told systemd.
        let _ = old.read(&mut [0]);
        report_outcome(predecessor, &process::id().to_string());
    });
    Ok(())
}

fn tell_predecessor(word: u32) -> io::Result<UnixStream> {
    let mut old = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    (old.write_all(&word.to_be_bytes()))
        .map_err(|_| io::Error::other("the process that this one was to replace has ended"))?;
    Ok(old)
}

pub fn notify(state: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(state) {
        tracing::warn!("cannot tell systemd: {error}");
    }
}

/// Does the launcher's whole job, if this process is one.
pub fn launch() -> Option<io::Result<()>> {
    env::var_os(IS_LAUNCHER)?;
    let new = same_command().env_remove(IS_LAUNCHER).spawn();
    Some(new.and_then(|new| tell_predecessor(new.id())).map(drop))
}

/// By its name, since the file that this process came from may have been replaced.
fn same_command() -> Command {
    let mut arguments = env::args_os();
    let mut command = Command::new(arguments.next().unwrap_or_default());
    command.args(arguments);
    command
}

fn signal(id: u32, signal: Signal) -> io::Result<()> {
    let id = id.try_into().ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput)?;
    Ok(kill_process(id, signal)?)
}

/// The processes of a start, which are killed when this is dropped.
struct Candidate {
    launcher: Option<Child>,
    id: Option<u32>,
}

/// Starts this command line again, and gives the new process's id once it serves.
pub async fn start_successor(sockets: &Sockets) -> io::Result<u32> {
    if process::id() == 1 {
        return Err(io::Error::other(
            "a container ends with its first process; replace the container",
        ));
    }
    let (ours, theirs) = tokio::net::UnixStream::pair()?;
    let (theirs, mut command) = (theirs.into_std()?, same_command());
    theirs.set_nonblocking(false)?;
    command.env(IS_LAUNCHER, "1").env(PREDECESSOR, process::id().to_string());
    sockets.hand_to(command.stdin(OwnedFd::from(theirs)))?;
    let mut candidate = Candidate { launcher: Some(command.spawn()?), id: None };
    // It holds the other end open.
    drop(command);
    (tokio::time::timeout(START_TIMEOUT, candidate.promote(ours)).await)
        .map_err(|_| io::Error::other(format!("it was not ready within {START_TIMEOUT:?}")))?
}

impl Candidate {
    /// Waits until it is ready and its launcher is gone, and then names it to systemd.
    async fn promote(&mut self, mut news: tokio::net::UnixStream) -> io::Result<u32> {
        // The id and `READY`, in either order.
        for _ in 0..2 {
            match news.read_u32().await {
                Ok(READY) => {}
                Ok(id) => self.id = Some(id),
                Err(_) => {
                    self.id = None;
                    break;
                }
            }
        }
        if let Some(mut launcher) = self.launcher.take_if(|_| self.id.is_some()) {
            tokio::task::spawn_blocking(move || launcher.wait()).await??;
        }
        let id = self.id.take().ok_or(io::Error::other("it ended before it was ready"))?;
        notify(&[NotifyState::MainPid(id), NotifyState::Ready]);
        Ok(id)
    }
}

impl Drop for Candidate {
    fn drop(&mut self) {
        let _ = self.id.map(|id| signal(id, Signal::KILL));
        if let Some(mut launcher) = self.launcher.take() {
            let _ = launcher.kill();
            let _ = thread::Builder::new().spawn(move || launcher.wait());
        }
    }
}
