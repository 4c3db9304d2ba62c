//! The matching of a batch of values, as work that can be done in any order and resumed.

use std::ops::{BitOr, Range};

use super::chains::{Variants, mask_of};
use super::{Matcher, TestSet, Tiers, Unit};
use crate::byte_mask::ByteMask;
use crate::cpu::widest;

/// A value longer than this is matched as it is added, since keeping its variants would be dear.
const LONGEST_DEFERRED: usize = 4096;
/// For a value longer than this, copies are avoided where they can be, and freed at once.
const LONGEST_COPIED: usize = 256 << 10;
const KEPT_ITEMS: usize = 1024;

/// What is known about one value and the tests of one bank.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Matches {
    /// The tests whose result is settled. A clear bit in `hits` means nothing outside this mask.
    pub known: TestSet,
    /// Those of them that match.
    pub hits: TestSet,
}

impl BitOr for Matches {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { known: self.known | other.known, hits: self.hits | other.hits }
    }
}

/// Values on their way through a matcher. The buffers are kept for the next batch.
#[derive(Default)]
pub struct Scan {
    values: Vec<Value>,
    work: Vec<Work>,
    bytes: Vec<u8>,
    variants: Variants,
    /// After one search has run out of its budget the request is likely to be refused, so the
    /// rest of the batch is left undecided too.
    is_exhausted: bool,
}

struct Value {
    wanted: TestSet,
    hits: TestSet,
    /// Tests that ran out of their budget, or are left to the evaluator. They never become known.
    undecided: TestSet,
    work: Range<usize>,
}

/// One variant of a value, and the tests that have yet to see it.
struct Work {
    open: TestSet,
    value: usize,
    bank: usize,
    bytes: Range<usize>,
    mask: ByteMask,
}

impl Scan {
    /// Adds a value for the `wanted` tests of a bank, and returns its number. It is transformed
    /// and gated at once, which settles most tests.
    pub fn add(&mut self, matcher: &Matcher, bank: usize, value: &[u8], wanted: TestSet) -> usize {
        widest(
            #[inline(always)]
            || self.gate(matcher, bank, value, wanted),
        )
    }

    #[inline(always)]
    fn gate(&mut self, matcher: &Matcher, bank: usize, value: &[u8], wanted: TestSet) -> usize {
        let (number, first_work) = (self.values.len(), self.work.len());
        let (mut hits, mut undecided) = (TestSet::EMPTY, TestSet::EMPTY);
        let tests = &matcher.banks[bank];
        let (mask, read) = (mask_of(value), &mut Tiers::default());
        let mut left = tests.prospects(wanted, mask, value.len());
        for group in tests.streamed.iter().filter(|_| value.len() > LONGEST_COPIED) {
            if !(group.tests() & wanted).is_empty() {
                left -= group.misses(&matcher.transformer, value);
            }
        }
        tests.chains.apply(&matcher.transformer, value, mask, left, &mut self.variants);
        for (variant, bytes) in self.variants.iter(value) {
            let open = tests.gates.passed(variant.tests, variant.mask, bytes.len()) - hits;
            if value.len() > LONGEST_DEFERRED {
                // What the filters leave of these is likely to match. The evaluator would search
                // again for the captures, and no cache takes so long a value, so it alone does.
                let open = tests.filter(open, bytes, read);
                let (found, exhausted) =
                    tests.confirm(open - tests.guided, bytes, variant.mask, read);
                (hits, undecided) = (hits | found, undecided | exhausted | open & tests.guided);
            } else if !open.is_empty() {
                let start = self.bytes.len();
                self.bytes.extend_from_slice(bytes);
                let bytes = start..self.bytes.len();
                self.work.push(Work { open, value: number, bank, bytes, mask: variant.mask });
            }
        }
        if value.len() > LONGEST_COPIED {
            self.variants.release();
        }
        self.values.push(Value { wanted, hits, undecided, work: first_work..self.work.len() });
        number
    }

    /// Settles the unit's tests for every value added so far, and returns those that hit.
    pub fn run(&mut self, matcher: &Matcher, unit: Unit) -> TestSet {
        widest(
            #[inline(always)]
            || self.settle(matcher, unit),
        )
    }

    #[inline(always)]
    fn settle(&mut self, matcher: &Matcher, unit: Unit) -> TestSet {
        let (mut found, read) = (TestSet::EMPTY, &mut Tiers::default());
        for work in self.work.iter_mut().filter(|work| work.bank == unit.bank) {
            let value = &mut self.values[work.value];
            let tests = (work.open & unit.tests) - value.hits;
            if !tests.is_empty() {
                let bytes = &self.bytes[work.bytes.clone()];
                let left = matcher.banks[unit.bank].filter(tests, bytes, read);
                let (hits, undecided) = match self.is_exhausted || left.is_empty() {
                    true => (TestSet::EMPTY, left),
                    false => matcher.banks[unit.bank].confirm(left, bytes, work.mask, read),
                };
                self.is_exhausted |= !undecided.is_empty();
                value.hits |= hits;
                value.undecided |= undecided;
                work.open -= tests;
                found |= hits;
            }
        }
        found
    }

    /// The tests of a bank that some value has yet to be run through.
    pub fn open(&self, bank: usize) -> TestSet {
        let work = self.work.iter().filter(|work| work.bank == bank);
        work.fold(TestSet::EMPTY, |open, work| open | work.open)
    }

    /// Does all the work that is left.
    pub fn finish(&mut self, matcher: &Matcher) {
        for bank in 0..matcher.banks.len() {
            self.run(matcher, Unit { bank, tests: TestSet::ALL });
        }
    }

    /// What is known so far about the value with this number.
    pub fn matches(&self, number: usize) -> Matches {
        let Value { wanted, hits, undecided, ref work } = self.values[number];
        let open = self.work[work.clone()].iter().fold(undecided, |open, work| open | work.open);
        Matches { known: (wanted - open) | hits, hits }
    }

    /// Forgets every value.
    pub fn clear(&mut self) {
        self.is_exhausted = false;
        self.values.clear();
        self.work.clear();
        self.bytes.clear();
        self.values.shrink_to(KEPT_ITEMS);
        self.work.shrink_to(KEPT_ITEMS);
        self.bytes.shrink_to(KEPT_ITEMS * 64);
    }
}
