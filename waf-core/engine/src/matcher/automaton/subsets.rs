//! Turns a pattern's outline into the likeliest rows of its DFA.
//!
//! The construction is hand-written because a state must tell attempts under way from the one that
//! may begin at the next byte. `regex-automata` merges the two, as in `a*b` after an `a`.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::{HashMap, HashMapExt};
use regex_automata::nfa::thompson::{self, NFA, State, WhichCaptures};
use regex_automata::util::look::Look;
use regex_automata::util::primitives::StateID;
use regex_syntax::hir::Hir;

use crate::byte_mask::ByteMask;
use crate::matcher::gate::commonness;

/// What lies on one side of a position, as far as an assertion can tell.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub enum Side {
    Edge,
    Newline,
    Word,
    Other,
}

impl Side {
    pub const ALL: [Self; 4] = [Self::Edge, Self::Newline, Self::Word, Self::Other];

    pub fn of(byte: u8) -> Self {
        match byte {
            b'\n' => Self::Newline,
            b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'_' => Self::Word,
            _ => Self::Other,
        }
    }
}

/// A part of a DFA. Its first rows are those in which no attempt is under way, one for each
/// [`Side`] that the last byte may have been.
pub struct Rows {
    pub column_of: [u8; 256],
    /// The next row by column, and last, at the end of the value. None if the outline has matched,
    /// or the row was left out.
    pub rows: Vec<Vec<Option<usize>>>,
}

/// Explores the DFA, the states that ordinary text reaches most often first. `most_rows` is given
/// the length of a row.
pub fn explore(outline: &Hir, most_rows: impl FnOnce(usize) -> usize) -> Option<Rows> {
    let config = thompson::Config::new().utf8(false).which_captures(WhichCaptures::None);
    let config = config.nfa_size_limit(Some(8 << 20));
    let nfa = thompson::Compiler::new().configure(config).build_from_hir(outline).ok()?;
    let (column_of, columns) = columns(&nfa);
    let most_rows = most_rows(columns.len() + 1);
    let mut stepper = Stepper { seen: vec![0; nfa.states().len()], round: 0, nfa: &nfa };
    let fresh = Side::ALL.map(|before| stepper.step(&[nfa.start_anchored()], before, &columns));

    let mut subsets = Subsets::default();
    let idle = Side::ALL.map(|before| (Reverse(0), Reverse(subsets.number((before, Vec::new())))));
    let mut frontier = BinaryHeap::from(idle);
    let (mut row_of, mut rows) = (HashMap::new(), Vec::new());
    while let Some((Reverse(rarity), Reverse(subset))) = frontier.pop()
        && rows.len() < most_rows
    {
        if row_of.contains_key(&subset) {
            continue;
        }
        row_of.insert(subset, rows.len());
        let (before, attempts) = &subsets.all[subset];
        let steps = stepper.step(attempts, *before, &columns);
        let both = steps.into_iter().zip(&fresh[*before as usize]).enumerate();
        let row = both.map(|(column, (old, new))| {
            let (mut attempts, new) = (old?, new.as_ref()?);
            // The end of the value leads nowhere, so any row will do.
            let Some(column) = columns.get(column) else { return Some(0) };
            attempts.extend(new);
            attempts.sort_unstable();
            attempts.dedup();
            let next = subsets.number((column.side, attempts));
            if !row_of.contains_key(&next) {
                frontier.push((Reverse(rarity + column.rarity), Reverse(next)));
            }
            Some(next)
        });
        rows.push(row.collect::<Vec<_>>());
    }
    for next in rows.iter_mut().flatten() {
        *next = next.and_then(|subset| row_of.get(&subset).copied());
    }
    Some(Rows { column_of, rows })
}

/// The last byte's side, and the NFA's states that the attempts under way have reached.
type Subset = (Side, Vec<StateID>);

#[derive(Default)]
struct Subsets {
    all: Vec<Subset>,
    numbers: HashMap<Subset, usize>,
}

impl Subsets {
    fn number(&mut self, subset: Subset) -> usize {
        *self.numbers.entry(subset).or_insert_with_key(|subset| {
            self.all.push(subset.clone());
            self.all.len() - 1
        })
    }
}

/// Bytes that the NFA cannot tell apart.
struct Column {
    example: u8,
    side: Side,
    /// On a logarithmic scale. It is never zero, so the idle rows come first.
    rarity: u32,
}

fn columns(nfa: &NFA) -> ([u8; 256], Vec<Column>) {
    let looks = nfa.look_set_any();
    let side_of = |byte| match Side::of(byte) {
        Side::Word if !looks.contains_word() => Side::Other,
        Side::Newline if !looks.contains_anchor_line() => Side::Other,
        side => side,
    };
    let (mut numbers, mut members) = (HashMap::new(), Vec::<Vec<u8>>::new());
    let column_of = std::array::from_fn(|byte| {
        let byte = byte as u8;
        let states = nfa.states().iter().enumerate();
        let steps: Vec<_> = states.filter_map(|(at, it)| Some((at, next(it, byte)?))).collect();
        let column = *numbers.entry((side_of(byte), steps)).or_insert(members.len());
        members.resize(members.len().max(column + 1), Vec::new());
        members[column].push(byte);
        column as u8
    });
    let all = f64::from(commonness(ByteMask::ALL));
    let column = |bytes: &Vec<u8>| Column {
        example: bytes[0],
        side: side_of(bytes[0]),
        rarity: 1 + (4.0 * (all / f64::from(commonness(ByteMask::of(bytes)))).log2()) as u32,
    };
    (column_of, members.iter().map(column).collect())
}

fn next(state: &State, byte: u8) -> Option<StateID> {
    match state {
        State::ByteRange { trans } => trans.matches_byte(byte).then_some(trans.next),
        State::Sparse(steps) => steps.matches_byte(byte),
        State::Dense(steps) => steps.matches_byte(byte),
        _ => None,
    }
}

struct Stepper<'a> {
    nfa: &'a NFA,
    /// By state, the last round that reached it.
    seen: Vec<usize>,
    round: usize,
}

impl<'a> Stepper<'a> {
    /// Where `attempts` go with each column, and then at the end. None if one has matched by then.
    fn step(
        &mut self,
        attempts: &[StateID],
        before: Side,
        columns: &[Column],
    ) -> Vec<Option<Vec<StateID>>> {
        let ready = Side::ALL.map(|after| self.closure(attempts, before, after));
        let steps = columns.iter().map(|&Column { example, side, .. }| {
            Some(ready[side as usize].as_ref()?.iter().filter_map(|it| next(it, example)).collect())
        });
        steps.chain([ready[Side::Edge as usize].as_ref().map(|_| Vec::new())]).collect()
    }

    /// The states that `attempts` reach without a byte, unless a match is among them.
    fn closure(
        &mut self,
        attempts: &[StateID],
        before: Side,
        after: Side,
    ) -> Option<Vec<&'a State>> {
        self.round += 1;
        let (mut waiting, mut ready) = (attempts.to_vec(), Vec::new());
        while let Some(id) = waiting.pop() {
            if std::mem::replace(&mut self.seen[id], self.round) == self.round {
                continue;
            }
            match self.nfa.state(id) {
                State::Match { .. } => return None,
                State::Look { look, next } => {
                    waiting.extend(may_hold(*look, before, after).then_some(next));
                }
                State::Union { alternates } => waiting.extend(alternates),
                State::BinaryUnion { alt1, alt2 } => waiting.extend([alt1, alt2]),
                State::Capture { next, .. } => waiting.push(*next),
                state => ready.push(state),
            }
        }
        Some(ready)
    }
}

fn may_hold(look: Look, before: Side, after: Side) -> bool {
    match look {
        Look::Start => before == Side::Edge,
        Look::End => after == Side::Edge,
        Look::StartLF => matches!(before, Side::Edge | Side::Newline),
        Look::EndLF => matches!(after, Side::Edge | Side::Newline),
        Look::WordAscii => (before == Side::Word) != (after == Side::Word),
        Look::WordAsciiNegate => (before == Side::Word) == (after == Side::Word),
        // No outline has another, and to grant one can only add matches.
        _ => true,
    }
}
