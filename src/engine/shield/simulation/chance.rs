//! Draws from the thread's generator, which each run seeds.

use std::f64::consts::TAU;

pub fn chance(share: f64) -> bool {
    fastrand::f64() < share
}

pub fn between(low: f64, high: f64) -> f64 {
    low + (high - low) * fastrand::f64()
}

pub fn any<T: Clone>(items: &[T]) -> T {
    items[fastrand::usize(..items.len())].clone()
}

/// By Zipf's law, so the commonest comes first.
pub fn often<T: Clone>(items: &[T]) -> T {
    let rank = (items.len() as f64 + 1.0).powf(fastrand::f64()) as usize;
    items[rank.min(items.len()) - 1].clone()
}

/// So many different ones, in any order.
pub fn some<T: Clone>(count: usize, items: &[T]) -> Vec<T> {
    let mut items = items.to_vec();
    fastrand::shuffle(&mut items);
    items.truncate(count);
    items
}

/// Seconds until the next of independent arrivals.
pub fn gap(rate: f64) -> f64 {
    -(1.0 - fastrand::f64()).ln() / rate
}

/// A log-normal factor whose median is 1.
pub fn spread(sigma: f64) -> f64 {
    (sigma * (2.0 * gap(1.0)).sqrt() * (TAU * fastrand::f64()).cos()).exp()
}

pub fn word() -> String {
    (0..fastrand::usize(4..10)).map(|_| fastrand::lowercase()).collect()
}
