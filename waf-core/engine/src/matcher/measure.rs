//! Matching with a stopwatch: what each test costs, and which tier reads how much.

use std::time::{Duration, Instant};

use super::chains::{Variants, mask_of};
use super::{Matcher, TestSet};

/// The bytes that each tier has read. A value counts once for each pass over it, be that of one
/// automaton, one database or one operator.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tiers {
    /// By the automata.
    pub automata: usize,
    /// By Hyperscan.
    pub hyperscan: usize,
    /// By PCRE2, libinjection and the other operators.
    pub operators: usize,
}

/// Where one test's time went. Work that tests share is divided evenly among them.
#[derive(Clone, Copy, Default)]
pub struct TestCost {
    pub transforming: Duration,
    pub filtering: Duration,
    pub confirming: Duration,
}

/// The totals for the values that it has been given.
pub struct Meter {
    /// By test number.
    pub costs: Vec<TestCost>,
    pub tiers: Tiers,
    variants: Variants,
    buffers: [Vec<u8>; 2],
}

impl Meter {
    pub fn new(matcher: &Matcher) -> Self {
        let costs = vec![TestCost::default(); matcher.banks() * TestSet::CAPACITY];
        let (tiers, variants, buffers) = Default::default();
        Self { costs, tiers, variants, buffers }
    }

    /// Takes a value through the steps of a [`Scan`](super::Scan), without keeping the results.
    pub fn add(&mut self, matcher: &Matcher, bank: usize, value: &[u8], wanted: TestSet) {
        let Self { costs, tiers, variants, buffers } = self;
        let (costs, bank) = (&mut costs[bank * TestSet::CAPACITY..], &matcher.banks[bank]);
        let mask = mask_of(value);
        let left = bank.prospects(wanted, mask, value.len());

        let mut untimed = left;
        while let Some(first) = untimed.iter().next() {
            let chain = &bank.tests[first].transformations;
            let sharers = untimed.filter(|test| bank.tests[test].transformations == *chain);
            let (_, time) = timed(|| matcher.transformer.chain(chain, value, buffers).len());
            sharers.iter().for_each(|test| costs[test].transforming += time / sharers.len() as u32);
            untimed -= sharers;
        }

        bank.chains.apply(&matcher.transformer, value, mask, left, variants);
        for (variant, bytes) in variants.iter(value) {
            let open = bank.gates.passed(variant.tests, variant.mask, bytes.len());
            let (left, time) = timed(|| bank.filter(open, bytes, tiers));
            open.iter().for_each(|test| costs[test].filtering += time / open.len() as u32);
            for test in left.iter() {
                let alone = [test].into_iter().collect();
                costs[test].confirming +=
                    timed(|| bank.confirm(alone, bytes, variant.mask, tiers)).1;
            }
        }
    }
}

pub fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let started = Instant::now();
    (work(), started.elapsed())
}
