//! One single-threaded runtime per core. A connection stays on its thread, with that thread's
//! upstream connections, so forwarding a request wakes no other thread and takes no shared lock.

use std::num::NonZeroUsize;
use std::{io, thread};

use tokio::runtime::{Builder, Handle, Runtime};

use crate::server::upstream;

pub struct Workers(pub Vec<Handle>);

pub fn runtime() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().max_blocking_threads(32).build()
}

impl Workers {
    pub fn start(first: &Runtime, count: Option<NonZeroUsize>) -> io::Result<Self> {
        let count = count.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let mut handles = vec![first.handle().clone()];
        for number in 1..count {
            let runtime = runtime()?;
            handles.push(runtime.handle().clone());
            let work = move || runtime.block_on(std::future::pending::<()>());
            thread::Builder::new().name(format!("crawlgate-{number}")).spawn(work)?;
        }
        handles.iter().for_each(|worker| drop(worker.spawn(upstream::close_expired())));
        Ok(Self(handles))
    }
}
