//! One phase's order, and the decision to replace it.

use std::time::Instant;

use fastrand::Rng;
use weir_engine::learning::Profile;

use super::expectation::Expectation;
use super::genetic::search;
use super::simulation::{Fitness, simulate};
use crate::{Cost, Costs, Improvement, PhaseReport, UnitReport};

/// Fewer blocked requests say too little. Their profiles are kept for the next window.
pub const FEWEST_BLOCKED: usize = 16;
/// A new order must save the blocked requests one part in this many. The search has seen the very
/// profiles that it is judged on, so a smaller gain is noise.
const LEAST_GAIN: u64 = 50;
/// Of a unit's times, the slowest one in this many is cut down to the next.
const OUTLIERS: usize = 100;
const COSTLIEST: usize = 10;

pub struct PhaseOrder {
    /// Every unit, the first to run first.
    pub current: Vec<u16>,
    profiles: Vec<Profile>,
    /// How many of the profiles are from this window.
    fresh: usize,
}

impl PhaseOrder {
    /// Starts in file order.
    pub fn new(units: usize) -> Self {
        Self { current: file_order(units), profiles: Vec::new(), fresh: 0 }
    }

    /// Goes on from an earlier learner's order, if that is one of these units.
    pub fn resume(&mut self, order: Vec<u16>) {
        let mut sorted = order.clone();
        sorted.sort_unstable();
        if sorted == file_order(self.current.len()) {
            self.current = order;
        }
    }

    pub fn add(&mut self, mut profile: Profile) {
        // A request that is blocked before any unit runs pays for none.
        if profile.stops.iter().any(Vec::is_empty) {
            profile.costs.clear();
            profile.stops.clear();
        }
        profile.costs.resize(self.current.len(), 0);
        self.profiles.push(profile);
        self.fresh += 1;
    }

    /// Searches for a better order, if any of the `studied` requests reached the phase. At most
    /// `most_kept` profiles are carried into the next window.
    pub fn close_window(
        &mut self,
        studied: usize,
        most_kept: usize,
        rng: &mut Rng,
        deadline: Instant,
    ) -> Option<PhaseReport> {
        let phase = self.profiles.last().filter(|_| self.fresh > 0)?.phase as usize;
        let units = self.current.len();
        cap_outliers(&mut self.profiles, units);
        let profiles = &self.profiles;
        let (fitness, expectation) = (Fitness::new(profiles), Expectation::new(profiles, units));

        let sorted = expectation.sorted();
        let founders = vec![fitness.chromosome(&self.current), fitness.chromosome(&sorted)];
        let found = search(fitness.genes(), founders, |it| fitness.cost(it), rng, deadline);
        let genetic = fitness.order(&found.best, &self.current);

        let blocked: Vec<_> = profiles.iter().filter(|it| !it.stops.is_empty()).collect();
        let [before, after] =
            [&self.current, &genetic].map(|order| simulate(blocked.iter().copied(), order));
        let is_enough = blocked.len() >= FEWEST_BLOCKED;
        let cost = |order: &[u16]| Cost {
            simulated_ns: simulate(profiles, order) as f64 / profiles.len() as f64,
            expected_ns: expectation.overhead(order),
        };
        let published = is_enough && after < before - before / LEAST_GAIN;
        let improvement = |&(generation, cost): &(usize, u64)| Improvement {
            generation,
            cost_ns: cost / blocked.len().max(1) as u64,
        };
        let working = working_units(profiles, if published { &genetic } else { &self.current });
        let report = PhaseReport {
            phase,
            reached: std::mem::take(&mut self.fresh) as f64 / studied as f64,
            requests: profiles.len(),
            blocked: blocked.len(),
            deciding_units: fitness.genes(),
            generations: found.generations,
            costs: Costs {
                file: cost(&file_order(units)),
                current: cost(&self.current),
                sorted: cost(&sorted),
                genetic: cost(&genetic),
            },
            published,
            convergence: found.gains.iter().map(improvement).collect(),
            costliest: costliest(working.clone()),
            units: working,
        };

        if report.published {
            self.current = genetic;
        }
        let kept = if is_enough { 0 } else { most_kept };
        self.profiles.drain(..self.profiles.len().saturating_sub(kept));
        Some(report)
    }
}

fn working_units(profiles: &[Profile], order: &[u16]) -> Vec<UnitReport> {
    let report = |&unit: &u16| {
        let total: u64 = profiles.iter().map(|it| u64::from(it.costs[usize::from(unit)])).sum();
        let is_helped = |it: &&Profile| it.stops.iter().any(|stop| stop.contains(&unit));
        (total > 0).then(|| UnitReport {
            unit,
            cost_ns: total / profiles.len() as u64,
            blocked: profiles.iter().filter(is_helped).count(),
        })
    };
    order.iter().filter_map(report).collect()
}

fn costliest(mut units: Vec<UnitReport>) -> Vec<u16> {
    units.sort_by_key(|it| std::cmp::Reverse(it.cost_ns));
    units.iter().take(COSTLIEST).map(|it| it.unit).collect()
}

fn file_order(units: usize) -> Vec<u16> {
    (0..=u16::MAX).take(units).collect()
}

/// Times are read from a clock, and one pre-emption lasts as long as a thousand runs of a unit.
fn cap_outliers(profiles: &mut [Profile], units: usize) {
    for unit in 0..units {
        let times = profiles.iter().map(|profile| profile.costs[unit]);
        let mut times: Vec<_> = times.filter(|&ns| ns > 0).collect();
        let Some(rank) = times.len().checked_sub(1 + times.len().div_ceil(OUTLIERS)) else {
            continue;
        };
        let cap = *times.select_nth_unstable(rank).1;
        profiles.iter_mut().for_each(|profile| profile.costs[unit] = profile.costs[unit].min(cap));
    }
}
