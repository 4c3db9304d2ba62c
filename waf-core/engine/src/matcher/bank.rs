//! Up to 256 tests, and all that speeds them up together.

use std::collections::BTreeMap;

use rayon::prelude::*;
use regex_syntax::hir::Hir;

use super::automaton::{Automata, Automaton};
use super::chains::Chains;
use super::gate::{Gate, Gates};
use super::group::Group;
use super::hyperscan::Mode;
use super::outline::{largest_part, of_phrases, outline};
use super::stream::StreamedGroup;
use super::{Cache, Test, TestSet, Tiers};
use crate::byte_mask::ByteMask;
use crate::operator::{Manner, Operator, injection};
use crate::regex::{Budget, Exhausted};
use crate::rules::model::Audience;
use crate::transform::kinds_after_thinning;

/// Up to this length, automata are quicker than Hyperscan.
const SHORT: usize = 1024;
/// Fewer operators than this are quicker on a short value than a scan is.
const WORTH_A_SHORT_SCAN: usize = 3;

pub struct Bank {
    pub tests: Vec<Test>,
    pub all: TestSet,
    pub chains: Chains,
    pub gates: Gates,
    pub automata: Automata,
    /// For the patterns whose automata lack rows: that of their largest part, such as a list of
    /// words. A loop before the part multiplies the pattern's states, and not the part's.
    parts: Automata,
    pub groups: Vec<Group>,
    /// The tests in `groups`.
    pub grouped: TestSet,
    pub streamed: Vec<StreamedGroup>,
    /// The tests that some value fails the gate of.
    pub gated: TestSet,
    /// The tests of regular expressions that have an automaton to guide them.
    pub guided: TestSet,
}

impl Bank {
    pub fn new(tests: Vec<Test>, cache: &Cache) -> Self {
        let (mut gates, mut outlines) = (Vec::new(), Vec::new());
        let mut members: BTreeMap<_, Vec<(usize, &Operator)>> = BTreeMap::new();
        for (index, test) in tests.iter().enumerate() {
            // Filters prove misses, which for a negated operator are the rare hits.
            let operator = Some(&*test.operator).filter(|_| !test.negated);
            let outline = operator.and_then(Operator::regex).and_then(|it| outline(it.pattern()));
            gates.push(operator.map(|it| Gate::of(it, outline.as_ref())).unwrap_or_default());
            // Hyperscan follows PCRE 8. A pattern with an outline uses nothing that has changed.
            let pattern = test.operator.regex().map(|regex| regex.pattern());
            let suits_hyperscan = outline.is_some() && !pattern.is_some_and(may_refer_back);
            if suits_hyperscan || matches!(operator, Some(Operator::Phrases(_))) {
                let key = (test.audience, &test.transformations);
                members.entry(key).or_default().push((index, &test.operator));
            }
            test.operator.regex().inspect(|regex| regex.warm());
            outlines.push(outline);
        }
        let automaton = |(test, outline): (&Test, &Option<Hir>)| match &*test.operator {
            // Responses are seldom short.
            _ if test.negated || test.audience == Audience::ResponseBody => None,
            Operator::Phrases(phrases) => {
                let phrases = phrases.phrases();
                Automaton::new(format!("pm {phrases:?}").as_bytes(), || of_phrases(phrases), cache)
            }
            operator => {
                let (pattern, outline) = (operator.regex()?.pattern(), outline.as_ref()?);
                Automaton::new(&[b"rx ", pattern].concat(), || outline.clone(), cache)
            }
        };
        let automata = Automata::new(tests.par_iter().zip(&outlines).map(automaton).collect());
        let part = |index: usize| {
            automata.of(index).filter(|whole| whole.is_full())?;
            let part = largest_part(outlines[index].as_ref()?)?;
            let key = [b"part ", tests[index].operator.regex()?.pattern()].concat();
            Automaton::new(&key, || part.clone(), cache)
        };
        let group = |(_, members): (_, &Vec<_>)| Group::new(members, Mode::Block, cache);
        let streamed = |(&(audience, chain), members): (&(_, &Vec<_>), &Vec<(usize, _)>)| {
            let is_plain = members.iter().all(|&(test, _)| !tests[test].multi_match);
            let copies_body = audience >= Audience::RequestBody && !chain.is_empty();
            (copies_body && is_plain).then(|| StreamedGroup::new(chain, members, cache))?
        };
        let groups: Vec<Group> = members.par_iter().filter_map(group).collect();
        Self {
            chains: Chains::new(tests.iter().map(|it| (&it.transformations[..], it.multi_match))),
            all: (0..tests.len()).collect(),
            gated: (0..gates.len()).filter(|&test| gates[test].is_selective()).collect(),
            gates: Gates::new(&gates),
            guided: automata
                .tests
                .iter()
                .filter(|&it| tests[it].operator.regex().is_some())
                .collect(),
            parts: Automata::new((0..tests.len()).into_par_iter().map(part).collect()),
            automata,
            grouped: groups.iter().fold(TestSet::EMPTY, |all, group| all | group.tests),
            groups,
            streamed: members.par_iter().filter_map(streamed).collect(),
            tests,
        }
    }

    /// Those of `tests` that a value with this mask and length is worth transforming for. One
    /// whose chain can only thin the value fails its gate afterwards if it does so now.
    #[inline(always)]
    pub fn prospects(&self, tests: TestSet, mask: ByteMask, length: usize) -> TestSet {
        let kinds = kinds_after_thinning(mask);
        let decoding = tests & self.chains.decoding(kinds);
        decoding | self.gates.passed(tests - decoding, kinds, length)
    }

    /// Takes away tests that cannot match, by the filter that is quickest for this length first.
    #[inline(always)]
    pub fn filter(&self, tests: TestSet, bytes: &[u8], read: &mut Tiers) -> TestSet {
        if bytes.len() > SHORT {
            let left = self.scan(tests, bytes, 1, read);
            left - self.automata_misses(left - self.grouped, bytes, read)
        } else {
            let left = tests - self.automata_misses(tests, bytes, read);
            self.scan(left, bytes, WORTH_A_SHORT_SCAN, read)
        }
    }

    #[inline(always)]
    fn automata_misses(&self, tests: TestSet, bytes: &[u8], read: &mut Tiers) -> TestSet {
        let misses = self.automata.misses(tests, bytes, &mut read.automata);
        misses | self.parts.misses(tests - misses, bytes, &mut read.automata)
    }

    /// Runs Hyperscan for each group that has at least `fewest` of `tests`.
    #[inline(always)]
    fn scan(&self, tests: TestSet, bytes: &[u8], fewest: usize, read: &mut Tiers) -> TestSet {
        if tests.len() < fewest {
            return tests;
        }
        let groups = self.groups.iter().filter(|group| (tests & group.tests).len() >= fewest);
        groups
            .inspect(|_| read.hyperscan += bytes.len())
            .fold(tests, |left, group| left - group.misses(bytes))
    }

    /// Runs the operators of `tests`. Returns those that match, and those that ran out of their
    /// budget.
    pub fn confirm(
        &self,
        tests: TestSet,
        bytes: &[u8],
        mask: ByteMask,
        read: &mut Tiers,
    ) -> (TestSet, TestSet) {
        let (mut hits, mut undecided) = (TestSet::EMPTY, TestSet::EMPTY);
        let manner = Manner { budget: Budget::Rationed, ..Manner::default() };
        for index in tests.iter() {
            let Test { operator, negated, .. } = &self.tests[index];
            read.operators += bytes.len();
            let found = match **operator {
                Operator::Sqli => {
                    Ok(injection::may_be_sqli(bytes, mask) && injection::is_sqli(bytes))
                }
                _ => operator.test_guided(bytes, self.automata.of(index), manner, |_, _| ()),
            };
            match found {
                Ok(found) if found == *negated => {}
                Ok(_) => hits.insert(index),
                Err(Exhausted) => undecided.insert(index),
            }
        }
        (hits, undecided)
    }
}

/// Hyperscan approximates a back-reference by a copy of its group, which loses matches where the
/// two differ in their flags.
fn may_refer_back(pattern: &[u8]) -> bool {
    pattern.windows(2).any(|pair| matches!(pair, [b'\\', b'1'..=b'9']))
}
