//! The clock, the shield and the site, with clients as futures that are polled when they are due.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

use super::site::{Site, Workers};
use crate::engine::challenge::Strength;
use crate::engine::shield::visitors::Visitor;
use crate::engine::shield::{Arrival, Shield, Ticket};
use crate::engine::time::Moment;

const STEP: f64 = 0.002;
/// How long a client waits for an answer.
pub const TIMEOUT: f64 = 10.0;

type Task = Pin<Box<dyn Future<Output = ()>>>;

pub struct World {
    pub site: Site,
    pub shield: RefCell<Shield>,
    pub random: RefCell<Rng>,
    pub slowdown: Cell<f64>,
    /// Whether the shield sees no responses, as in forward-auth.
    pub is_blind: bool,
    step: Cell<u64>,
    workers: RefCell<Workers>,
    /// For each request that reached the site: whom to wake, until it is done.
    at_site: RefCell<Vec<Option<Waker>>>,
    tasks: RefCell<Vec<Option<(Task, Waker)>>>,
    timers: RefCell<BTreeMap<u64, Vec<Waker>>>,
    woken: Arc<Mutex<Vec<usize>>>,
}

struct TaskWaker(usize, Arc<Mutex<Vec<usize>>>);

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.1.lock().push(self.0);
    }
}

#[derive(Debug, PartialEq)]
pub enum Reply {
    /// With the work that it took.
    Served(f64),
    Challenged(Strength),
    Failed,
}

impl World {
    pub fn new(site: Site, concurrency: Option<usize>, is_blind: bool, seed: u64) -> Rc<Self> {
        Rc::new(Self {
            site,
            shield: Shield::new(concurrency).into(),
            random: Rng::with_seed(seed).into(),
            slowdown: 1.0.into(),
            is_blind,
            step: 0.into(),
            workers: RefCell::default(),
            at_site: RefCell::default(),
            tasks: RefCell::default(),
            timers: RefCell::default(),
            woken: Arc::default(),
        })
    }

    pub fn now(&self) -> f64 {
        self.step.get() as f64 * STEP
    }

    pub fn moment(&self) -> Moment {
        Moment::from_seconds(1_800_000_000).plus(Duration::from_secs_f64(self.now()))
    }

    pub fn between(&self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.random.borrow_mut().f64()
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        let waker = Waker::from(Arc::new(TaskWaker(self.tasks.borrow().len(), self.woken.clone())));
        waker.wake_by_ref();
        self.tasks.borrow_mut().push(Some((Box::pin(task), waker)));
    }

    pub async fn sleep(&self, seconds: f64) {
        let until = self.step.get() + (seconds / STEP) as u64;
        poll_fn(|context| {
            if self.step.get() >= until {
                return Poll::Ready(());
            }
            self.timers.borrow_mut().entry(until).or_default().push(context.waker().clone());
            Poll::Pending
        })
        .await;
    }

    pub fn run_until(&self, end: f64) {
        while self.now() < end {
            self.step.set(self.step.get() + 1);
            let done = self.workers.borrow_mut().work(&self.site, STEP);
            done.into_iter()
                .filter_map(|id| self.at_site.borrow_mut()[id].take())
                .for_each(Waker::wake);
            self.timers
                .borrow_mut()
                .remove(&self.step.get())
                .into_iter()
                .flatten()
                .for_each(Waker::wake);
            if self.step.get().is_multiple_of(100) {
                self.shield.borrow_mut().status(self.moment());
            }
            let woken = std::mem::take(&mut *self.woken.lock());
            for id in woken {
                let Some((mut task, waker)) = self.tasks.borrow_mut()[id].take() else { continue };
                if task.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
                    self.tasks.borrow_mut()[id] = Some((task, waker));
                }
            }
        }
        // Tasks hold the world, and it them.
        self.tasks.take();
    }

    /// One request, through the shield to the site.
    pub async fn send(&self, target: &str, arrival: Arrival, visitor: &RefCell<Visitor>) -> Reply {
        let gives_up = self.now() + TIMEOUT;
        let admission =
            self.shield.borrow_mut().admit(&arrival, &mut visitor.borrow_mut(), self.moment());
        if let Some((_, strength)) = admission.refusal.filter(|_| arrival.is_enforced) {
            return strength.map_or(Reply::Failed, Reply::Challenged);
        }
        let mut ticket = admission.ticket;
        if let Some(Ticket::Waiting(id)) = ticket {
            let turn = poll_fn(|context| {
                self.shield.borrow_mut().poll(id, context.waker(), self.moment())
            });
            let Ok(at_site) = turn.await else { return Reply::Failed };
            ticket = Some(at_site);
        }
        let (started, work) = (self.now(), self.work_for(target));
        if target == "/events" {
            self.sleep(4.0).await;
        } else if self.site.serves_assets_apart && target.starts_with("/assets/") {
            self.sleep(work).await;
        } else {
            let id = self.at_site.borrow().len();
            self.at_site.borrow_mut().push(Some(Waker::noop().clone()));
            self.workers.borrow_mut().0.push_back((id, work));
            poll_fn(|context| match &mut self.at_site.borrow_mut()[id] {
                Some(waker) => {
                    waker.clone_from(context.waker());
                    Poll::Pending
                }
                None => Poll::Ready(()),
            })
            .await;
        }
        if let Some(Ticket::AtSite(id)) = ticket {
            let time = Duration::from_secs_f64(self.now() - started);
            self.shield.borrow_mut().answered(id, time, self.moment());
        }
        visitor.borrow_mut().note_answer(self.moment());
        if self.now() < gives_up { Reply::Served(work) } else { Reply::Failed }
    }

    fn work_for(&self, target: &str) -> f64 {
        // Twelve uniform numbers add up to a normal one, nearly.
        let normal: f64 = (0..12).map(|_| self.between(-0.5, 0.5)).sum();
        let noise = self.site.noise;
        self.site.cost(target) * self.slowdown.get() * (noise * normal - noise * noise / 2.0).exp()
    }
}
