//! Starting the binary anew on the same sockets, and telling systemd or the old process that we are ready.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{self, Command};
use std::time::Duration;
use std::{env, thread};

use sd_notify::NotifyState;
use tokio::io::AsyncReadExt;

use super::listen::Sockets;

/// Set for the new process, whose standard input then leads to the old one.
const IS_SUCCESSOR: &str = "CRAWLGATE_HANDOVER";
const START_TIMEOUT: Duration = Duration::from_secs(60);

pub fn report_ready() {
    if env::var_os(IS_SUCCESSOR).is_none() {
        notify(&[NotifyState::Ready]);
    } else if let Ok(old) = io::stdin().as_fd().try_clone_to_owned() {
        let _ = UnixStream::from(old).write_all(b"1");
    }
}

pub fn notify(state: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(state) {
        tracing::warn!("cannot tell systemd: {error}");
    }
}

/// A new process that is killed when this is dropped, unless it has become ready.
struct Candidate(Option<process::Child>);

/// Starts this command line again, and gives the new process's id once it serves.
pub async fn start_successor(sockets: &Sockets) -> io::Result<u32> {
    if process::id() == 1 {
        return Err(io::Error::other(
            "a container ends with its first process; replace the container",
        ));
    }
    // By its name, since the file that this process came from may have been replaced.
    let mut arguments = env::args_os();
    let mut command = Command::new(arguments.next().unwrap_or_default());
    let (ours, theirs) = UnixStream::pair()?;
    command.args(arguments).env(IS_SUCCESSOR, "1").stdin(OwnedFd::from(theirs));
    sockets.hand_to(&mut command)?;
    let mut candidate = Candidate(Some(command.spawn()?));
    // It holds the other end open.
    drop(command);
    ours.set_nonblocking(true)?;
    match tokio::time::timeout(START_TIMEOUT, tokio::net::UnixStream::from_std(ours)?.read_u8())
        .await
    {
        Ok(Ok(_)) => {
            let id = candidate.0.take().map_or(0, |child| child.id());
            notify(&[NotifyState::MainPid(id), NotifyState::Ready]);
            Ok(id)
        }
        Ok(Err(_)) => Err(io::Error::other("it ended before it was ready")),
        Err(_) => Err(io::Error::other(format!("it was not ready within {START_TIMEOUT:?}"))),
    }
}

impl Drop for Candidate {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill();
            let _ = thread::Builder::new().spawn(move || child.wait());
        }
    }
}
