use super::super::rate::MOMENT;
use super::*;

const STEP: f64 = 0.1;
const ROOM: Site = Site { is_crowded: false, is_down: false };

/// Ten steps a second, each with a new visitor. They start long after the clock's zero.
fn ticks(seconds: u64) -> impl Iterator<Item = (u64, Tick)> {
    let tick = |step| Tick { now: 1e6 + step as f64 * STEP, elapsed: STEP, moment: MOMENT };
    (0..10 * seconds).map(move |step| (step, tick(step)))
}

/// Gives the challenges that 20 s of excess got.
fn play(trials: &mut Trials, is_prefetch: bool, passes: bool) -> Vec<Strength> {
    let mut challenges = Vec::new();
    for (visitor, tick) in ticks(20) {
        let audience = Audience::Strangers;
        let page = PageLoad { audience, visitor, url: visitor, pass: None, work: 0.3, is_prefetch };
        let refusal = trials.meet(&page, true, false, tick.now);
        if let Some((strength, ticket)) = refusal.and_then(|refusal| refusal.challenge) {
            challenges.push(strength);
            ticket.filter(|_| passes).inspect(|&ticket| trials.note_answer(ticket, true, tick.now));
        }
        trials.tick(audience, ROOM, 1, tick);
    }
    challenges
}

#[test]
fn excess_that_fails_gets_the_weakest_strength_and_other_gates_hear_of_it() {
    let (mut trials, mut other) =
        (Trials { relay: Relay::Listening, ..Trials::default() }, Trials::default());
    play(&mut trials, false, false);
    trials.news.iter().for_each(|&news| other.hear(news, 1e6));
    for gate in [trials, other] {
        assert_eq!(gate.of(Audience::Strangers).strength(), Some(Strength::Redirect));
    }
}

#[test]
fn people_on_a_site_with_room_get_one_invisible_trial() {
    assert_eq!(play(&mut Trials::default(), false, true), [Strength::Redirect; 8]);
}

#[test]
fn a_cut_off_relay_starts_no_trial() {
    assert_eq!(play(&mut Trials { relay: Relay::CutOff, ..Trials::default() }, false, false), []);
}

#[test]
fn prefetches_are_not_tried() {
    assert_eq!(play(&mut Trials::default(), true, false), []);
}

const WALK: Signs = [1, 2, 3, 0];

/// Gives the workers that it got of the three that it asked for, and the time at its end.
fn walk(crawl: &mut Crawl, visitors: u64, gets_pages: bool) -> (f64, f64) {
    let (mut served, mut now) = (0.0, 0.0);
    for (step, tick) in ticks(100) {
        now = tick.now;
        crawl.note(&WALK, step % visitors, 0.3, now);
        if crawl.refusal(&WALK, now).is_none() || crawl.admits(0.3) {
            served += 0.3 / 100.0;
            crawl.note_answer(&WALK, gets_pages, now);
        }
        crawl.tick(tick);
    }
    (served, now)
}

#[test]
fn a_crawl_gets_a_small_share_and_what_looks_different_is_no_part_of_it() {
    let mut crawl = Crawl::default();
    let (served, now) = walk(&mut crawl, 1000, true);
    assert!((0.1..0.4).contains(&served), "{served}");
    assert!(crawl.refusal(&WALK, now).is_some());
    assert!([[9, 2, 3, 0], [1, 2, 9, 0]].iter().all(|signs| crawl.refusal(signs, now).is_none()));
    assert!(crawl.refusal(&WALK, now + HOLD + 1.0).is_none());
}

#[test]
fn one_crawler_or_many_clients_of_an_api_are_no_crawl() {
    assert!(walk(&mut Crawl::default(), 1, true).0 > 2.99);
    assert!(walk(&mut Crawl::default(), 1000, false).0 > 2.99);
}
