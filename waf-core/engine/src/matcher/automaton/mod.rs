//! Table-driven filters for short values, on which Hyperscan's cost per call outweighs its speed
//! per byte, and for the patterns that are too large for it. They also show PCRE2 where to look.
//!
//! An automaton is the likeliest part of the DFA of a pattern's outline. Whatever leaves that part
//! counts as a possible match, so like the other filters it never loses one.

mod subsets;

use std::ops::Range;

use regex_syntax::hir::Hir;

use self::subsets::{Rows, Side};
use super::{Cache, TestSet};

const MOST_ROWS: usize = 3000;
/// A state is the place of its row in the table, in units of so many entries. A step then needs
/// no multiplication.
const UNIT: usize = 4;
/// The state that is never left: the pattern has matched, or the table cannot tell.
const MAY_MATCH: usize = 0;
/// How many automata are stepped side by side, so that their loads overlap.
const LANES: usize = 6;

pub struct Automaton {
    column_of: [u8; 256],
    /// A row for each state: the next state by column, and in column `end`, at the end.
    table: Box<[u16]>,
    end: usize,
}

impl Automaton {
    /// Builds the automaton of `outline`, or finds it in the cache under `pattern`.
    pub fn new(pattern: &[u8], outline: impl FnOnce() -> Hir, cache: &Cache) -> Option<Self> {
        let key = [format!("automaton {MOST_ROWS} {UNIT}\n").as_bytes(), pattern].concat();
        let bytes = cache.get_or_build(&key, || build(&outline()).unwrap_or_default());
        let (&column_of, table) = bytes.split_first_chunk()?;
        let table = table.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
        Some(Self { column_of, table, end: usize::from(column_of.into_iter().max()?) + 1 })
    }

    /// Whether it has as many rows as it may, so that some are likely to be missing.
    pub fn is_full(&self) -> bool {
        self.table.len() >= state_of(most_rows(self.end + 1), self.end + 1) * UNIT
    }

    /// The state in which no attempt is under way.
    fn idle(&self, before: Side) -> usize {
        state_of(before as usize, self.end + 1)
    }

    #[inline(always)]
    fn step(&self, state: usize, byte: u8) -> usize {
        self.table[state * UNIT + usize::from(self.column_of[usize::from(byte)])].into()
    }

    fn may_end_in(&self, state: usize) -> bool {
        usize::from(self.table[state * UNIT + self.end]) == MAY_MATCH
    }

    /// Itself, having read the start of a value.
    pub fn after(&self, start: &[u8]) -> Reader<'_> {
        Reader { automaton: self, state: self.read(self.idle(Side::Edge), start) }
    }

    fn read(&self, state: usize, bytes: &[u8]) -> usize {
        bytes.iter().fold(state, |state, &byte| self.step(state, byte))
    }

    /// The stretches of `value` in which a match may start, in order.
    ///
    /// When the automaton is idle, every attempt that began earlier has failed. When it may have
    /// matched, the attempts since it was last idle are given out, and it goes on without them.
    pub fn starts<'a>(&'a self, value: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        let (mut next, last_idle) = (0, self.idle(Side::Other));
        std::iter::from_fn(move || {
            let (before, rest) = value.split_at_checked(next)?;
            let mut state = self.idle(before.last().map_or(Side::Edge, |&byte| Side::of(byte)));
            let mut first = next;
            for &byte in rest {
                next += 1;
                state = self.step(state, byte);
                if state == MAY_MATCH {
                    return Some(first..next);
                }
                first = std::hint::select_unpredictable(state <= last_idle, next, first);
            }
            next += 1;
            self.may_end_in(state).then_some(first..next)
        })
    }
}

/// An automaton that is some way into a value.
pub struct Reader<'a> {
    automaton: &'a Automaton,
    state: usize,
}

impl Reader<'_> {
    /// Whether the pattern may match the value, if `rest` ends it.
    pub fn may_match(&self, rest: &[u8]) -> bool {
        self.automaton.may_end_in(self.automaton.read(self.state, rest))
    }
}

/// The row of [`MAY_MATCH`] comes before those that are counted.
fn state_of(row: usize, row_length: usize) -> usize {
    (1 + row) * row_length.div_ceil(UNIT)
}

fn most_rows(row_length: usize) -> usize {
    MOST_ROWS.min(usize::from(u16::MAX) / state_of(0, row_length))
}

/// The format: each byte's column, then the table.
fn build(outline: &Hir) -> Option<Vec<u8>> {
    let Rows { column_of, rows } = subsets::explore(outline, most_rows)?;
    let length = rows.first()?.len();
    let mut table = vec![MAY_MATCH; state_of(rows.len(), length) * UNIT];
    for (number, row) in rows.iter().enumerate() {
        for (entry, next) in table[state_of(number, length) * UNIT..].iter_mut().zip(row) {
            *entry = next.map_or(MAY_MATCH, |next| state_of(next, length));
        }
    }
    let table = table.into_iter().flat_map(|state| (state as u16).to_le_bytes());
    Some(column_of.into_iter().chain(table).collect())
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

    pub fn of(&self, test: usize) -> Option<&Automaton> {
        self.by_test[test].as_ref()
    }

    /// Those of `tests` that cannot match `value`. It adds to the count of bytes `read`.
    #[inline(always)]
    pub fn misses(&self, tests: TestSet, value: &[u8], read: &mut usize) -> TestSet {
        let tests = tests & self.tests;
        if tests.is_empty() {
            return tests;
        }
        *read += tests.len() * value.len();
        let mut waiting = tests.iter().filter_map(|test| Some((test, self.of(test)?)));
        let mut misses = TestSet::EMPTY;
        for left in (1..=tests.len()).rev().step_by(LANES) {
            match left {
                1 => side_by_side::<1>(&mut waiting, value, &mut misses),
                2 => side_by_side::<2>(&mut waiting, value, &mut misses),
                3..=4 => side_by_side::<4>(&mut waiting, value, &mut misses),
                _ => side_by_side::<LANES>(&mut waiting, value, &mut misses),
            }
        }
        misses
    }
}

/// Runs the next `N` automata, and adds to `misses` the tests of those that rule `value` out.
#[inline(always)]
fn side_by_side<'a, const N: usize>(
    waiting: &mut impl Iterator<Item = (usize, &'a Automaton)>,
    value: &[u8],
    misses: &mut TestSet,
) {
    let Some(first) = waiting.next() else { return };
    // A lane with nothing else to do repeats the first.
    let mut lanes = [first; N];
    lanes[1..].iter_mut().zip(waiting).for_each(|(lane, next)| *lane = next);
    let mut states = lanes.map(|(_, automaton)| automaton.idle(Side::Edge));
    for &byte in value {
        for (state, (_, automaton)) in states.iter_mut().zip(&lanes) {
            *state = automaton.step(*state, byte);
        }
    }
    for (state, (test, automaton)) in states.into_iter().zip(lanes) {
        if !automaton.may_end_in(state) {
            misses.insert(test);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::matcher::outline::{largest_part, outline};
    use crate::regex::{Budget, Groups, Regex};

    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "a", "b", "a*", "b+", "(a|ab)", "(?:^|a)", r"\b", r"\B", "^", "$", r"\A", r"\z", " ", r"\s*",
        ".", "[^a]*", "(?<=a)", "(?!b)", "(b*+)", r"\K", "|", "(?i)", "a.{11}b",
    ];

    proptest! {
        #![proptest_config(crate::seeded(400))]

        /// The last of the pieces has more states than a table holds.
        #[test]
        fn a_guided_search_finds_the_same_groups(
            pieces in prop::collection::vec(select(PIECES), 1..5),
            values in prop::collection::vec("[aaabbA \n]{0,40}", 50),
        ) {
            let pattern = pieces.concat().into_bytes();
            let (regex, outline) = (Regex::new(&pattern).unwrap(), outline(&pattern).unwrap());
            let guide = Automaton::new(&pattern, || outline, &Cache::default()).unwrap();
            let groups = |groups: Groups<'_>| Vec::from_iter(groups.iter());
            for value in values.iter().map(String::as_bytes) {
                prop_assert_eq!(
                    regex.search_among(value, guide.starts(value), Budget::Linear, groups),
                    regex.search(value, 0, Budget::Linear, groups)
                );
            }
        }

        #[test]
        fn the_largest_part_loses_no_match(
            pieces in prop::collection::vec(select(PIECES), 2..5),
            values in prop::collection::vec("[aaabbA \n]{0,20}", 50),
        ) {
            let pattern = pieces.concat().into_bytes();
            let (regex, outline) = (Regex::new(&pattern).unwrap(), outline(&pattern).unwrap());
            let Some(part) = largest_part(&outline) else { return Ok(()) };
            let part = Automaton::new(&pattern, || part.clone(), &Cache::default()).unwrap();
            for value in values.iter().map(String::as_bytes) {
                prop_assert!(regex.is_match(value) == Ok(false) || part.after(b"").may_match(value));
            }
        }
    }

    #[test]
    fn only_the_surroundings_of_a_match_are_searched() {
        let outline = outline(br"\s*union\b").unwrap();
        let guide = Automaton::new(b"", || outline, &Cache::default()).unwrap();
        assert_eq!(Vec::from_iter(guide.starts(b"unions, a  union, union")), [9..17, 17..24]);
    }
}
