//! Gates: what a value must have for an operator to match it, tested for all operators at once.
//!
//! A gate is a minimum length and a few clauses, each a set of byte kinds of which every match
//! holds one. A value that lacks them cannot hold a match, so a gate never loses one.

use regex_syntax::hir::{Class, Hir, HirKind};

use super::TestSet;
use crate::byte_mask::ByteMask;
use crate::operator::Operator;

/// How many of a gate's clauses are tested, and how many are carried up a pattern's tree.
const CLAUSES: usize = 4;
const CLAUSES_CARRIED: usize = 8;
/// Minimum lengths above this one are rounded down to it.
const LONGEST: usize = 31;
/// Up to this many gates are quicker to test one by one.
const FEW: usize = 12;

/// What every value that one operator matches has.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    min_length: usize,
    /// The rarest first.
    clauses: Vec<ByteMask>,
}

impl Gate {
    /// `outline` is that of the operator's regular expression, if it has one.
    pub fn of(operator: &Operator, outline: Option<&Hir>) -> Self {
        let any_of = |bytes: &[u8]| Self { min_length: 1, clauses: vec![kinds(bytes)] };
        match (operator, outline) {
            (_, Some(outline)) => Self::of_pattern(outline),
            (Operator::Phrases(phrases), _) => {
                Self::either(phrases.phrases().iter().map(|phrase| Self::of_text(phrase)))
            }
            (Operator::Compare(comparison, text), _) if comparison.needs_parameter_in_value() => {
                Self::of_text(text)
            }
            (Operator::OutsideRanges(ranges), _) => {
                any_of(&(0..=0xff).filter(|&byte| !ranges.allows(byte)).collect::<Vec<_>>())
            }
            (Operator::InvalidUrlEncoding, _) => any_of(b"%"),
            (Operator::InvalidUtf8, _) => any_of(b"\x80"),
            // `injection::may_be_xss` gives the reason.
            (Operator::Xss, _) => any_of(b"<="),
            _ => Self::default(),
        }
    }

    /// Whether ordinary text can fail it.
    pub fn is_selective(&self) -> bool {
        let commonest = ByteMask::of(b"aeinorst").0;
        self.clauses.iter().any(|clause| clause.0 & commonest != commonest)
    }

    fn of_text(text: &[u8]) -> Self {
        Self { min_length: text.len(), clauses: rarest(text.chunks(1).map(kinds).collect()) }
    }

    fn of_pattern(pattern: &Hir) -> Self {
        match pattern.kind() {
            HirKind::Literal(literal) => Self::of_text(&literal.0),
            HirKind::Class(class) => {
                let ascii;
                let class = match class {
                    Class::Bytes(class) => class,
                    // Simplification turns an alternation of single characters into this.
                    Class::Unicode(class) => match class.to_byte_class() {
                        Some(class) => {
                            ascii = class;
                            &ascii
                        }
                        None => return Self::default(),
                    },
                };
                let bytes: Vec<u8> = class.iter().flat_map(|r| r.start()..=r.end()).collect();
                Self { min_length: 1, clauses: rarest(vec![kinds(&bytes)]) }
            }
            HirKind::Repetition(repetition) if repetition.min > 0 => {
                let once = Self::of_pattern(&repetition.sub);
                Self { min_length: once.min_length.saturating_mul(repetition.min as usize), ..once }
            }
            HirKind::Concat(parts) => {
                let mut all = Self::default();
                for part in parts.iter().map(Self::of_pattern) {
                    all.min_length = all.min_length.saturating_add(part.min_length);
                    all.clauses.extend(part.clauses);
                }
                Self { clauses: rarest(all.clauses), ..all }
            }
            HirKind::Alternation(branches) => Self::either(branches.iter().map(Self::of_pattern)),
            _ => Self::default(),
        }
    }

    /// A match of one of several things satisfies the union of any clause from each.
    fn either(gates: impl Iterator<Item = Self>) -> Self {
        let either = gates.reduce(|a, b| {
            let unions = a.clauses.iter().flat_map(|&a| b.clauses.iter().map(move |&b| a | b));
            Self { min_length: a.min_length.min(b.min_length), clauses: rarest(unions.collect()) }
        });
        either.unwrap_or_default()
    }
}

/// The kinds of which a string has one if it has one of `bytes`, in either case.
fn kinds(bytes: &[u8]) -> ByteMask {
    ByteMask(ByteMask::of(bytes).0 & !ByteMask::UPPER_CASE.0)
}

/// The clauses that ordinary values are least likely to satisfy, less those that others imply.
fn rarest(mut clauses: Vec<ByteMask>) -> Vec<ByteMask> {
    clauses.sort_by_cached_key(|&clause| commonness(clause));
    let mut kept: Vec<ByteMask> = Vec::new();
    for clause in clauses {
        if kept.len() < CLAUSES_CARRIED && kept.iter().all(|rarer| rarer.0 & !clause.0 != 0) {
            kept.push(clause);
        }
    }
    kept
}

/// A rough count of these kinds in ordinary web traffic. It affects speed only.
pub fn commonness(clause: ByteMask) -> u32 {
    const WEIGHTS: [(ByteMask, u32); 6] = [
        (ByteMask::of(b"aeinorst0"), 64),
        (ByteMask::of(b"cdfhlmpu -./"), 40),
        (ByteMask::of(b"bgkvwy_"), 20),
        (ByteMask::of(b"jqxz=,:;\x80"), 10),
        (ByteMask::of(b"%&()*+?@"), 4),
        (ByteMask::ALL, 1),
    ];
    WEIGHTS.iter().map(|(kinds, weight)| (clause.0 & kinds.0).count_ones() * weight).sum()
}

/// The gates of a bank.
pub struct Gates {
    /// By test, filled up with every kind. A value that satisfies one clause has some kind.
    clauses: Vec<[ByteMask; CLAUSES]>,
    /// For each nibble of a mask and each value of it, the tests whose first, second, ... clause
    /// those kinds satisfy.
    satisfied: Vec<[[TestSet; CLAUSES]; 16]>,
    /// The tests that have no first, second, ... clause.
    unconstrained: [TestSet; CLAUSES],
    /// By length, the tests that a value is long enough for.
    long_enough: [TestSet; LONGEST + 1],
}

impl Gates {
    pub fn new(gates: &[Gate]) -> Self {
        let tests = |passes: &dyn Fn(&Gate) -> bool| -> TestSet {
            (0..gates.len()).filter(|&test| passes(&gates[test])).collect()
        };
        let satisfied_by = |kinds| {
            let satisfies = |clause: &ByteMask| clause.intersects(ByteMask(kinds));
            std::array::from_fn(|nth| tests(&|gate| gate.clauses.get(nth).is_some_and(satisfies)))
        };
        let nibble = |index| std::array::from_fn(|bits| satisfied_by((bits as u64) << (4 * index)));
        let clause = |gate: &Gate, nth: usize| gate.clauses.get(nth).copied();
        Self {
            clauses: (gates.iter())
                .map(|gate| std::array::from_fn(|nth| clause(gate, nth).unwrap_or(ByteMask::ALL)))
                .collect(),
            satisfied: (0..16).map(nibble).collect(),
            unconstrained: std::array::from_fn(|nth| tests(&|gate| gate.clauses.len() <= nth)),
            long_enough: std::array::from_fn(|length| {
                tests(&|gate| gate.min_length.min(LONGEST) <= length)
            }),
        }
    }

    /// Those of `tests` whose gates a value with this mask and length passes.
    #[inline(always)]
    pub fn passed(&self, tests: TestSet, mask: ByteMask, length: usize) -> TestSet {
        let tests = tests & self.long_enough[length.min(LONGEST)];
        let gated = tests - self.unconstrained[0];
        if gated.len() <= FEW {
            let passes = |test: usize| {
                self.clauses[test].iter().fold(true, |all, clause| all & clause.intersects(mask))
            };
            return tests - gated.filter(|test| !passes(test));
        }
        let mut clauses = self.unconstrained;
        for (index, by_bits) in self.satisfied.iter().enumerate() {
            let satisfied = &by_bits[(mask.0 >> (4 * index)) as usize & 15];
            clauses.iter_mut().zip(satisfied).for_each(|(clause, &more)| *clause |= more);
        }
        clauses.into_iter().fold(tests, |tests, clause| tests & clause)
    }
}
