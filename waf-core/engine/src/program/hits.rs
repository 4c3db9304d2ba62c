//! One transaction's values on their way through the caches and the matcher, and the hits that
//! come out.

use std::ops::Range;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use weir_seclang::Phase;

use super::Program;
use super::source::{Origin, Source};
use crate::input::Inputs;
use crate::learning::{Entry, Memory, Query};
use crate::matcher::{Automaton, Matches, Scan, TestSet, Unit};
use crate::rules::model::{Key, Selection};

/// How many values are matched together, which bounds the memory that a large body takes.
const BATCH: usize = 512;

pub struct Hits {
    program: Arc<Program>,
    /// The site's caches. A measurement does without.
    memory: Option<Arc<Memory>>,
    /// Once the transaction has had values: whether the learner wants them.
    is_sampled: Option<bool>,
    /// For each source, how many of its values have been taken.
    taken: Vec<usize>,
    batch: Batch,
    /// Those of finished batches, then those of the open one that have been published. Within an
    /// origin and a bank they are in the order of the values.
    hits: Vec<Hit>,
    finished: usize,
    /// By bank, the tests in `hits`; and by index, the rules whose heads those are.
    any: Vec<TestSet>,
    touched: FixedBitSet,
}

/// The values whose matching is under way.
#[derive(Default)]
struct Batch {
    queries: Vec<Query>,
    places: Vec<Place>,
    /// For each query that the caches have seen: its number in `scan`, unless they settled it.
    scanned: Vec<Option<usize>>,
    scan: Scan,
}

#[derive(Clone, Copy)]
struct Place {
    origin: Origin,
    index: usize,
}

/// A value, and the tests of one bank that the evaluator must not take for misses.
#[derive(Clone, Copy)]
struct Hit {
    tests: TestSet,
    bank: usize,
    place: Place,
}

/// The hits of one test.
pub struct TestHits<'a> {
    pub guide: Option<&'a Automaton>,
    hits: &'a [Hit],
    bank: usize,
    bit: usize,
}

impl Place {
    #[inline(always)]
    fn value(self, inputs: &Inputs) -> &[u8] {
        self.origin.get(inputs, self.index).1
    }
}

impl Batch {
    fn matches(&self, index: usize) -> Matches {
        let found = self.queries[index].found;
        self.scanned[index].map_or(found, |number| found | self.scan.matches(number))
    }

    /// Of the queries that the matcher has yet to see.
    fn drop_harmless(&mut self) {
        let mut kept = self.scanned.len();
        for index in self.scanned.len()..self.queries.len() {
            if !self.queries[index].is_harmless() {
                (self.queries[kept], self.places[kept]) = (self.queries[index], self.places[index]);
                kept += 1;
            }
        }
        self.queries.truncate(kept);
        self.places.truncate(kept);
    }

    fn clear(&mut self) {
        self.queries.clear();
        self.places.clear();
        self.scanned.clear();
        self.scan.clear();
    }
}

impl Hits {
    pub fn new(program: Arc<Program>, memory: Option<Arc<Memory>>) -> Self {
        Self {
            memory,
            is_sampled: None,
            taken: vec![0; program.sources.len()],
            batch: Batch::default(),
            hits: Vec::new(),
            finished: 0,
            any: vec![TestSet::EMPTY; program.matcher.banks()],
            touched: FixedBitSet::with_capacity(program.tests.len()),
            program,
        }
    }

    pub fn reset(&mut self) {
        self.is_sampled = None;
        self.taken.fill(0);
        self.batch.clear();
        self.finished = 0;
        self.retract();
        self.hits.shrink_to(BATCH);
    }

    pub fn touched(&self) -> &FixedBitSet {
        &self.touched
    }

    /// The values that `phase` reads and no earlier one has, each with a bank and its tests there.
    pub fn new_values<'a>(
        &self,
        program: &'a Program,
        phase: Phase,
        inputs: &'a Inputs,
    ) -> impl Iterator<Item = (usize, &'a [u8], TestSet)> {
        program.sources_by_phase[phase as usize].iter().flat_map(move |&number| {
            let source = &program.sources[number];
            (self.taken[number]..source.origin.len(inputs)).flat_map(move |index| {
                let (key, value) = source.origin.get(inputs, index);
                source.class(key).iter().enumerate().map(move |(bank, &tests)| (bank, value, tests))
            })
        })
    }

    /// Matches the values that `phase` reads and no earlier one has, for the tests of all phases.
    pub fn match_new_values(&mut self, program: &Program, phase: Phase, inputs: &Inputs) {
        self.add_new_values(program, phase, inputs);
        self.finish(program, inputs);
    }

    /// The same, but only as far as the caches and the gates go. The rest is left to
    /// [`run`](Self::run), and nothing shows until it is published.
    pub fn add_new_values(&mut self, program: &Program, phase: Phase, inputs: &Inputs) {
        for &number in &program.sources_by_phase[phase as usize] {
            let source = &program.sources[number];
            let end = source.origin.len(inputs);
            for start in (std::mem::replace(&mut self.taken[number], end)..end).step_by(BATCH) {
                self.take(source, start..end.min(start + BATCH), inputs);
                if self.batch.queries.len() >= BATCH {
                    self.prepare(program, inputs);
                    self.finish(program, inputs);
                }
            }
        }
        self.prepare(program, inputs);
    }

    /// Adds a source's values to the batch.
    fn take(&mut self, source: &Source, indices: Range<usize>, inputs: &Inputs) {
        for index in indices {
            let class = source.class(source.origin.get(inputs, index).0);
            for (bank, &wanted) in class.iter().enumerate().filter(|(_, it)| !it.is_empty()) {
                self.batch.queries.push(Query { bank, wanted, found: Matches::default() });
                self.batch.places.push(Place { origin: source.origin, index });
            }
        }
    }

    /// Shows the batch's newest values to the caches, and the matcher what they do not know.
    fn prepare(&mut self, program: &Program, inputs: &Inputs) {
        let first = self.batch.scanned.len();
        if let Some(memory) = self.memory.as_ref().filter(|_| self.batch.queries.len() > first) {
            let is_sampled = *self.is_sampled.get_or_insert_with(|| memory.begin());
            let Batch { queries, places, .. } = &mut self.batch;
            memory.recall(&mut queries[first..], |at| places[first + at].value(inputs), is_sampled);
            self.batch.drop_harmless();
            let Batch { queries, places, .. } = &mut self.batch;
            if queries.len() > first {
                memory.consult(&mut queries[first..], |at| places[first + at].value(inputs));
            }
        }
        let Batch { queries, places, scanned, scan } = &mut self.batch;
        let (queries, places) = (&queries[first..], &places[first..]);
        scanned.extend(queries.iter().zip(places).map(|(query, place)| {
            let missing = Some(query.missing()).filter(|missing| !missing.is_empty())?;
            Some(scan.add(&program.matcher, query.bank, place.value(inputs), missing))
        }));
    }

    /// Does one unit of the work that is left. Returns the tests that it found hits for.
    pub fn run(&mut self, program: &Program, unit: Unit) -> TestSet {
        self.batch.scan.run(&program.matcher, unit)
    }

    /// The tests of a bank that still have work.
    pub fn open(&self, bank: usize) -> TestSet {
        self.batch.scan.open(bank)
    }

    /// Does all the work that is left, and publishes the results for good.
    pub fn finish(&mut self, program: &Program, inputs: &Inputs) {
        if !self.batch.queries.is_empty() {
            self.batch.scan.finish(&program.matcher);
            self.publish(program, |_, possible, _| possible);
            self.finished = self.hits.len();
            self.remember(inputs);
            self.batch.clear();
        }
    }

    /// Gives the worker's cache what the matcher has found out, be it only a part.
    pub fn remember(&self, inputs: &Inputs) {
        let Batch { queries, places, scanned, .. } = &self.batch;
        let computed = (0..scanned.len()).filter(|&index| scanned[index].is_some());
        if let Some(memory) = &self.memory {
            memory.remember(computed.map(|index| Entry {
                bank: queries[index].bank,
                value: places[index].value(inputs),
                matches: self.batch.matches(index),
            }));
        }
    }

    /// Shows the evaluator the open batch anew. For each value, `choose` gets the bank, the tests
    /// that are not known to miss, and those known to hit; it returns the tests to show.
    pub fn publish(
        &mut self,
        program: &Program,
        choose: impl Fn(usize, TestSet, TestSet) -> TestSet,
    ) {
        if self.hits.len() > self.finished {
            self.retract();
            (0..self.finished).for_each(|index| self.touch(program, self.hits[index]));
        }
        for index in 0..self.batch.queries.len() {
            let Query { bank, wanted, .. } = self.batch.queries[index];
            let Matches { known, hits } = self.batch.matches(index);
            let tests = choose(bank, wanted - (known - hits), wanted & hits);
            if !tests.is_empty() {
                let hit = Hit { tests, bank, place: self.batch.places[index] };
                self.hits.push(hit);
                self.touch(program, hit);
            }
        }
    }

    fn retract(&mut self) {
        self.hits.truncate(self.finished);
        self.any.fill(TestSet::EMPTY);
        self.touched.clear();
    }

    fn touch(&mut self, program: &Program, Hit { tests, bank, .. }: Hit) {
        for bit in (tests - self.any[bank]).iter() {
            let watchers = &program.watchers[bank * TestSet::CAPACITY + bit];
            watchers.iter().for_each(|&rule| self.touched.insert(rule));
        }
        self.any[bank] |= tests;
    }

    /// Whether any of `tests`, which are by bank, has a published hit.
    pub fn has_any(&self, tests: &[TestSet]) -> bool {
        self.any.iter().zip(tests).any(|(&any, &tests)| !(any & tests).is_empty())
    }

    /// The hits for a link, if the matcher has its test.
    pub fn of_link(&self, rule: usize, depth: usize) -> Option<TestHits<'_>> {
        let (_, test) = self.program.tests[rule].filter(|&(tested, _)| tested == depth)?;
        let (bank, bit) = (test / TestSet::CAPACITY, test % TestSet::CAPACITY);
        Some(TestHits {
            guide: self.program.matcher.guide(test),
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
        for Hit { tests, bank, place } in self.hits {
            if place.origin == origin && *bank == self.bank && tests.contains(self.bit) {
                match (origin.get(inputs, place.index), &selection.key) {
                    ((_, value), Key::XPath(_, expression)) => each(expression, value),
                    ((key, value), selected) if selected.takes(key) => each(key, value),
                    _ => {}
                }
            }
        }
    }
}
