//! Table-driven filters for short values, on which Hyperscan's cost per call outweighs its speed
//! per byte, and for the patterns that are too large for it.
//!
//! An automaton is the likeliest part of the DFA of a pattern's outline. Whatever leaves that part
//! counts as a possible match, so like the other filters it never loses one.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use regex_automata::hybrid::dfa::DFA;
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};
use regex_syntax::hir::Hir;

use super::gate::commonness;
use super::{Cache, TestSet};
use crate::byte_mask::ByteMask;

const MOST_STATES: usize = 3000;
/// The state that is never left: the pattern has matched, or the table cannot tell.
const MAY_MATCH: u16 = 0;
const START: u16 = 1;
/// How many automata are stepped side by side, so that their loads overlap.
const LANES: usize = 8;

pub struct Automaton {
    column_of: [u8; 256],
    /// A row for each state: the next state by column, and in the last column, at the end.
    table: Vec<u16>,
    columns: usize,
}

impl Automaton {
    /// Builds the automaton of `outline`, or finds it in the cache under `pattern`.
    pub fn new(pattern: &[u8], outline: impl FnOnce() -> Hir, cache: &Cache) -> Option<Self> {
        let key = [format!("automaton {MOST_STATES}\n").as_bytes(), pattern].concat();
        let bytes = cache.get_or_build(&key, || {
            let Some(Self { column_of, table, .. }) = Self::build(&outline()) else {
                return Vec::new();
            };
            column_of.into_iter().chain(table.into_iter().flat_map(u16::to_le_bytes)).collect()
        });
        let (&column_of, table) = bytes.split_first_chunk()?;
        let table = table.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
        Some(Self { column_of, table, columns: usize::from(column_of.into_iter().max()?) + 2 })
    }

    /// Explores the DFA from its start, the states that ordinary text reaches most often first.
    fn build(outline: &Hir) -> Option<Self> {
        let config = thompson::Config::new().utf8(false).which_captures(WhichCaptures::None);
        let config = config.nfa_size_limit(Some(8 << 20));
        let nfa = thompson::Compiler::new().configure(config).build_from_hir(outline).ok()?;
        // A cleared cache would renumber the states, so a full one must fail instead.
        let config = DFA::config().match_kind(MatchKind::All).minimum_cache_clear_count(Some(0));
        let dfa =
            DFA::builder().configure(config.cache_capacity(256 << 20)).build_from_nfa(nfa).ok()?;
        let mut cache = dfa.create_cache();
        let column_of: [u8; 256] = std::array::from_fn(|byte| dfa.byte_classes().get(byte as u8));
        let columns = columns(&column_of);

        let first =
            dfa.start_state(&mut cache, &start::Config::new().anchored(Anchored::No)).ok()?;
        let mut frontier = BinaryHeap::from([(Reverse(0), first)]);
        let (mut numbers, mut rows) = (HashMap::new(), Vec::new());
        while let Some((Reverse(rarity), state)) =
            frontier.pop().filter(|_| rows.len() < MOST_STATES)
        {
            if state.is_match() || numbers.contains_key(&state) {
                continue;
            }
            let next = columns.iter().map(|&(byte, _)| dfa.next_state(&mut cache, state, byte));
            let Ok(mut row) = next.collect::<Result<Vec<_>, _>>() else { break };
            let steps = row.iter().zip(&columns).filter(|(next, _)| !numbers.contains_key(*next));
            frontier.extend(steps.map(|(&next, (_, more))| (Reverse(rarity + more), next)));
            let Ok(end) = dfa.next_eoi_state(&mut cache, state) else { break };
            row.push(end);
            numbers.insert(state, START + rows.len() as u16);
            rows.push(row);
        }

        let mut table = vec![MAY_MATCH; columns.len() + 1];
        for row in &rows {
            let (end, steps) = row.split_last()?;
            table.extend(steps.iter().map(|next| numbers.get(next).copied().unwrap_or(MAY_MATCH)));
            table.push(if end.is_match() { MAY_MATCH } else { START });
        }
        (!rows.is_empty()).then_some(Self { column_of, table, columns: columns.len() + 1 })
    }

    fn step(&self, state: u16, column: usize) -> u16 {
        self.table[usize::from(state) * self.columns + column]
    }
}

/// For each column, one of its bytes, and how rare they all are on a logarithmic scale.
fn columns(column_of: &[u8; 256]) -> Vec<(u8, u32)> {
    let mut members: Vec<Vec<u8>> = Vec::new();
    for (byte, column) in (0..=u8::MAX).zip(column_of.map(usize::from)) {
        members.resize(members.len().max(column + 1), Vec::new());
        members[column].push(byte);
    }
    let all = f64::from(commonness(ByteMask::ALL));
    let rarity = |bytes| (4.0 * (all / f64::from(commonness(ByteMask::of(bytes)))).log2()) as u32;
    members.iter().map(|bytes| (bytes[0], rarity(bytes))).collect()
}

/// The automata of a bank.
pub struct Automata {
    pub tests: TestSet,
    by_test: Vec<Option<Automaton>>,
}

impl Automata {
    pub fn new(by_test: Vec<Option<Automaton>>) -> Self {
        Self {
            tests: (0..by_test.len()).filter(|&test| by_test[test].is_some()).collect(),
            by_test,
        }
    }

    /// Those of `tests` that cannot match `value`.
    pub fn misses(&self, tests: TestSet, value: &[u8]) -> TestSet {
        let tests = tests & self.tests;
        let mut waiting = tests.iter().filter_map(|it| Some((it, self.by_test[it].as_ref()?)));
        let mut misses = TestSet::EMPTY;
        for left in (1..=tests.len()).rev().step_by(LANES) {
            misses |= match left {
                1..=2 => side_by_side::<2>(&mut waiting, value),
                3..=4 => side_by_side::<4>(&mut waiting, value),
                _ => side_by_side::<LANES>(&mut waiting, value),
            };
        }
        misses
    }
}

/// Runs the next `N` automata, and returns the tests of those that rule `value` out.
fn side_by_side<'a, const N: usize>(
    waiting: &mut impl Iterator<Item = (usize, &'a Automaton)>,
    value: &[u8],
) -> TestSet {
    let Some(first) = waiting.next() else { return TestSet::EMPTY };
    // A lane with nothing else to do repeats the first.
    let mut lanes = [first; N];
    lanes[1..].iter_mut().zip(waiting).for_each(|(lane, next)| *lane = next);
    let mut states = [START; N];
    for &byte in value {
        for (state, (_, automaton)) in states.iter_mut().zip(&lanes) {
            *state = automaton.step(*state, automaton.column_of[usize::from(byte)].into());
        }
    }
    let ends = states.into_iter().zip(lanes);
    let misses = ends.filter(|(state, (_, it))| it.step(*state, it.columns - 1) != MAY_MATCH);
    misses.map(|(_, (test, _))| test).collect()
}
