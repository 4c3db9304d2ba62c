//! The core: matches values ahead of the rules, and visits only the rules that they touch.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use weir_seclang::{EngineMode, Phase};

use crate::eval::{CoreError, Evaluator, Inspection, Runnable, Schedule, State};
use crate::matcher::{Cache, Matcher};
use crate::program::{Hits, Outcome, Program};
use crate::rules::model::Jump;
use crate::{Engine, Rules, Summary, Transaction};

/// The fast engine. It gives what the [`Interpreter`](crate::Interpreter) gives.
pub struct Core {
    runnable: Arc<Runnable>,
    program: Arc<Program>,
}

impl Core {
    /// Compiles `rules`, taking what it can from `cache`. Persistent collections are kept in
    /// `store_file`; without one, they are shared with forked processes and end with them.
    pub fn new(
        rules: Arc<Rules>,
        cache: &Cache,
        store_file: Option<&Path>,
    ) -> Result<Self, CoreError> {
        let runnable = Arc::new(Runnable::new(rules, store_file)?);
        Ok(Self { program: Arc::new(Program::new(&runnable.rules, cache)), runnable })
    }

    /// How each rule is run, in running order.
    pub fn summary(&self) -> Vec<Summary> {
        self.program.summary(&self.runnable.rules)
    }

    /// Its matcher.
    pub fn matcher(&self) -> &Matcher {
        &self.program.matcher
    }
}

impl Engine for Core {
    fn transaction(&self) -> Box<dyn Transaction> {
        let schedule = TouchedRules {
            hits: Hits::new(self.program.clone()),
            program: self.program.clone(),
            agenda: FixedBitSet::new(),
            is_folded: true,
        };
        Box::new(Inspection::new(self.runnable.clone(), schedule))
    }
}

struct TouchedRules {
    program: Arc<Program>,
    hits: Hits,
    /// The rules to visit.
    agenda: FixedBitSet,
    /// False once the transaction has done something that folding took not to happen. The state
    /// is exact between any two visits, so it can go on unfolded from there.
    is_folded: bool,
}

impl Schedule for TouchedRules {
    fn run(&mut self, phase: Phase, evaluator: &mut Evaluator<'_>) {
        let range = evaluator.rules.phases[phase as usize].range.clone();
        if range.is_empty() {
            evaluator.landing(phase, range.start);
            return;
        }
        self.hits.match_new_values(&self.program, phase, evaluator.inputs);
        self.is_folded &= evaluator.state.jump == Jump::NONE;
        self.plan();

        let mut next = evaluator.landing(phase, range.start);
        loop {
            let index = first_from(&self.agenda, next).min(range.end);
            self.pass_over(next..index, evaluator.state);
            if index == range.end {
                return;
            }
            let Some(after) = self.visit(index, evaluator) else {
                self.is_folded = false;
                return;
            };
            next = after;
        }
    }

    fn reset(&mut self) {
        self.hits.reset();
        self.is_folded = true;
    }
}

impl TouchedRules {
    fn plan(&mut self) {
        let Program { visited_folded, visited_unfolded, .. } = &*self.program;
        self.agenda.clone_from(if self.is_folded { visited_folded } else { visited_unfolded });
        self.agenda.union_with(self.hits.touched());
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

    /// Returns the index of the next rule, unless the phase is cut short.
    fn visit(&mut self, index: usize, evaluator: &mut Evaluator<'_>) -> Option<usize> {
        if self.is_folded
            && let Some(outcome) = &self.program.outcomes[index]
        {
            replay(outcome, evaluator.state);
            return Some(outcome.next);
        }
        let removals = evaluator.state.removals.len();
        let next = evaluator.rule(index, Some(&self.hits));
        let mut new_removals = evaluator.state.removals[removals..].iter();
        if self.is_folded && new_removals.any(|&removal| self.program.upsetting.contains(removal)) {
            self.is_folded = false;
            self.plan();
        }
        next
    }
}

fn replay(outcome: &Outcome, state: &mut State) {
    for (slot, value) in &outcome.writes {
        match value {
            Some(value) => state.tx.set(*slot, value),
            None => state.tx.remove(*slot),
        }
    }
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
