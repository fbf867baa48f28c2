use super::{Costs, Evidence, UrlWords};

fn words(target: &str) -> UrlWords {
    UrlWords::new(1, "", target.as_bytes())
}

/// A forge whose blame pages take 0.4 s and whose files take 5 ms.
fn forge() -> Costs {
    let mut costs = Costs::default();
    for n in 0..100 {
        for (target, seconds) in [(format!("/blame/{n}"), 0.4), (format!("/raw/{n}.css"), 0.005)] {
            costs.note(&words(&target), 0.0);
            costs.learn(&words(&target), seconds, Evidence::Exact, 0.0);
        }
    }
    costs
}

fn is_about(costs: &Costs, target: &str, seconds: f64) -> bool {
    (0.8..1.25).contains(&(costs.estimate(&words(target)).cost / seconds))
}

#[test]
fn a_cost_carries_over_to_urls_that_were_never_seen() {
    let costs = forge();
    assert!(is_about(&costs, "/blame/9f3e", 0.4) && is_about(&costs, "/raw/777.css", 0.005));
    assert!(costs.estimate(&words("/blame/9f3e")).is_familiar);
    assert!(!costs.estimate(&words("/a/b/c?search=x")).is_familiar);
}

#[test]
fn a_queue_inside_the_site_or_a_quick_refusal_changes_no_known_cost() {
    for (seconds, evidence) in [(20.0, Evidence::AtMost), (0.001, Evidence::AtLeast)] {
        let mut costs = forge();
        (0..100).for_each(|_| costs.learn(&words("/blame/1"), seconds, evidence, 0.0));
        assert!(is_about(&costs, "/blame/1", 0.4), "{evidence:?}");
    }
}

#[test]
fn a_flood_of_new_words_pushes_out_no_known_cost() {
    let mut costs = forge();
    for _ in 0..50_000 {
        let name: String = (0..10).map(|_| fastrand::lowercase()).collect();
        costs.note(&words(&format!("/{name}")), 0.0);
    }
    assert!(is_about(&costs, "/blame/1", 0.4));
}

#[test]
fn stored_costs_are_restored_unless_they_are_damaged() {
    let (mut costs, mut damaged) = (Costs::default(), forge().stored());
    damaged.0[0].1 = f32::NAN;
    costs.restore(damaged);
    assert!(costs.stored().0.is_empty());
    costs.restore(forge().stored());
    assert!(is_about(&costs, "/blame/1", 0.4));
}
