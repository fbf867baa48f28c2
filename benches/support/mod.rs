//! Timing contestants against each other. Only ratios from one run mean anything.
#![allow(dead_code)]

use std::time::{Duration, Instant};

const ROUNDS: usize = 21;
const ROUND: Duration = Duration::from_millis(30);

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Nanoseconds per call, over one short round. `work` gets a number that is new each time.
fn round(work: &mut impl FnMut(usize), counter: &mut usize) -> f64 {
    let (start, first) = (Instant::now(), *counter);
    let mut batch = 1;
    while start.elapsed() < ROUND {
        (*counter..*counter + batch).for_each(&mut *work);
        *counter += batch;
        batch = (batch * 2).min(512);
    }
    start.elapsed().as_nanos() as f64 / (*counter - first) as f64
}

pub fn report(name: &str, mut work: impl FnMut(usize)) {
    let mut counter = 0;
    println!(
        "{name:<58} {:>9.0} ns",
        median((0..ROUNDS).map(|_| round(&mut work, &mut counter)).collect())
    );
}

/// Alternates the two, and prints the median of their ratios.
pub fn compare(
    name: &str,
    target: &str,
    mut over: impl FnMut(usize),
    mut under: impl FnMut(usize),
) {
    let mut counter = 0;
    let pairs: Vec<_> = (0..ROUNDS)
        .map(|_| (round(&mut over, &mut counter), round(&mut under, &mut counter)))
        .collect();
    let of = |pick: fn(&(f64, f64)) -> f64| median(pairs.iter().map(pick).collect());
    let (ratio, over, under) = (of(|pair| pair.0 / pair.1), of(|pair| pair.0), of(|pair| pair.1));
    println!("{name:<58} {ratio:>9.2} x   ({over:.0} / {under:.0} ns; target {target})");
}

/// A figure of `/proc/self/status`, such as `VmHWM`, in megabytes.
pub fn memory(field: &str) -> f64 {
    let status =
        std::fs::read_to_string("/proc/self/status").expect("memory is read from Linux's /proc");
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}
