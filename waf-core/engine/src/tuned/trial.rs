//! One phase, with its matching done piece by piece and its rules tried on what is known so far.
//! `program::early` has the proof.

use std::ops::Range;

use weir_seclang::{EngineMode, Phase};

use super::schedule::Visits;
use crate::Block;
use crate::eval::{Evaluator, State};
use crate::matcher::{TestSet, Unit};
use crate::program::{Hits, Program, Stop};
use crate::regex::Ration;

/// What trials keep from one transaction to the next.
#[derive(Default)]
pub struct Trials {
    /// The state that a trial runs on.
    spare: Option<State>,
    open: Vec<TestSet>,
}

/// A phase under way. It must end in [`complete`](Self::complete) or [`abandon`](Self::abandon).
pub struct Attempt<'a, 'e> {
    /// The proof, unless there is none or it does not hold for this transaction.
    pub stop: Option<&'a Stop>,
    program: &'a Program,
    phase: Phase,
    /// Those that have not run for good.
    rules: Range<usize>,
    hits: &'a mut Hits,
    visits: &'a mut Visits,
    trials: &'a mut Trials,
    evaluator: &'a mut Evaluator<'e>,
}

impl Trials {
    /// Takes in the phase's values, and runs the rules that cannot wait. None if they end it.
    pub fn begin<'a, 'e>(
        &'a mut self,
        program: &'a Program,
        phase: Phase,
        mut rules: Range<usize>,
        hits: &'a mut Hits,
        visits: &'a mut Visits,
        evaluator: &'a mut Evaluator<'e>,
    ) -> Option<Attempt<'a, 'e>> {
        hits.add_new_values(program, phase, evaluator.inputs);
        let mut stop = program.stops[phase as usize].as_ref().ok().filter(|_| visits.is_folded);
        if let Some(Stop { start, required, deferred, .. }) = stop {
            settle(program, hits, required);
            if rules.start < *start {
                rules.start = visits.sweep(rules.start..*start, None, hits, evaluator)?;
            }
            self.open.clear();
            self.open.extend(deferred.iter().enumerate().map(|(bank, &it)| hits.open(bank) & it));
            stop = stop.filter(|_| visits.is_folded && evaluator.state.mode == EngineMode::On);
        }
        Some(Attempt { stop, program, phase, rules, hits, visits, trials: self, evaluator })
    }
}

/// Finishes `tests`, and publishes them with all other hits that are confirmed.
fn settle(program: &Program, hits: &mut Hits, tests: &[TestSet]) {
    for (bank, &tests) in tests.iter().enumerate() {
        hits.run(program, Unit { bank, tests });
    }
    hits.publish(program, |bank, possible, confirmed| possible & tests[bank] | confirmed);
}

impl Attempt<'_, '_> {
    /// Whether stopping now would save any matching.
    pub fn has_work(&self) -> bool {
        self.trials.open.iter().any(|open| !open.is_empty())
    }

    /// Whether what is known already may be enough to deny.
    pub fn has_evidence(&self) -> bool {
        !self.evaluator.state.log.is_empty()
            || self.stop.is_some_and(|stop| self.hits.has_any(&stop.decisive))
    }

    /// The unit's tests that are still to be run in this phase.
    pub fn open_part(&self, unit: Unit) -> Option<Unit> {
        let tests = unit.tests & self.trials.open[unit.bank];
        (!tests.is_empty()).then_some(Unit { tests, ..unit })
    }

    /// Runs a unit, and returns the tests that it found hits for.
    pub fn run(&mut self, unit: Unit) -> TestSet {
        self.trials.open[unit.bank] -= unit.tests;
        self.hits.run(self.program, unit)
    }

    /// Tries the rest of the rules on a copy of the state, with the confirmed hits of the tests
    /// that are not `hidden`. Says whether the request is sure to be denied.
    pub fn is_denied(&mut self, hidden: &[Unit]) -> bool {
        let Some(stop) = self.stop else { return false };
        self.hits.publish(self.program, |bank, possible, confirmed| {
            let hidden = hidden.iter().filter(|unit| unit.bank == bank);
            possible & stop.required[bank] | hidden.fold(confirmed, |left, unit| left - unit.tests)
        });
        let Evaluator { rules, inputs, state, buffers, store } = self.evaluator;
        let spare = self.trials.spare.get_or_insert_with(|| State::new(rules));
        spare.copy_from(state);
        let mut trial = Evaluator { rules, inputs, state: spare, buffers, store: *store };
        self.visits.sweep(self.rules.clone(), Some(&stop.omitted), self.hits, &mut trial);
        self.visits.is_folded = true;
        self.visits.is_undisturbed(spare)
            && !Ration::is_spent()
            && spare.block == Some(Block { status: stop.status, location: None })
    }

    /// Ends the phase with the state of the trial that was just denied.
    pub fn abandon(self) {
        std::mem::swap(self.evaluator.state, self.trials.spare.as_mut().expect("a trial has run"));
        self.visits.is_folded = false;
        self.hits.remember(self.evaluator.inputs);
    }

    /// Finishes the phase's matching, and runs its rules for good.
    pub fn complete(self) {
        // Phase 1 leaves the tests of phase 2 for then, and phase 5 leaves the rest undone.
        if self.phase < Phase::RequestBody || self.phase == Phase::Logging {
            settle(self.program, self.hits, &self.program.tests_by_phase[self.phase as usize]);
        } else {
            self.hits.finish(self.program, self.evaluator.inputs);
        }
        self.visits.sweep(self.rules, None, self.hits, self.evaluator);
    }
}
