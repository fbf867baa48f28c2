//! The site has one core to itself. The front and all clients share the other.

use std::thread::JoinHandle;

use core_affinity::CoreId;

use crate::support::Folder;

/// Programs that `start` starts stay on the site's core.
pub async fn on_the_sites<T>(start: impl Future<Output = T>) -> T {
    let take = |id| assert!(core_affinity::set_for_current(CoreId { id }), "it needs two cores");
    take(0);
    let started = start.await;
    take(1);
    started
}

/// On a thread of the lowest priority, which its programs inherit, so that they delay no person.
pub fn in_spare_time<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    std::thread::spawn(|| {
        let thread = std::fs::read_link("/proc/thread-self").unwrap();
        let id = thread.file_name().unwrap().to_str().unwrap();
        assert_eq!(Folder::with(&[]).run("renice", &["19", "-p", id]).code, 0);
        work()
    })
}
