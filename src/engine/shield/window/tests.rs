use super::*;

const DUE: f64 = 0.2;

fn request(standing: Standing) -> Request<()> {
    let is_excess = standing == Standing::Stranger;
    Request {
        rank: Rank { is_excess, standing, is_no_page_load: false, price: 0 },
        visitor: 0,
        cost: 0.1,
        due: DUE,
        is_familiar: true,
        is_long: false,
        upload: Upload::None,
        is_free: false,
        note: (),
    }
}

fn id(ticket: Ticket) -> usize {
    let (Ticket::AtSite(id) | Ticket::Waiting(id)) = ticket;
    id
}

fn answer(window: &mut Window<()>, ticket: Ticket, work: f64, now: f64) {
    window.finish(id(ticket), Outcome { work: Some(work), answer: Answer::Page }, now).unwrap();
}

/// `None` while it waits, and then whether it got a place.
fn turn(window: &mut Window<()>, ticket: Ticket) -> Option<bool> {
    match window.poll(id(ticket), Waker::noop()) {
        Poll::Ready(ending) => Some(ending.is_ok()),
        Poll::Pending => None,
    }
}

fn capped() -> (Window<()>, Ticket) {
    let mut window = Window { cap: Some(1), ..Window::default() };
    let first = window.enter(request(Standing::New), 0.0);
    (window, first)
}

#[test]
fn only_the_excess_waits() {
    let mut window = Window::default();
    for standing in [Standing::Stranger, Standing::New] {
        (0..20).for_each(|_| _ = window.enter(request(standing), 0.0));
    }
    assert_eq!(
        (window.in_flight(), window.waiting()),
        (20 + window.places(), 20 - window.places())
    );
}

#[test]
fn the_cap_holds_for_all_and_the_best_and_newest_go_first() {
    let (mut window, mut last) = capped();
    let [stranger, older, known, newer] =
        [Standing::Stranger, Standing::New, Standing::Known, Standing::New]
            .map(|standing| window.enter(request(standing), 0.0));
    for next in [known, newer, older, stranger] {
        assert_eq!(turn(&mut window, next), None);
        answer(&mut window, replace(&mut last, next), DUE, 0.0);
        assert_eq!((turn(&mut window, next), window.in_flight()), (Some(true), 1));
    }
}

#[test]
fn it_grows_while_answers_are_on_time_and_shrinks_when_they_are_late() {
    let places_after = |work| {
        let mut window = Window::default();
        for round in 1..20 {
            let now = f64::from(round);
            let tickets: Vec<_> = (0..window.places())
                .map(|_| window.enter(request(Standing::Stranger), now))
                .collect();
            for ticket in tickets {
                answer(&mut window, ticket, work, now);
            }
        }
        window.places()
    };
    assert!(places_after(DUE) > Size::default().places());
    assert_eq!(places_after(2.0 * DUE), 1);
}

#[test]
fn a_client_that_leaves_frees_its_place_only_if_the_site_never_began() {
    let (mut window, first) = capped();
    let [older, newer] = [(); 2].map(|()| window.enter(request(Standing::New), 0.0));
    window.leave(first, 0.0);
    window.tick(|()| None, DUE);
    assert_eq!(window.waiting(), 2);
    window.tick(|()| None, (STUCK + 1.0) * DUE);
    window.leave(newer, 0.0);
    assert_eq!((turn(&mut window, older), window.requests.len()), (Some(true), 1));
}

#[test]
fn a_program_waits_longer_than_a_page_load() {
    let ((mut window, _), mut program) = (capped(), request(Standing::New));
    program.rank.is_no_page_load = true;
    let tickets = [request(Standing::New), program].map(|request| window.enter(request, 0.0));
    window.tick(|()| None, PATIENCE + 1.0);
    assert_eq!(tickets.map(|ticket| turn(&mut window, ticket)), [Some(false), None]);
}

#[test]
fn a_full_queue_refuses_the_one_that_would_be_served_last() {
    let (mut window, _) = capped();
    let oldest = window.enter(request(Standing::New), 0.0);
    (0..MAX_WAITING.load(Relaxed)).for_each(|_| _ = window.enter(request(Standing::New), 0.0));
    assert_eq!(
        (turn(&mut window, oldest), window.waiting()),
        (Some(false), MAX_WAITING.load(Relaxed))
    );
}
