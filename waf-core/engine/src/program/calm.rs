//! Folding for the usual request, on which no rule has scored.
//!
//! Rules that add up scores read only `TX`, yet cannot be folded, for what they read may vary. So
//! the rules are folded once more, as if all that look at the exchange missed, and each outcome
//! notes the values that it was found for. That guess affects speed alone: a rule that reads only
//! `TX` does the same whenever it reads the same, and an outcome is used only after comparing.

use fixedbitset::FixedBitSet;

use super::fold::{self, Fate, Outcome};
use crate::eval::{State, Writes};
use crate::rules::Rules;

/// Rules are joined up to this many, which keeps compiling linear.
const MOST_JOINED: usize = 64;

/// What a run of rules does if `TX` has the expected values.
#[derive(Clone)]
pub struct Calm {
    expected: Writes,
    /// Those of the rules that plain folding leaves open.
    rules: FixedBitSet,
    length: usize,
    pub outcome: Outcome,
}

impl Calm {
    /// Whether the outcome holds now, in a transaction for which plain folding does. A site's
    /// exclusions can remove one of its rules, but hide nothing that they read: none names `TX`.
    pub fn holds(&self, state: &State, rules: &Rules) -> bool {
        state.tx.has(&self.expected)
            && state.removed.is_disjoint(&self.rules)
            && !state.removals.iter().any(|&it| rules.removals[it].changes_any(&self.rules))
    }
}

/// By rule index, the run that starts there, if it holds more than `fates` has folded.
pub fn runs(rules: &Rules, fates: &[Fate]) -> Vec<Option<Box<Calm>>> {
    let mut runs: Vec<Option<Box<Calm>>> = vec![None; fates.len()];
    for (index, guess) in fold::calmly(rules).into_iter().enumerate().rev() {
        let mut open = FixedBitSet::with_capacity(rules.len());
        let (expected, outcome) = match (&fates[index], guess) {
            (Fate::Folded(outcome), _) => (Writes::default(), outcome.clone()),
            (Fate::Open { .. }, Some(guess)) => {
                open.insert(index);
                guess
            }
            _ => continue,
        };
        let mut run = Calm { expected, rules: open, length: 1, outcome };
        let phase = &rules.phases[rules.rules[index].phase as usize].range;
        if let Some(Some(then)) = runs[..phase.end].get(run.outcome.next)
            && then.length < MOST_JOINED
            && let Some(more) = then.expected.before(&run.outcome.writes)
        {
            run.expected.append(&more);
            run.rules.union_with(&then.rules);
            run.length += then.length;
            run.outcome.append(&then.outcome);
        }
        runs[index] = Some(Box::new(run));
    }
    runs.into_iter().map(|run| run.filter(|run| !run.rules.is_clear())).collect()
}
