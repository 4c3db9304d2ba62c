//! The core's choice of rules: those that must always run, and those that a value has touched.

use std::ops::Range;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use weir_seclang::{EngineMode, Phase};

use crate::eval::{Evaluator, State};
use crate::program::{Hits, Outcome, Program};
use crate::regex::Ration;
use crate::rules::model::Jump;

/// Visits a phase's rules, given the hits.
pub struct Visits {
    pub program: Arc<Program>,
    agenda: FixedBitSet,
    /// False once the transaction has done something that folding took not to happen. The state
    /// is exact between any two visits, so it can go on unfolded from there.
    pub is_folded: bool,
}

impl Visits {
    pub fn new(program: Arc<Program>) -> Self {
        Self { program, agenda: FixedBitSet::new(), is_folded: true }
    }

    /// The rules of `phase` that no jump from an earlier phase passes over.
    pub fn enter(&mut self, phase: Phase, evaluator: &mut Evaluator<'_>) -> Range<usize> {
        let range = &evaluator.rules.phases[phase as usize].range;
        self.is_folded &= evaluator.state.jump == Jump::NONE
            && !evaluator.state.exemptions.removed().any(|rules| self.program.relies_on(rules));
        evaluator.landing(phase, range.start)..range.end
    }

    /// Runs `rules`, less those `omitted`. Returns the index of the next rule, which a jump may
    /// have put beyond them, unless the phase was cut short.
    pub fn sweep(
        &mut self,
        rules: Range<usize>,
        omitted: Option<&FixedBitSet>,
        hits: &Hits,
        evaluator: &mut Evaluator<'_>,
    ) -> Option<usize> {
        // A trial, which omits rules, is part of the matching.
        if omitted.is_none() {
            Ration::renew();
        }
        let mut next = rules.start;
        let mut planned_folded = None;
        while next < rules.end {
            if planned_folded.replace(self.is_folded) != Some(self.is_folded) {
                self.plan(omitted, hits);
            }
            let index = first_from(&self.agenda, next).min(rules.end);
            self.pass_over(next..index, evaluator.state);
            if index == rules.end {
                return Some(index);
            }
            let after = self.visit(index, omitted.is_none(), hits, evaluator);
            self.is_folded &= after.is_some();
            next = after?;
        }
        Some(next)
    }

    fn plan(&mut self, omitted: Option<&FixedBitSet>, hits: &Hits) {
        let Program { visited_folded, visited_unfolded, .. } = &*self.program;
        self.agenda.clone_from(if self.is_folded { visited_folded } else { visited_unfolded });
        self.agenda.union_with(hits.touched());
        omitted.into_iter().for_each(|omitted| self.agenda.difference_with(omitted));
    }

    /// A watched rule that no value touched would have missed, and all that a miss does is to
    /// clear `MATCHED_VARS`.
    fn pass_over(&self, mut rules: Range<usize>, state: &mut State) {
        let would_miss =
            |index| self.program.watched.contains(index) && !state.removed.contains(index);
        if !state.matched.is_empty() && rules.any(would_miss) {
            state.matched.clear();
        }
    }

    /// Unless the sweep `is_whole`, a calm run might hold a rule that is to be left out.
    fn visit(
        &mut self,
        index: usize,
        is_whole: bool,
        hits: &Hits,
        evaluator: &mut Evaluator<'_>,
    ) -> Option<usize> {
        let Program { calm, outcomes, screens, .. } = &*self.program;
        if self.is_folded {
            let calm = calm[index].as_ref();
            let calm = calm.filter(|it| is_whole && it.holds(evaluator.state, evaluator.rules));
            if let Some(outcome) = calm.map(|it| &it.outcome).or(outcomes[index].as_ref()) {
                replay(outcome, evaluator.state);
                return Some(outcome.next);
            }
        }
        if screens[index].as_ref().is_some_and(|screen| screen.passes(index, evaluator)) {
            return Some(index + 1);
        }
        let removals = evaluator.state.removals.len();
        let next = evaluator.rule(index, Some(hits));
        // Folding took a denial to end the phase.
        self.is_folded &= evaluator.state.lifted().is_none();
        let mut new_removals = evaluator.state.removals[removals..].iter();
        self.is_folded &= !new_removals.any(|&removal| self.program.upsetting.contains(removal));
        next
    }

    /// Whether all the removals so far have left folding sound.
    pub fn is_undisturbed(&self, state: &State) -> bool {
        !state.removals.iter().any(|&removal| self.program.upsetting.contains(removal))
    }
}

fn replay(outcome: &Outcome, state: &mut State) {
    state.tx.apply(&outcome.writes);
    state.lift.iter_mut().for_each(|lift| lift.replayed(&outcome.writes));
    if outcome.clears {
        state.matched.clear();
    }
    state.matched.append(&outcome.matched);
    if outcome.passes && state.mode == EngineMode::On {
        state.status = None;
    }
}

/// The first member of `set` that is at least `from`, or a number past them all.
fn first_from(set: &FixedBitSet, from: usize) -> usize {
    const BITS: usize = usize::BITS as usize;
    let mut below_from = (1 << (from % BITS)) - 1;
    for (index, word) in set.as_slice().iter().enumerate().skip(from / BITS) {
        let members = word & !std::mem::take(&mut below_from);
        if members != 0 {
            return index * BITS + members.trailing_zeros() as usize;
        }
    }
    usize::MAX
}
