use super::super::arrival::{Arrival, Kind, Privilege, Standing, Traits};
use super::super::past::Past;
use super::*;

pub const START: f64 = 1e6;

pub fn at(seconds: f64) -> Moment {
    Moment((seconds * SECOND as f64) as u64)
}

fn load(shield: &mut Shield, now: f64) -> (Standing, Ticket) {
    arrive(shield, false, now)
}

pub fn arrival(url: u64, visitor: u64) -> Arrival<'static> {
    Arrival {
        words: UrlWords::new(1, "", b"/page"),
        url,
        visitor,
        traits: &Traits::default,
        kind: Kind::PageLoad,
        privilege: Privilege::None,
        pass: None,
        is_waived: false,
        is_excess: false,
        upload: Upload::None,
        is_enforced: true,
        assumed_cost: None,
    }
}

fn arrive(shield: &mut Shield, is_excess: bool, now: f64) -> (Standing, Ticket) {
    // A burst is for different pages, or it would be a rush on one.
    let url = (shield.window.in_flight() + shield.window.waiting()) as u64;
    let arrival = Arrival { is_excess, ..arrival(url, now.to_bits()) };
    let admission = shield.admit(&arrival, 1, &mut Past::default(), at(now));
    (admission.standing, admission.ticket.unwrap())
}

/// A minute of new visitors who keep one worker busy.
fn seasoned() -> Shield {
    let mut shield = Shield::new(1);
    for now in (0..600).map(|step| START - 60.0 + f64::from(step) / 10.0) {
        let (_, Ticket::AtSite(id)) = load(&mut shield, now) else { panic!("it waits at {now}") };
        shield.finished(id, Outcome { work: Some(0.1), answer: Answer::Page }, at(now + 0.1));
    }
    shield
}

#[test]
fn what_is_excess_by_order_is_served_as_that_on_a_calm_day() {
    let mut shield = seasoned();
    assert!(matches!(arrive(&mut shield, true, START), (Standing::Stranger, Ticket::AtSite(_))));
    assert_eq!(load(&mut shield, START + 0.1).0, Standing::New);
}

#[test]
fn a_wait_still_ends_when_the_clock_is_set_back_an_hour() {
    let mut shield = seasoned();
    shield.set_concurrency(Some(1));
    load(&mut shield, START);
    let (_, Ticket::Waiting(id)) = load(&mut shield, START) else { panic!("it is over the cap") };
    assert!(shield.poll(id, Waker::noop(), at(START - 3600.0)).is_pending());
    assert!(matches!(shield.poll(id, Waker::noop(), at(START - 3590.0)), Poll::Ready(Err(_))));
}

#[test]
fn a_restored_shield_knows_the_usual_at_once() {
    let (bytes, mut shield) = (postcard::to_stdvec(&seasoned().stored()).unwrap(), Shield::new(2));
    shield.restore(postcard::from_bytes(&bytes).unwrap());
    assert!((0.8..1.2).contains(&shield.status(at(START)).usual));
    (0..20).for_each(|_| _ = load(&mut shield, START));
    assert_eq!(shield.status(at(START)).waiting, 0);
    (0..100).for_each(|_| _ = load(&mut shield, START));
    assert!(matches!(load(&mut shield, START), (Standing::Stranger, Ticket::Waiting(_))));
}

#[test]
fn a_shield_takes_nothing_over_from_one_that_has_seen_less() {
    let mut shield = seasoned();
    shield.restore(Shield::new(2).stored());
    assert!(shield.status(at(START)).usual > 0.8);
}
