//! The matcher in the service of another evaluator: which rules cannot match a request.
//!
//! A rule is ruled out only because no value of its own first link passes its operator. That
//! holds whatever scripts, `ctl` actions and exclusions have done in the other evaluator, for none
//! of them can change a value of the exchange or give the link one more to look at.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use strum::EnumCount;
use weir_seclang::{Phase, Transformation, Variable};

use crate::Rules;
use crate::input::{Inputs, Wanted};
use crate::learning::{Memory, Pupil};
use crate::matcher::Cache;
use crate::operator::Operator;
use crate::program::{Hits, Program};
use crate::rules::model::{Check, Condition};

/// A rule set's matcher, and the rules that it may rule out.
pub struct Sieve {
    rules: Arc<Rules>,
    program: Arc<Program>,
    /// By phase: each variable, and the indices of the candidates that read it.
    readers: [BTreeMap<Variable, FixedBitSet>; Phase::COUNT],
    candidates: FixedBitSet,
}

impl Sieve {
    /// Compiles the matcher of `rules`. A rule is a candidate for being ruled out only if the other
    /// evaluator `is_alike` in each of its transformations.
    pub fn new(
        rules: Arc<Rules>,
        cache: &Cache,
        is_alike: impl Fn(Transformation) -> bool,
    ) -> Self {
        let program = Arc::new(Program::new(&rules, cache));
        let mut readers: [BTreeMap<_, FixedBitSet>; Phase::COUNT] = Default::default();
        let mut candidates = FixedBitSet::with_capacity(rules.len());
        for index in program.watched.ones() {
            let rule = &rules.rules[index];
            let Some(head) = &rule.head().condition else { continue };
            if misses_everywhere(head) && head.transformations.iter().copied().all(&is_alike) {
                candidates.insert(index);
                for target in &head.targets {
                    let readers = readers[rule.phase as usize].entry(target.selection.variable);
                    readers.or_default().grow_and_insert(index);
                }
            }
        }
        Self { rules, program, readers, candidates }
    }

    /// Caches and counters for one more site that uses it.
    pub fn new_pupil(&self) -> Pupil {
        let matcher = self.program.matcher.clone();
        Pupil { memory: Arc::new(Memory::new(matcher.fingerprint(), true)), matcher }
    }

    /// The index and id of each rule that can be ruled out.
    pub fn candidates(&self) -> impl Iterator<Item = (usize, u32)> {
        self.candidates.ones().map(|index| (index, self.rules.rules[index].id))
    }

    /// Empty inputs for [`Sifter::sift`], which hold `also` beside what the rules read.
    pub fn inputs(&self, also: impl IntoIterator<Item = Variable>) -> Inputs {
        let Wanted { variables, xpaths } = self.rules.wanted.clone();
        let variables: BTreeSet<_> = variables.into_iter().chain(also).collect();
        Inputs::new(self.rules.config.settings.clone(), &Wanted { variables, xpaths })
    }
}

/// Whether a miss here is one in libmodsecurity too. Its operators fail to find things, at a match
/// limit or after a partial phrase, which a negation turns into a match. And it reads some lists
/// of addresses in a way of its own.
fn misses_everywhere(condition: &Condition) -> bool {
    let Check::Pure(operator) = &condition.check else { return false };
    !condition.negated && !matches!(**operator, Operator::Addresses(_))
}

/// One transaction's way through a [`Sieve`].
pub struct Sifter {
    sieve: Arc<Sieve>,
    hits: Hits,
    ruled_out: FixedBitSet,
}

impl Sifter {
    /// Makes a sifter, which can serve one transaction after another. `pupil` must be the sieve's.
    pub fn new(sieve: Arc<Sieve>, pupil: &Pupil) -> Self {
        let hits = Hits::new(sieve.program.clone(), Some(pupil.memory.clone()));
        Self { hits, ruled_out: FixedBitSet::new(), sieve }
    }

    /// Which rules of `phase` cannot match: bit `n % usize::BITS` of word `n / usize::BITS` is for
    /// the rule with index `n`. The bits of other phases mean nothing.
    ///
    /// `is_covered` says whether `inputs` has every value that the other evaluator has in a
    /// variable. If not, no rule that reads the variable is ruled out.
    pub fn sift(
        &mut self,
        phase: Phase,
        inputs: &Inputs,
        mut is_covered: impl FnMut(Variable) -> bool,
    ) -> &[usize] {
        let Sieve { program, readers, candidates, .. } = &*self.sieve;
        self.hits.match_new_values(program, phase, inputs);
        self.ruled_out.clone_from(candidates);
        self.ruled_out.difference_with(self.hits.touched());
        for (&variable, readers) in &readers[phase as usize] {
            if !self.ruled_out.is_disjoint(readers) && !is_covered(variable) {
                self.ruled_out.difference_with(readers);
            }
        }
        self.ruled_out.as_slice()
    }

    /// Forgets the transaction.
    pub fn reset(&mut self) {
        self.hits.reset();
    }
}
