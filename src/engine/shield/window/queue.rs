//! Requests that wait for a place at the site.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::task::Waker;

use slab::Slab;

use super::super::arrival::{Refusal, Standing};

/// Each holds a connection, so there is a limit for each upstream.
const MAX_WAITING: usize = 2048;

/// What decides a request's turn. The lowest goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub is_excess: bool,
    pub standing: Standing,
    pub is_no_page_load: bool,
    /// The logarithm of its work, less how usual it looks.
    pub price: i32,
}

/// Among equals the newest goes first, since serving a long queue's oldest makes everyone late.
type Order = (Rank, Reverse<u64>);

#[derive(Debug)]
enum Turn {
    Waiting(Order, Waker),
    /// With its id at the site, or a refusal.
    Ended(Result<usize, Refusal>),
}

#[derive(Debug)]
pub struct Queue<T> {
    /// Each stays until its request has collected it.
    turns: Slab<Turn>,
    /// Each with its turn's id.
    waiting: BTreeMap<Order, (usize, T)>,
    arrivals: u64,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { turns: Slab::new(), waiting: BTreeMap::new(), arrivals: 0 }
    }
}

impl<T> Queue<T> {
    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn first(&self) -> Option<&T> {
        self.waiting.values().next().map(|(_, request)| request)
    }

    /// When it is full, the request that would be served last is refused, which may be this one.
    pub fn push(&mut self, rank: Rank, request: T, full: Refusal) -> usize {
        self.arrivals += 1;
        let order = (rank, Reverse(self.arrivals));
        let id = self.turns.insert(Turn::Waiting(order, Waker::noop().clone()));
        self.waiting.insert(order, (id, request));
        if self.len() > MAX_WAITING
            && let Some((_, (last, _))) = self.waiting.pop_last()
        {
            end(&mut self.turns[last], Err(full));
        }
        id
    }

    /// Ends the first request's wait. `start` gives its id at the site.
    pub fn admit_first(&mut self, start: impl FnOnce(T) -> usize) {
        if let Some((_, (id, request))) = self.waiting.pop_first() {
            end(&mut self.turns[id], Ok(start(request)));
        }
    }

    pub fn refuse(&mut self, mut refusal: impl FnMut(&T) -> Option<Refusal>) {
        self.waiting.retain(|_, (id, request)| {
            refusal(request).map(|refusal| end(&mut self.turns[*id], Err(refusal))).is_none()
        });
    }

    /// Collects the end of a request's wait, once there is one.
    pub fn poll(&mut self, id: usize, waker: &Waker) -> Option<Result<usize, Refusal>> {
        match self.turns.get_mut(id)? {
            Turn::Waiting(_, held) => held.clone_from(waker),
            &mut Turn::Ended(ending) => return self.turns.try_remove(id).and(Some(ending)),
        }
        None
    }

    /// Takes a request out. Gives its id at the site if its turn had come.
    pub fn remove(&mut self, id: usize) -> Option<usize> {
        match self.turns.try_remove(id)? {
            Turn::Waiting(order, _) => self.waiting.remove(&order).and(None),
            Turn::Ended(ending) => ending.ok(),
        }
    }
}

fn end(turn: &mut Turn, ending: Result<usize, Refusal>) {
    if let Turn::Waiting(_, waker) = std::mem::replace(turn, Turn::Ended(ending)) {
        waker.wake();
    }
}
