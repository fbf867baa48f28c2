//! Tasks on a clock that jumps to the next timer. A thread has one run at a time.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use futures_util::future::{Either, LocalBoxFuture, select};
use slab::Slab;

use crate::engine::time::{DAY_SECONDS, Moment, SECOND};

pub const HOUR: f64 = 3_600.0;
pub const DAY: f64 = DAY_SECONDS as f64;
/// A run begins on a Monday at midnight.
const BEGINNING: u64 = 20_724 * DAY_SECONDS * SECOND;

#[derive(Default)]
struct Clock {
    nanoseconds: u64,
    /// By when they are due, and then by when they were set.
    timers: BTreeMap<(u64, u64), Waker>,
    timers_set: u64,
    /// A task is taken out while it runs.
    tasks: Slab<Option<(LocalBoxFuture<'static, ()>, Waker)>>,
    ready: VecDeque<usize>,
}

thread_local!(static CLOCK: RefCell<Clock> = RefCell::default());

struct Task(usize);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        CLOCK.with_borrow_mut(|clock| clock.ready.push_back(self.0));
    }
}

/// Seconds since the run began.
pub fn now() -> f64 {
    CLOCK.with_borrow(|clock| clock.nanoseconds as f64 / SECOND as f64)
}

pub fn moment() -> Moment {
    CLOCK.with_borrow(|clock| Moment(BEGINNING + clock.nanoseconds))
}

pub fn spawn(job: impl Future<Output = ()> + 'static) {
    CLOCK.with_borrow_mut(|clock| {
        let id = clock.tasks.vacant_key();
        clock.tasks.insert(Some((Box::pin(job), Arc::new(Task(id)).into())));
        clock.ready.push_back(id);
    });
}

/// Runs until every task has ended, and sets the clock back.
pub fn run() {
    while let Some(id) = next_ready() {
        let task = CLOCK.with_borrow_mut(|clock| clock.tasks.get_mut(id).and_then(Option::take));
        let Some((mut job, waker)) = task else { continue };
        if job.as_mut().poll(&mut Context::from_waker(&waker)).is_ready() {
            CLOCK.with_borrow_mut(|clock| clock.tasks.remove(id));
        } else {
            CLOCK.with_borrow_mut(|clock| clock.tasks[id] = Some((job, waker)));
        }
    }
    assert!(CLOCK.take().tasks.is_empty(), "a task waits for something that never comes");
}

fn next_ready() -> Option<usize> {
    loop {
        if let Some(id) = CLOCK.with_borrow_mut(|clock| clock.ready.pop_front()) {
            return Some(id);
        }
        let waker = CLOCK.with_borrow_mut(|clock| {
            let ((due, _), waker) = clock.timers.pop_first()?;
            clock.nanoseconds = due;
            Some(waker)
        });
        waker?.wake();
    }
}

pub struct Sleep {
    due: u64,
    timer: Option<u64>,
}

pub fn sleep(seconds: f64) -> Sleep {
    let span = (seconds * SECOND as f64).ceil() as u64;
    Sleep { due: CLOCK.with_borrow(|clock| clock.nanoseconds) + span, timer: None }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        CLOCK.with_borrow_mut(|clock| {
            if clock.nanoseconds >= self.due {
                return Poll::Ready(());
            }
            clock.timers_set += 1;
            let timer = *self.timer.get_or_insert(clock.timers_set);
            clock.timers.insert((self.due, timer), context.waker().clone());
            Poll::Pending
        })
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if let Some(timer) = self.timer {
            // The clock is gone if a panic has ended the thread.
            let _ = CLOCK.try_with(|clock| clock.borrow_mut().timers.remove(&(self.due, timer)));
        }
    }
}

pub async fn within<T>(seconds: f64, job: impl Future<Output = T>) -> Option<T> {
    match select(pin!(job), sleep(seconds)).await {
        Either::Left((result, _)) => Some(result),
        Either::Right(_) => None,
    }
}
