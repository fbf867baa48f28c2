//! A store that answers as another would, and changes nothing in it.

use std::sync::Arc;

use super::store::{Store, Take};
use crate::engine::limit::Budget;
use crate::engine::policy::{Sanction, Subject, Term};
use crate::engine::time::Moment;

pub struct Preview(pub Arc<dyn Store>);

impl Store for Preview {
    fn take<'a>(&'a self, budget: &'a Budget, now: Moment) -> Take<'a> {
        self.0.peek(budget, now)
    }

    fn peek<'a>(&'a self, budget: &'a Budget, now: Moment) -> Take<'a> {
        self.0.peek(budget, now)
    }

    fn impose(&self, _: Sanction, _: Moment) {}

    fn find(&self, subject: Subject, now: Moment) -> Option<Term> {
        self.0.find(subject, now)
    }

    fn lift(&self, _: Subject, _: Moment) {}

    fn lifted_at(&self, subject: Subject, now: Moment) -> Option<Moment> {
        self.0.lifted_at(subject, now)
    }

    fn in_force(&self, now: Moment) -> Vec<(Subject, Term)> {
        self.0.in_force(now)
    }

    fn health(&self) -> Option<Result<(), String>> {
        self.0.health()
    }
}
