//! The search against brute force, and the decision to publish.

use std::time::{Duration, Instant};

use fastrand::Rng;
use weir_engine::learning::Profile;
use weir_seclang::Phase;

use super::expectation::Expectation;
use super::phase::{FEWEST_BLOCKED, PhaseOrder};
use super::simulation::simulate;
use crate::PhaseReport;

fn profile(costs: &[u32], stops: &[&[u16]]) -> Profile {
    let stops = stops.iter().map(|stop| stop.to_vec()).collect();
    Profile { phase: Phase::RequestBody, costs: costs.to_vec(), stops }
}

/// A window with this many requests of each kind.
fn window(phase: &mut PhaseOrder, kinds: &[(usize, Profile)]) -> PhaseReport {
    for (count, kind) in kinds {
        (0..*count).for_each(|_| phase.add(kind.clone()));
    }
    let studied = kinds.iter().map(|(count, _)| count).sum();
    let never = Instant::now() + Duration::from_secs(3600);
    phase.close_window(studied, 1000, &mut Rng::with_seed(1), never).unwrap()
}

fn permutations(units: u16) -> Vec<Vec<u16>> {
    (0..units).fold(vec![Vec::new()], |shorter, unit| {
        let insertions = |order: &Vec<u16>| -> Vec<_> {
            (0..=order.len()).map(|at| [&order[..at], &[unit], &order[at..]].concat()).collect()
        };
        shorter.iter().flat_map(insertions).collect()
    })
}

fn random_profile(units: u16, rng: &mut Rng) -> Profile {
    let stop = |rng: &mut Rng| {
        let size = [1, 1, 2, 3][rng.usize(..4)];
        rng.choose_multiple(0..units, size)
    };
    Profile {
        phase: Phase::RequestBody,
        costs: (0..units).map(|_| rng.u32(..1000).saturating_sub(200)).collect(),
        stops: (0..rng.usize(..4)).map(|_| stop(rng)).collect(),
    }
}

#[test]
fn a_request_pays_until_its_first_stop_set_is_complete() {
    let cost = |stops, order: [u16; 4]| simulate(&[profile(&[1, 10, 100, 1000], stops)], &order);
    assert_eq!(cost(&[], [3, 2, 1, 0]), 1111);
    assert_eq!(cost(&[&[]], [0, 1, 2, 3]), 0);
    assert_eq!(cost(&[&[0, 2], &[3]], [0, 1, 2, 3]), 111);
    assert_eq!(cost(&[&[0, 2], &[3]], [0, 3, 2, 1]), 1001);
}

#[test]
fn the_expected_overhead_is_exact_for_independent_units() {
    // Each unit blocks half of the requests, and takes longer when it does.
    let profiles = [
        profile(&[10, 100], &[]),
        profile(&[30, 100], &[&[0]]),
        profile(&[10, 500], &[&[1]]),
        profile(&[30, 500], &[&[0], &[1]]),
    ];
    let expectation = Expectation::new(&profiles, 2);
    for (order, mean) in [([0, 1], 170.0), ([1, 0], 310.0)] {
        assert_eq!(expectation.overhead(&order), mean);
        assert_eq!(simulate(&profiles, &order) as f64 / 4.0, mean);
    }
}

#[test]
fn the_search_finds_what_brute_force_finds() {
    const CASES: usize = 40;
    let (mut rng, mut sort_was_worse) = (Rng::with_seed(1), 0);
    for case in 0..CASES {
        let units = 3 + case as u16 % 5;
        let kinds: Vec<_> = (0..12).map(|_| random_profile(units, &mut rng)).collect();
        let all = permutations(units);
        let least = all.iter().map(|order| simulate(&kinds, order)).min().unwrap() as f64 / 12.0;

        let expectation = Expectation::new(&kinds, units.into());
        let of_sort = expectation.overhead(&expectation.sorted());
        assert!(all.iter().all(|order| of_sort <= expectation.overhead(order) + 1e-6));

        let kinds: Vec<_> = kinds.into_iter().map(|kind| (4, kind)).collect();
        let costs = window(&mut PhaseOrder::new(units.into()), &kinds).costs;
        assert_eq!(costs.genetic.simulated_ns, least, "case {case}");
        sort_was_worse += usize::from(costs.sorted.simulated_ns > least);
    }
    assert!(sort_was_worse > CASES / 2, "{sort_was_worse}");
}

#[test]
fn it_beats_the_sort_where_units_block_the_same_requests() {
    let costs = [10, 11, 10];
    let kinds = [(60, profile(&costs, &[&[0], &[1]])), (40, profile(&costs, &[&[2]]))];
    let mut phase = PhaseOrder::new(3);
    let costs = window(&mut phase, &kinds).costs;
    assert_eq!(phase.current, [0, 2, 1]);
    assert_eq!((costs.sorted.simulated_ns, costs.genetic.simulated_ns), (18.4, 14.0));
}

#[test]
fn it_beats_the_sort_where_units_block_only_together() {
    let costs = [10, 100, 20];
    let kinds = [(70, profile(&costs, &[&[0, 1]])), (30, profile(&costs, &[&[2]]))];
    let mut phase = PhaseOrder::new(3);
    let costs = window(&mut phase, &kinds).costs;
    assert_eq!(phase.current[0], 2);
    assert_eq!((costs.sorted.simulated_ns, costs.genetic.simulated_ns), (100.0, 97.0));
}

#[test]
fn an_order_is_published_only_when_it_beats_the_current_one() {
    let attack = |count, unit| (count, profile(&[100; 4], &[&[unit]]));
    let mut phase = PhaseOrder::new(4);
    assert!(!window(&mut phase, &[(100, profile(&[100; 4], &[]))]).published);
    assert!(window(&mut phase, &[attack(60, 3), attack(40, 2)]).published);
    assert_eq!(phase.current, [3, 2, 0, 1]);

    let report = window(&mut phase, &[attack(100, 3), attack(101, 2)]);
    assert!(report.costs.genetic.simulated_ns < report.costs.current.simulated_ns);
    assert!(!report.published, "a gain within the noise");
    assert_eq!(phase.current, [3, 2, 0, 1]);

    assert!(window(&mut phase, &[attack(100, 1)]).published);
    assert_eq!(phase.current, [1, 3, 2, 0], "the others keep their learned places");
}

#[test]
fn rare_attacks_add_up_over_windows() {
    let mut phase = PhaseOrder::new(2);
    let mut published = || window(&mut phase, &[(1, profile(&[9, 9], &[&[1]]))]).published;
    assert_eq!((1..100).find(|_| published()), Some(FEWEST_BLOCKED));
}

#[test]
fn one_interrupted_measurement_does_not_decide_the_order() {
    let attack = |count, ns| (count, profile(&[500, ns], &[&[0], &[1]]));
    let mut phase = PhaseOrder::new(2);
    window(&mut phase, &[attack(50, 100), attack(1, 4_000_000)]);
    assert_eq!(phase.current, [1, 0]);
}
