//! The operators.

pub mod addresses;
pub mod checksum;
pub mod compare;
pub mod encoding;
pub mod geo;
pub mod injection;
pub mod phrases;
pub mod rbl;

use std::ops::Range;

use weir_seclang::OperatorKind;

use self::addresses::Addresses;
use self::compare::Comparison;
use self::encoding::ByteRanges;
use self::phrases::Phrases;
use crate::Deviations;
use crate::matcher::Automaton;
use crate::regex::{Allowance, Budget, Exhausted, Regex};

/// An operator whose result depends on nothing but the value.
pub enum Operator {
    /// `@rx`.
    Regex(Regex),
    /// `@rxGlobal`, which captures from every match.
    RegexGlobal(Regex),
    /// `@verifyCC` and its like: a match that also passes a check.
    Verified(Regex, OperatorKind, fn(&[u8]) -> bool),
    /// `@pm` and `@pmFromFile`.
    Phrases(Phrases),
    /// `@ipMatch` and `@ipMatchFromFile`.
    Addresses(Addresses),
    /// A comparison with the parameter.
    Compare(Comparison, Vec<u8>),
    /// `@validateByteRange`.
    OutsideRanges(ByteRanges),
    /// `@validateUrlEncoding`.
    InvalidUrlEncoding,
    /// `@validateUtf8Encoding`.
    InvalidUtf8,
    /// `@detectSQLi`.
    Sqli,
    /// `@detectXSS`.
    Xss,
    /// `@unconditionalMatch` and `@noMatch`.
    Constant(bool),
}

/// How operators run. Only a comparison with libmodsecurity departs from the default.
#[derive(Clone, Copy, Debug)]
pub struct Manner {
    /// For regular expressions.
    pub budget: Budget,
    /// The deviations to undo.
    pub undone: Deviations,
}

impl Default for Manner {
    fn default() -> Self {
        Self { budget: Budget::Linear, undone: Deviations::NONE }
    }
}

impl Operator {
    /// Compiles an operator that needs nothing but its parameter.
    pub fn new(kind: OperatorKind, parameter: &[u8]) -> Result<Self, String> {
        use OperatorKind::*;
        let verified =
            |check| Regex::new(parameter).map(|regex| Self::Verified(regex, kind, check));
        Ok(match kind {
            Rx | RxGlobal if parameter.is_empty() => Self::Constant(true),
            Rx => Self::Regex(Regex::new(parameter)?),
            RxGlobal => Self::RegexGlobal(Regex::new(parameter)?),
            VerifyCc => verified(checksum::is_credit_card)?,
            VerifyCpf => verified(checksum::is_cpf)?,
            VerifySsn => verified(checksum::is_ssn)?,
            VerifySvnr => verified(checksum::is_svnr)?,
            Pm => Self::Phrases(Phrases::new(phrases::split_inline(parameter))?),
            IpMatch => {
                let mut addresses = Addresses::default();
                add_addresses(&mut addresses, parameter)?;
                Self::Addresses(addresses)
            }
            ValidateByteRange => {
                Self::OutsideRanges(ByteRanges::parse(&String::from_utf8_lossy(parameter))?)
            }
            ValidateUrlEncoding => Self::InvalidUrlEncoding,
            ValidateUtf8Encoding => Self::InvalidUtf8,
            DetectSqli => Self::Sqli,
            DetectXss => Self::Xss,
            UnconditionalMatch => Self::Constant(true),
            NoMatch => Self::Constant(false),
            _ => match Comparison::of(kind) {
                Some(comparison) => Self::Compare(comparison, parameter.to_vec()),
                None => return Err(format!("@{kind} needs more than its parameter")),
            },
        })
    }

    /// The regular expression that must match for the operator to, if there is one.
    pub fn regex(&self) -> Option<&Regex> {
        match self {
            Self::Regex(regex) | Self::RegexGlobal(regex) | Self::Verified(regex, ..) => {
                Some(regex)
            }
            _ => None,
        }
    }

    /// Where in `value` the text lies that [`test`](Self::test) gave as group 0, if that shows
    /// what matched.
    pub(crate) fn span_of(&self, text: &[u8], value: &[u8]) -> Option<Range<usize>> {
        match self {
            Self::Phrases(phrases) => phrases.span_in(value),
            _ => {
                let start =
                    self.regex().and(text.as_ptr().addr().checked_sub(value.as_ptr().addr()))?;
                Some(start..start + text.len())
            }
        }
    }

    /// [`test`](Self::test), for which `guide` may show a regular expression where to look.
    pub(crate) fn test_guided(
        &self,
        value: &[u8],
        guide: Option<&Automaton>,
        manner: Manner,
        mut capture: impl FnMut(usize, &[u8]),
    ) -> Result<bool, Exhausted> {
        let (Self::Regex(regex), Some(guide), Budget::Linear | Budget::Rationed) =
            (self, guide, manner.budget)
        else {
            return self.test(value, manner, capture);
        };
        let found = regex.search_among(value, guide.starts(value), manner.budget, |groups| {
            groups.iter().for_each(|(number, range)| capture(number, &value[range]));
        });
        Ok(found?.is_some())
    }

    /// Whether it matches `value`. On a match, `capture` gets what a `capture` action stores:
    /// each group's number and text.
    pub fn test(
        &self,
        value: &[u8],
        manner: Manner,
        mut capture: impl FnMut(usize, &[u8]),
    ) -> Result<bool, Exhausted> {
        let mut whole = |found: Option<&[u8]>| found.map(|text| capture(0, text)).is_some();
        Ok(match self {
            Self::Regex(regex) => {
                let found = regex.search(value, 0, manner.budget, |groups| {
                    groups.iter().for_each(|(number, range)| capture(number, &value[range]));
                });
                found?.is_some()
            }
            Self::RegexGlobal(regex) => every_match(regex, value, manner.budget, capture)?,
            Self::Verified(regex, _, check) => {
                whole(verified(regex, *check, value, manner.budget)?)
            }
            Self::Phrases(phrases) => whole(phrases.find(value, manner.undone)),
            Self::Addresses(addresses) => addresses.contains(value),
            Self::Compare(comparison, parameter) => comparison.holds(value, parameter),
            Self::OutsideRanges(ranges) => ranges.is_violated_by(value),
            Self::InvalidUrlEncoding => encoding::has_invalid_url_encoding(value),
            Self::InvalidUtf8 => encoding::has_invalid_utf8(value),
            Self::Sqli => whole(injection::sqli(value).as_ref().map(|found| found.as_bytes())),
            Self::Xss => whole(injection::xss(value).then_some(value)),
            Self::Constant(result) => *result,
        })
    }
}

/// Adds the addresses and prefixes in `list`, which commas or white space separate.
pub(crate) fn add_addresses(addresses: &mut Addresses, list: &[u8]) -> Result<(), String> {
    (String::from_utf8_lossy(list).split([',', ' ', '\t', '\n']))
        .filter(|entry| !entry.is_empty())
        .try_for_each(|entry| addresses.insert(entry))
}

/// Captures the groups of one match after another, numbered straight through.
fn every_match(
    regex: &Regex,
    value: &[u8],
    budget: Budget,
    mut capture: impl FnMut(usize, &[u8]),
) -> Result<bool, Exhausted> {
    let (mut start, mut captured, mut allowance) = (0, 0, Allowance::new(value));
    while start <= value.len() {
        let found = regex.search(value, start, budget, |groups| {
            let first = captured;
            for (number, range) in groups.iter() {
                capture(first + number, &value[range]);
                captured += 1;
            }
            groups.whole()
        })?;
        let Some(whole) = found else { break };
        start = whole.end.max(start) + usize::from(whole.is_empty());
        allowance.check()?;
    }
    Ok(captured > 0)
}

/// The first match that passes `check`, trying overlapping matches too.
fn verified<'a>(
    regex: &Regex,
    check: fn(&[u8]) -> bool,
    value: &'a [u8],
    budget: Budget,
) -> Result<Option<&'a [u8]>, Exhausted> {
    let (mut start, mut allowance) = (0, Allowance::new(value));
    while start < value.len() {
        match regex.search(value, start, budget, |groups| groups.whole())? {
            Some(whole) if check(&value[whole.clone()]) => return Ok(Some(&value[whole])),
            Some(whole) => start = whole.start.max(start) + 1,
            None => break,
        }
        allowance.check()?;
    }
    Ok(None)
}
