//! One single-threaded runtime per core. A connection stays on its thread, with that thread's
//! upstream connections, so forwarding a request wakes no other thread and takes no shared lock.

use std::num::NonZeroUsize;
use std::{io, thread};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::sync::CancellationToken;

use crate::server::upstream;

pub struct Workers {
    pub handles: Vec<Handle>,
    threads: Vec<thread::JoinHandle<()>>,
    stop: CancellationToken,
}

pub fn runtime() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().max_blocking_threads(32).build()
}

impl Workers {
    pub fn start(first: &Runtime, count: Option<NonZeroUsize>) -> io::Result<Self> {
        let count = count.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let mut handles = vec![first.handle().clone()];
        let (mut threads, stop) = (Vec::new(), CancellationToken::new());
        for number in 1..count {
            let runtime = runtime()?;
            handles.push(runtime.handle().clone());
            let stopped = stop.clone().cancelled_owned();
            let work = move || {
                runtime.block_on(stopped);
                runtime.shutdown_background();
            };
            threads.push(thread::Builder::new().name(format!("crawlgate-{number}")).spawn(work)?);
        }
        handles.iter().for_each(|worker| drop(worker.spawn(upstream::close_expired())));
        Ok(Self { handles, threads, stop })
    }

    /// Drops every task, which resets the responses in flight and makes their records.
    pub fn stop(self, first: Runtime) {
        self.stop.cancel();
        first.shutdown_background();
        self.threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}
