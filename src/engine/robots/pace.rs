//! `Crawl-delay`, `Request-rate` and `Visit-time`.

use std::time::Duration;

use super::file::Line;
use super::parse::{Directive, Key};
use crate::engine::limit::Rate;
use crate::engine::time::{self, DAY_SECONDS, Moment};

#[derive(Debug, Default)]
pub struct Pace {
    pub delays: Vec<(Duration, Line)>,
    pub rates: Vec<(Duration, Option<Window>, Line)>,
    pub visits: Vec<(Window, Line)>,
}

impl Pace {
    /// Lines that set no pace are skipped.
    pub fn add(&mut self, Directive { line, key, value }: Directive) {
        match key {
            Key::CrawlDelay
                if let Some(delay) = parse_delay(&value).filter(|delay| !delay.is_zero()) =>
            {
                self.delays.push((delay, line))
            }
            Key::RequestRate if let Some((rate, window)) = parse_rate(&value) => {
                self.rates.push((rate, window, line))
            }
            Key::VisitTime => self.visits.extend(Window::parse(&value).zip(Some(line))),
            _ => {}
        }
    }
}

/// Minutes of the UTC day, both ends included. It may cross midnight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    first: u64,
    last: u64,
}

impl Window {
    /// Reads `0600-0845` or `06:00 - 08:45`.
    pub fn parse(text: &str) -> Option<Self> {
        let minute = |text: &str| {
            let digits = text.trim().replace(':', "");
            let time: u64 = digits.parse().ok().filter(|_| (3..=4).contains(&digits.len()))?;
            (time <= 2400 && time % 100 < 60).then_some(time / 100 * 60 + time % 100)
        };
        let (first, last) =
            text.trim_end_matches("UTC").trim_end_matches("GMT").split_once(['-', '–'])?;
        Some(Self { first: minute(first)? % 1440, last: minute(last)? })
    }

    pub fn contains(self, now: Moment) -> bool {
        let minute = now.second_of_day() / 60;
        if self.first < self.last {
            (self.first..=self.last).contains(&minute)
        } else {
            minute >= self.first || minute <= self.last
        }
    }

    /// Zero while it is open.
    pub fn opens_in(self, now: Moment) -> Duration {
        if self.contains(now) {
            return Duration::ZERO;
        }
        Duration::from_secs((self.first * 60 + DAY_SECONDS - now.second_of_day()) % DAY_SECONDS)
    }
}

pub fn parse_delay(text: &str) -> Option<Duration> {
    time::parse_span(text).filter(|_| text.contains(|c: char| c.is_ascii_digit()))
}

/// Reads `100/15m` or `1/10s 1800-1900` as the time between requests.
pub fn parse_rate(text: &str) -> Option<(Duration, Option<Window>)> {
    if let Ok(rate) = text.parse::<Rate>() {
        return Some((rate.interval(), None));
    }
    text.match_indices([' ', '\t']).take(8).find_map(|(at, _)| {
        Some((text[..at].parse::<Rate>().ok()?.interval(), Some(Window::parse(&text[at..])?)))
    })
}
