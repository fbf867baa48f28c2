//! The interface to budgets and bans, wherever they are kept.

use std::future::Ready;
use std::time::Duration;

use futures_util::future::{BoxFuture, Either};

use crate::engine::limit::Budget;
use crate::engine::policy::{Sanction, Subject, Term};
use crate::engine::time::Moment;

/// The future of [`Store::take`]. It is boxed only where a server must be asked.
pub type Take<'a> = Either<Ready<Result<(), Duration>>, BoxFuture<'a, Result<(), Duration>>>;

pub trait Store: Send + Sync {
    /// Takes one request from a budget, or says how long to wait.
    fn take<'a>(&'a self, budget: &'a Budget, now: Moment) -> Take<'a>;

    /// Answers as `take` would, and takes nothing.
    fn peek<'a>(&'a self, budget: &'a Budget, now: Moment) -> Take<'a>;

    /// Bans or marks an address.
    fn impose(&self, sanction: Sanction, now: Moment);

    /// The subject's ban or mark, while it lasts.
    fn find(&self, subject: Subject, now: Moment) -> Option<Term>;

    /// Ends a ban or mark, as of this time.
    fn lift(&self, subject: Subject, at: Moment);

    /// When the subject was last lifted, if lately.
    fn lifted_at(&self, subject: Subject, now: Moment) -> Option<Moment>;

    /// Every ban and mark that has not ended.
    fn in_force(&self, now: Moment) -> Vec<(Subject, Term)>;

    /// Whether the store's server answers. `None` if it has no server.
    fn health(&self) -> Option<Result<(), String>>;
}
