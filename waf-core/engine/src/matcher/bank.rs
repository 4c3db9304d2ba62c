//! Up to 256 tests, and all that speeds them up together.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::chains::Chains;
use super::gate::{Gate, Gates};
use super::group::Group;
use super::hyperscan::Mode;
use super::outline::outline;
use super::stream::StreamedGroup;
use super::{Cache, Test, TestSet};
use crate::byte_mask::ByteMask;
use crate::operator::{Manner, Operator, injection};
use crate::regex::Exhausted;
use crate::rules::model::Audience;

pub struct Bank {
    pub tests: Vec<Test>,
    pub all: TestSet,
    pub chains: Chains,
    pub gates: Gates,
    pub groups: Vec<Group>,
    pub streamed: Vec<StreamedGroup>,
    /// The tests that some value fails the gate of.
    pub gated: TestSet,
}

impl Bank {
    pub fn new(tests: Vec<Test>, cache: &Cache) -> Self {
        let mut gates = Vec::new();
        let mut members: BTreeMap<_, Vec<(usize, &Operator)>> = BTreeMap::new();
        for (index, test) in tests.iter().enumerate() {
            // Filters prove misses, which for a negated operator are the rare hits.
            let operator = Some(&*test.operator).filter(|_| !test.negated);
            let outline = operator.and_then(Operator::regex).and_then(|it| outline(it.pattern()));
            gates.push(operator.map(|it| Gate::of(it, outline.as_ref())).unwrap_or_default());
            // Hyperscan follows PCRE 8. A pattern with an outline uses nothing that has changed.
            if outline.is_some() || matches!(operator, Some(Operator::Phrases(_))) {
                let key = (test.audience, &test.transformations);
                members.entry(key).or_default().push((index, &test.operator));
            }
            test.operator.regex().inspect(|regex| regex.warm());
        }
        let group = |(_, members): (_, &Vec<_>)| Group::new(members, Mode::Block, cache);
        let streamed = |(&(audience, chain), members): (&(_, &Vec<_>), &Vec<(usize, _)>)| {
            let is_plain = members.iter().all(|&(test, _)| !tests[test].multi_match);
            let copies_body = audience == Audience::Body && !chain.is_empty();
            (copies_body && is_plain).then(|| StreamedGroup::new(chain, members, cache))?
        };
        Self {
            chains: Chains::new(tests.iter().map(|it| (&it.transformations[..], it.multi_match))),
            all: (0..tests.len()).collect(),
            gated: (0..gates.len()).filter(|&test| gates[test].is_selective()).collect(),
            gates: Gates::new(&gates),
            groups: members.par_iter().filter_map(group).collect(),
            streamed: members.par_iter().filter_map(streamed).collect(),
            tests,
        }
    }

    /// Runs `tests` on a variant that has passed their gates. Returns those that match, and those
    /// that ran out of their budget.
    pub fn run(&self, mut tests: TestSet, bytes: &[u8], mask: ByteMask) -> (TestSet, TestSet) {
        for group in &self.groups {
            if is_worth_a_scan(tests & group.tests, bytes.len()) {
                tests -= group.misses(bytes);
            }
        }
        let (mut hits, mut undecided) = (TestSet::EMPTY, TestSet::EMPTY);
        for index in tests.iter() {
            let Test { operator, negated, .. } = &self.tests[index];
            let found = match **operator {
                Operator::Sqli if !injection::may_be_sqli(bytes, mask) => Ok(false),
                _ => operator.test(bytes, Manner::default(), |_, _| ()),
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

/// A scan has a fixed cost, which a few operators on a short value undercut.
fn is_worth_a_scan(tests: TestSet, length: usize) -> bool {
    !tests.is_empty() && (tests.len() > 2 || length > 64)
}
