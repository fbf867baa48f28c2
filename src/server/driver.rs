//! Who does an upstream connection's reading and writing.
//!
//! hyper leaves that to a future of the connection's own, which normally runs as a task, so each
//! request changes tasks twice. Here that task only keeps the connection while it is idle or
//! uploading. Any other request borrows it, and runs it inside its own task.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

pub struct Driver {
    work: Arc<Work>,
    is_borrowed: bool,
}

struct Work {
    /// `None` once the connection has ended.
    connection: Mutex<Option<BoxFuture<'static, ()>>>,
    bell: Arc<Bell>,
    rings_bell: Waker,
}

/// Passes the connection's wake-ups to whoever runs it now.
#[derive(Default)]
struct Bell(Mutex<Listeners>);

#[derive(Default)]
struct Listeners {
    keeper: Option<Waker>,
    borrower: Option<Borrower>,
}

enum Borrower {
    /// It will look again without being woken.
    Awake {
        has_news: bool,
    },
    Asleep(Waker),
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let listeners = &mut *self.0.lock();
        match &mut listeners.borrower {
            None => listeners.keeper.iter().for_each(Waker::wake_by_ref),
            Some(borrower) => {
                let was = std::mem::replace(borrower, Borrower::Awake { has_news: true });
                if let Borrower::Asleep(task) = was {
                    task.wake();
                }
            }
        }
    }
}

impl Work {
    fn advance(&self) -> Poll<()> {
        let mut connection = self.connection.lock();
        let context = &mut Context::from_waker(&self.rings_bell);
        if connection.as_mut().is_some_and(|running| running.as_mut().poll(context).is_pending()) {
            return Poll::Pending;
        }
        *connection = None;
        Poll::Ready(())
    }

    fn keep(&self, context: &Context<'_>) -> Poll<()> {
        let mut listeners = self.bell.0.lock();
        listeners.keeper.get_or_insert_with(|| context.waker().clone());
        if listeners.borrower.is_some() {
            return Poll::Pending;
        }
        drop(listeners);
        self.advance()
    }
}

impl Driver {
    pub fn spawn(connection: BoxFuture<'static, ()>) -> Self {
        let bell = Arc::new(Bell::default());
        let (connection, rings_bell) = (Mutex::new(Some(connection)), bell.clone().into());
        let work = Arc::new(Work { connection, bell, rings_bell });
        let kept = work.clone();
        tokio::spawn(poll_fn(move |context| kept.keep(context)));
        Self { work, is_borrowed: false }
    }

    /// From now on the connection moves only within `poll`.
    pub fn borrow(&mut self) {
        self.work.bell.0.lock().borrower = Some(Borrower::Awake { has_news: true });
        self.is_borrowed = true;
    }

    /// `has_work` is false for a connection that is ready for its next request.
    pub fn give_back(&mut self, has_work: bool) {
        if std::mem::take(&mut self.is_borrowed) {
            self.work.bell.0.lock().borrower = None;
            if has_work {
                self.work.rings_bell.wake_by_ref();
            }
        }
    }

    /// Polls `outcome`, which must wait for nothing but this connection.
    pub fn poll<T>(
        &self,
        context: &mut Context<'_>,
        mut outcome: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        if !self.is_borrowed {
            return outcome(context);
        }
        let awake = || Some(Borrower::Awake { has_news: false });
        let is_news =
            |was: &Option<Borrower>| matches!(was, Some(Borrower::Awake { has_news: true }));
        let mut was = std::mem::replace(&mut self.work.bell.0.lock().borrower, awake());
        loop {
            if is_news(&was) {
                let _ = self.work.advance();
            }
            if let ready @ Poll::Ready(_) = outcome(&mut Context::from_waker(Waker::noop())) {
                return ready;
            }
            let borrower = &mut self.work.bell.0.lock().borrower;
            if !is_news(borrower) {
                *borrower = Some(Borrower::Asleep(context.waker().clone()));
                return Poll::Pending;
            }
            was = std::mem::replace(borrower, awake());
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.give_back(true);
    }
}
