//! Measures what each unit of matching costs a request, and which units suffice to deny it.

use std::sync::Arc;
use std::time::Instant;

use weir_seclang::Phase;

use super::schedule::Visits;
use super::trial::{Attempt, Trials};
use crate::Rules;
use crate::eval::{Evaluator, Inspection, Runnable, Schedule};
use crate::learning::Profile;
use crate::matcher::Unit;
use crate::program::{Hits, Program};

/// Pairs of units are tried only among this many with hits.
const MOST_PAIRED: usize = 8;

/// A transaction that evaluates in full, without caches or persistent collections, and measures.
/// Since no unit is left out, the estimates for those that usually run late are unbiased.
pub type Study = Inspection<Measured>;

impl Study {
    pub(super) fn measuring(rules: Arc<Rules>, program: Arc<Program>) -> Self {
        let schedule = Measured {
            hits: Hits::new(program.clone(), None),
            visits: Visits::new(program.clone()),
            trials: Trials::default(),
            profiles: Vec::new(),
            program,
            rules: rules.clone(),
        };
        Inspection::new(Arc::new(Runnable { rules, store: None, is_anonymous: true }), schedule)
    }

    /// By the number of each unit, the ids of the rules that it matches for.
    pub fn rules_by_unit(mut self) -> Vec<Vec<u32>> {
        let Measured { program, rules, .. } = self.schedule_mut();
        program.rules_by_unit(rules)
    }

    /// A profile for each phase that has run since the last call and could have stopped early.
    pub fn take_profiles(&mut self) -> Vec<Profile> {
        std::mem::take(&mut self.schedule_mut().profiles)
    }
}

/// The schedule of a [`Study`].
pub struct Measured {
    rules: Arc<Rules>,
    program: Arc<Program>,
    hits: Hits,
    visits: Visits,
    trials: Trials,
    profiles: Vec<Profile>,
}

impl Schedule for Measured {
    fn run(&mut self, phase: Phase, evaluator: &mut Evaluator<'_>) {
        let Self { program, hits, visits, trials, profiles, .. } = self;
        let rules = visits.enter(phase, evaluator);
        if let Some(mut attempt) = trials.begin(program, phase, rules, hits, visits, evaluator) {
            if attempt.stop.is_some() {
                profiles.push(measure(phase, program.matcher.units(), &mut attempt));
            }
            attempt.complete();
        }
    }

    fn reset(&mut self) {
        self.hits.reset();
        self.visits.is_folded = true;
    }
}

fn measure(phase: Phase, units: &[Unit], attempt: &mut Attempt<'_, '_>) -> Profile {
    let mut costs = vec![0; units.len()];
    let mut found: Vec<(u16, Unit)> = Vec::new();
    for (number, &unit) in (0..=u16::MAX).zip(units) {
        let Some(unit) = attempt.open_part(unit) else { continue };
        let started = Instant::now();
        let tests = attempt.run(unit);
        costs[usize::from(number)] = started.elapsed().as_nanos().try_into().unwrap_or(u32::MAX);
        found.extend((!tests.is_empty()).then_some((number, Unit { tests, ..unit })));
    }

    let mut suffices = |chosen: &[u16]| {
        let others = found.iter().filter(|(number, _)| !chosen.contains(number));
        attempt.is_denied(&others.map(|&(_, unit)| unit).collect::<Vec<_>>())
    };
    let all: Vec<u16> = found.iter().map(|&(number, _)| number).collect();
    let mut stops: Vec<Vec<u16>> = Vec::new();
    if suffices(&all) {
        let few = &all[..all.len().min(MOST_PAIRED)];
        let pairs = (0..few.len()).flat_map(|a| (0..a).map(move |b| vec![few[b], few[a]]));
        let singles = all.iter().map(|&unit| vec![unit]);
        for set in [Vec::new()].into_iter().chain(singles).chain(pairs).chain([all.clone()]) {
            let is_minimal = !stops.iter().any(|stop| stop.iter().all(|unit| set.contains(unit)));
            if is_minimal && suffices(&set) {
                stops.push(set);
            }
        }
    }
    Profile { phase, costs, stops }
}
