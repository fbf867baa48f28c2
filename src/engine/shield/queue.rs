//! Requests that wait for room at the site.

use std::task::Waker;

use slab::Slab;

use super::costs::Costs;
use super::groups::GroupId;
use super::load::Flight;
use super::visitors::Standing;

/// For one upstream.
const MAX_WAITING: usize = 4096;
/// A queue that takes longer than this to serve is long, in seconds.
const LONG_SECONDS: f64 = 2.0;

/// What decides a request's turn.
#[derive(Clone, Copy, Debug)]
pub struct Rank {
    pub standing: Standing,
    /// Whether its visitor has taken more than a fair share.
    pub is_greedy: bool,
    /// The work that its visitor took lately, with this request's.
    pub taken: f64,
    /// The group that it was let through as one of, unless by a pass or a share.
    pub group: Option<GroupId>,
    pub since: f64,
    pub deadline: f64,
}

#[derive(Debug)]
pub enum Turn {
    Waiting(Flight, Waker),
    /// At the site, under this id.
    Admitted(usize),
    Refused,
}

#[derive(Debug, Default)]
pub struct Queue {
    /// Each stays until its request has collected it.
    turns: Slab<Turn>,
    /// Those still waiting, with their costs.
    waiting: Vec<(Rank, f64, usize)>,
}

impl Rank {
    /// The lowest goes first. In a long queue, serving the oldest would make everyone late, so it
    /// is the newest then. That would starve a greedy visitor's own requests, so those keep their order.
    fn order(&self, is_long: bool) -> (Standing, bool, i64) {
        let time = match self.is_greedy {
            true => 10.0 * self.since,
            false if is_long => -0.1 * self.since,
            false => 0.1 * self.since,
        };
        (self.standing, self.is_greedy, ((self.taken + time) * 1e4) as i64)
    }
}

impl Queue {
    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn longest_wait(&self, now: f64) -> Option<f64> {
        self.waiting.iter().map(|(rank, ..)| now - rank.since).reduce(f64::max)
    }

    /// When it is full, the request that would be served last is refused, which may be this one.
    pub fn push(&mut self, rank: Rank, flight: Flight) -> usize {
        let cost = flight.cost;
        let id = self.turns.insert(Turn::Waiting(flight, Waker::noop().clone()));
        self.waiting.push((rank, cost, id));
        if self.waiting.len() > MAX_WAITING {
            let last =
                (0..self.waiting.len()).max_by_key(|&index| self.waiting[index].0.order(true));
            self.settle(last.unwrap_or_default(), |_| Turn::Refused);
        }
        id
    }

    /// The place and rank of the request whose turn is next, at a site with so many workers,
    /// among those up to a standing.
    pub fn next(&self, workers: f64, highest: Standing) -> Option<(usize, Rank)> {
        let is_long =
            self.waiting.iter().map(|(_, cost, _)| cost).sum::<f64>() > LONG_SECONDS * workers;
        let ranks = self.waiting.iter().map(|(rank, ..)| *rank).enumerate();
        ranks
            .filter(|(_, rank)| rank.standing >= highest)
            .min_by_key(|(_, rank)| rank.order(is_long))
    }

    /// Brings the costs of those waiting up to date, where little was known of them.
    pub fn reestimate(&mut self, costs: &Costs) {
        for (rank, cost, id) in &mut self.waiting {
            if let Turn::Waiting(flight @ Flight { is_familiar: false, .. }, _) =
                &mut self.turns[*id]
            {
                flight.cost = costs.estimate(&flight.words).cost;
                rank.taken += flight.cost - std::mem::replace(cost, flight.cost);
            }
        }
    }

    /// Ends the wait of the request at this place, and wakes it.
    pub fn settle(&mut self, place: usize, outcome: impl FnOnce(Flight) -> Turn) {
        let turn = &mut self.turns[self.waiting.swap_remove(place).2];
        if let Turn::Waiting(flight, waker) = std::mem::replace(turn, Turn::Refused) {
            *turn = outcome(flight);
            waker.wake();
        }
    }

    /// Refuses those past their deadlines, and those whose groups have turned out hollow.
    pub fn refuse_overdue(&mut self, now: f64, mut is_hollow: impl FnMut(GroupId) -> bool) {
        for place in (0..self.waiting.len()).rev() {
            let rank = self.waiting[place].0;
            if rank.deadline < now || rank.group.is_some_and(&mut is_hollow) {
                self.settle(place, |_| Turn::Refused);
            }
        }
    }

    /// Collects a request's turn once its wait has ended.
    pub fn poll(&mut self, id: usize, waker: &Waker) -> Option<Turn> {
        if let Some(Turn::Waiting(_, held)) = self.turns.get_mut(id) {
            held.clone_from(waker);
            return None;
        }
        self.turns.try_remove(id)
    }

    /// Takes a request out, whatever its turn.
    pub fn remove(&mut self, id: usize) -> Option<Turn> {
        self.waiting.retain(|(.., waiting)| *waiting != id);
        self.turns.try_remove(id)
    }
}
