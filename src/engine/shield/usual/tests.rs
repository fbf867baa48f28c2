use fastrand::Rng;

use super::super::arrival::Traits;
use super::super::costs::UrlWords;
use super::super::rate::{MOMENT, TRIFLE, Tick};
use super::{Conditions, Features, HEADROOM, ReadBy, Readers, Rush, Usual};

const COST: f64 = 0.1;
const STEP: f64 = 0.1;

fn request(agent: u16, is_read_before: bool) -> Features {
    let traits = Traits { agent, ..Traits::default() };
    Features { traits, is_read_before, cost: COST as f32, taken: 0.0 }
}

fn person() -> Features {
    request(1, true)
}

/// Sends these requests in each step, so that each asks for one worker. Gives the workers that each got freely.
fn play(usual: &mut Usual, requests: &[Features], seconds: f64, is_warming: bool) -> Vec<f64> {
    let (mut random, mut passed) = (Rng::with_seed(1), vec![0.0; requests.len()]);
    for _ in 0..(seconds / STEP) as usize {
        for (features, passed) in requests.iter().zip(&mut passed) {
            *passed += if usual.judge(Some(features), COST).1 { 0.0 } else { COST / seconds };
            usual.study(features, &mut random, |_| None);
            if usual.is_learning() {
                usual.teach(1.0, Some(features), &UrlWords::default());
            }
        }
        let conditions = Conditions { is_warming, has_room: true, ..Conditions::default() };
        usual.tick(conditions, &mut random, Tick { now: 0.0, elapsed: STEP, moment: MOMENT });
    }
    passed
}

fn one_worker_of_people() -> Usual {
    let mut usual = Usual::default();
    play(&mut usual, &[person()], 5.0, true);
    play(&mut usual, &[person()], 60.0, false);
    usual
}

#[test]
fn the_usual_traffic_is_never_excess() {
    let mut usual = one_worker_of_people();
    assert!((0.9..1.1).contains(&usual.workers()));
    assert!(play(&mut usual, &[person()], 60.0, false)[0] > 0.999);
}

#[test]
fn people_pass_before_a_swarm_that_looks_different() {
    let mut requests = [request(2, false); 10];
    requests[0] = person();
    assert!(play(&mut one_worker_of_people(), &requests, 60.0, false)[0] > 0.99);
}

#[test]
fn the_bound_holds_however_wrong_the_score_is() {
    let mut usual = one_worker_of_people();
    let passed: f64 = play(&mut usual, &[person(); 10], 120.0, false).iter().sum();
    assert!(passed <= HEADROOM + TRIFLE, "{passed}");
    assert!(usual.workers() < 1.1, "the onset was learned");
}

#[test]
fn a_page_is_not_read_before_by_its_own_reader_or_by_the_excess() {
    let (mut readers, url) = (Readers::default(), 0xabc_def);
    assert_eq!(readers.find(url, 1), ReadBy::Nobody);
    readers.note(url, 1, false);
    assert_eq!(readers.find(url, 2), ReadBy::Itself);
    readers.note(url, 2, true);
    assert_eq!([2, 3].map(|visitor| readers.find(url, visitor)), [ReadBy::Itself, ReadBy::Others]);
}

#[test]
fn a_rush_on_one_url_is_noticed_at_once_and_a_mixed_burst_is_not() {
    let (mut one, mut mixed) = (Rush::default(), Rush::default());
    assert_eq!((0..20).filter(|_| !one.note(7, 0.125, 0.25)).count(), 10);
    assert!((0..1000).all(|n| !mixed.note(n % 3, 0.125, 0.25)));
    assert!(!one.note(8, 0.125, 0.25) && one.is_on());
    one.tick(2.0);
    assert!(!one.is_on());
}
