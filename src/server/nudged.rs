//! A future that is polled only when it has itself been woken.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

/// For a watchdog that shares a task with a busy connection. It must stay in that one task.
pub struct Nudged<'f, F> {
    future: Pin<&'f mut F>,
    nudge: Option<Arc<Nudge>>,
}

struct Nudge {
    woken: AtomicBool,
    task: Waker,
}

impl Wake for Nudge {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Ordering::Release);
        self.task.wake_by_ref();
    }
}

impl<'f, F> Nudged<'f, F> {
    pub fn new(future: Pin<&'f mut F>) -> Self {
        Self { future, nudge: None }
    }
}

impl<F: Future> Future for Nudged<'_, F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.get_mut();
        let nudge = this.nudge.get_or_insert_with(|| {
            Arc::new(Nudge { woken: true.into(), task: context.waker().clone() })
        });
        if !nudge.woken.load(Ordering::Relaxed) || !nudge.woken.swap(false, Ordering::Acquire) {
            return Poll::Pending;
        }
        this.future.as_mut().poll(&mut Context::from_waker(&nudge.clone().into()))
    }
}
