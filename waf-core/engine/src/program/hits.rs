//! One transaction's values on their way through the matcher, and the hits that come out.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use weir_seclang::Phase;

use super::Program;
use super::source::Origin;
use crate::input::Inputs;
use crate::matcher::{Scan, TestSet};
use crate::rules::model::{Key, Selection};

/// How many values are matched together, which bounds the memory that a large body takes.
const BATCH: usize = 512;

pub struct Hits {
    program: Arc<Program>,
    scan: Scan,
    /// The values in `scan`, by their number there, with the tests wanted.
    batch: Vec<Hit>,
    /// For each source, how many of its values have been matched.
    matched: Vec<usize>,
    /// Within an origin and a bank, in the order of the values.
    hits: Vec<Hit>,
    /// By bank, the tests that any value hit.
    any: Vec<TestSet>,
    /// By index, the rules whose heads those are.
    touched: FixedBitSet,
}

/// A value, and the tests of one bank that the evaluator must not take for misses.
#[derive(Clone, Copy)]
struct Hit {
    tests: TestSet,
    bank: usize,
    origin: Origin,
    index: usize,
}

/// The hits of one test.
pub struct TestHits<'a> {
    hits: &'a [Hit],
    bank: usize,
    bit: usize,
}

impl Hits {
    pub fn new(program: Arc<Program>) -> Self {
        Self {
            scan: Scan::default(),
            batch: Vec::new(),
            matched: vec![0; program.sources.len()],
            hits: Vec::new(),
            any: vec![TestSet::EMPTY; program.matcher.banks()],
            touched: FixedBitSet::with_capacity(program.tests.len()),
            program,
        }
    }

    pub fn reset(&mut self) {
        self.scan.clear();
        self.batch.clear();
        self.matched.fill(0);
        self.hits.clear();
        self.hits.shrink_to(BATCH);
        self.any.fill(TestSet::EMPTY);
        self.touched.clear();
    }

    pub fn touched(&self) -> &FixedBitSet {
        &self.touched
    }

    /// Matches the values that `phase` reads and no earlier one has, for the tests of all phases.
    pub fn match_new_values(&mut self, program: &Program, phase: Phase, inputs: &Inputs) {
        for &number in &program.sources_by_phase[phase as usize] {
            let source = &program.sources[number];
            let (origin, end) = (source.origin, source.origin.len(inputs));
            for index in std::mem::replace(&mut self.matched[number], end)..end {
                let (key, value) = origin.get(inputs, index);
                for (bank, &tests) in source.class(key).iter().enumerate() {
                    if !tests.is_empty() {
                        self.scan.add(&program.matcher, bank, value, tests);
                        self.batch.push(Hit { tests, bank, origin, index });
                    }
                }
                if self.batch.len() >= BATCH {
                    self.finish_batch(program);
                }
            }
        }
        self.finish_batch(program);
    }

    fn finish_batch(&mut self, program: &Program) {
        self.scan.finish(&program.matcher);
        for (number, value) in self.batch.drain(..).enumerate() {
            // What the matcher could not decide is left for the evaluator to try.
            let matches = self.scan.matches(number);
            let tests = value.tests - (matches.known - matches.hits);
            if tests.is_empty() {
                continue;
            }
            self.hits.push(Hit { tests, ..value });
            for bit in (tests - self.any[value.bank]).iter() {
                let watchers = &program.watchers[value.bank * TestSet::CAPACITY + bit];
                watchers.iter().for_each(|&rule| self.touched.insert(rule));
            }
            self.any[value.bank] |= tests;
        }
        self.scan.clear();
    }

    /// The hits for a link, if the matcher has its test.
    pub fn of_link(&self, rule: usize, depth: usize) -> Option<TestHits<'_>> {
        let (_, test) = self.program.tests[rule].filter(|&(tested, _)| tested == depth)?;
        let (bank, bit) = (test / TestSet::CAPACITY, test % TestSet::CAPACITY);
        Some(TestHits {
            hits: if self.any[bank].contains(bit) { &self.hits } else { &[] },
            bank,
            bit,
        })
    }
}

impl TestHits<'_> {
    /// Passes `each` the key and value of the selected members that may match. Leaving out the
    /// others is sound, because a value that misses has no effect of its own.
    pub fn select(
        &self,
        selection: &Selection,
        inputs: &Inputs,
        mut each: impl FnMut(&[u8], &[u8]),
    ) {
        let origin = Origin::of(selection);
        for hit in self.hits {
            if hit.origin == origin && hit.bank == self.bank && hit.tests.contains(self.bit) {
                match (origin.get(inputs, hit.index), &selection.key) {
                    ((_, value), Key::XPath(_, expression)) => each(expression, value),
                    ((key, value), selected) if selected.takes(key) => each(key, value),
                    _ => {}
                }
            }
        }
    }
}
