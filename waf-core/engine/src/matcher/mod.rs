//! Matching: which tests a value hits.
//!
//! A test's result is a function of the value alone, so tests can be gated, batched, cached and
//! reordered. A value is transformed once for all of them ([`chains`]); gates ([`gate`]), then
//! automata ([`automaton`]) or Hyperscan ([`group`]) rule out nearly all; and the operator itself
//! confirms each hit.

mod automaton;
mod bank;
mod cache;
mod chains;
mod fingerprint;
mod gate;
mod group;
mod hyperscan;
mod measure;
mod outline;
mod scan;
mod stream;
mod test_set;

use std::sync::Arc;

use weir_seclang::Transformation;

pub(crate) use self::automaton::Automaton;
use self::bank::Bank;
pub use self::cache::{Cache, Matchers};
pub use self::measure::Tiers;
pub(crate) use self::measure::{Meter, TestCost, timed};
pub(crate) use self::outline::outline;
pub use self::scan::{Matches, Scan};
pub use self::test_set::TestSet;
use crate::learning::Fingerprint;
use crate::operator::Operator;
use crate::rules::model::Audience;
use crate::transform::Transformer;

/// An operator behind a chain of transformations. It knows nothing of rules or targets.
#[derive(Clone)]
pub(crate) struct Test {
    pub operator: Arc<Operator>,
    pub negated: bool,
    pub transformations: Vec<Transformation>,
    /// Whether the original and each intermediate value are tested too.
    pub multi_match: bool,
    pub audience: Audience,
}

/// The costly half of a compiled rule set. It depends only on the tests, so an exclusion leaves
/// it as it is. Test `n` is bit `n % 256` of bank `n / 256`.
pub struct Matcher {
    banks: Vec<Bank>,
    transformer: Transformer,
    units: Vec<Unit>,
    fingerprint: Fingerprint,
}

/// Tests that are best run together: a Hyperscan database with its confirmations, or a single
/// operator. Units can run in any order.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Unit {
    /// The bank that they are in.
    pub bank: usize,
    /// The tests.
    pub tests: TestSet,
}

impl Matcher {
    /// The matcher of `tests`: one that is in use already, if `cache` knows of one.
    pub(crate) fn shared(tests: &[Test], transformer: Transformer, cache: &Cache) -> Arc<Self> {
        let fingerprint = fingerprint::fingerprint(tests, &transformer);
        cache.matcher(fingerprint, || Self::new(tests, transformer, fingerprint, cache))
    }

    fn new(
        tests: &[Test],
        transformer: Transformer,
        fingerprint: Fingerprint,
        cache: &Cache,
    ) -> Self {
        let build = || {
            tests.chunks(TestSet::CAPACITY).map(|tests| Bank::new(tests.to_vec(), cache)).collect()
        };
        // A pool of its own, for nginx forks after loading, and threads do not survive that.
        let pool = rayon::ThreadPoolBuilder::new();
        let banks = pool.build_scoped(|thread| thread.run(), |pool| pool.install(build));
        cache.tidy();
        let banks: Vec<Bank> = banks.unwrap_or_else(|_| build());
        Self { units: units_of(&banks), fingerprint, banks, transformer }
    }

    /// Equal for two matchers only if they give the same bits for every value.
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    /// The tests that a bank has, if there is such a bank.
    pub fn tests_in(&self, bank: usize) -> Option<TestSet> {
        self.banks.get(bank).map(|bank| bank.all)
    }

    /// The number of banks.
    pub fn banks(&self) -> usize {
        self.banks.len()
    }

    /// Every test, in exactly one unit each. They are in the order of their first rules.
    pub fn units(&self) -> &[Unit] {
        &self.units
    }

    pub(crate) fn test(&self, test: usize) -> &Test {
        &self.banks[test / TestSet::CAPACITY].tests[test % TestSet::CAPACITY]
    }

    /// Whether the test has transformations, and no other's begin with them.
    pub(crate) fn is_alone(&self, test: usize) -> bool {
        let chain = &self.test(test).transformations;
        let tests = self.banks.iter().flat_map(|bank| &bank.tests);
        !chain.is_empty() && tests.filter(|it| it.transformations.starts_with(chain)).count() == 1
    }

    /// The automaton that can guide the test's operator.
    pub(crate) fn guide(&self, test: usize) -> Option<&Automaton> {
        self.banks[test / TestSet::CAPACITY].automata.of(test % TestSet::CAPACITY)
    }

    /// Whether the test has a gate, and whether Hyperscan searches for it.
    pub(crate) fn filters_of(&self, test: usize) -> (bool, bool) {
        let (bank, bit) = (&self.banks[test / TestSet::CAPACITY], test % TestSet::CAPACITY);
        (bank.gated.contains(bit), bank.grouped.contains(bit))
    }
}

fn units_of(banks: &[Bank]) -> Vec<Unit> {
    let mut units = Vec::new();
    for (bank, Bank { all, groups, grouped, .. }) in banks.iter().enumerate() {
        let alone = (*all - *grouped).iter().map(|test| [test].into_iter().collect());
        let sets = groups.iter().map(|group| group.tests).chain(alone);
        units.extend(sets.map(|tests| Unit { bank, tests }));
    }
    units.sort_by_key(|unit| (unit.bank, unit.tests.iter().next()));
    units
}
