//! The operators that compare a value with their parameter, as text or as numbers.

use memchr::memmem;
use weir_seclang::OperatorKind;

use crate::c_string::leading_integer;

/// A comparison, named as its operator is.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[expect(missing_docs, reason = "each variant is SecLang's own name")]
pub enum Comparison {
    BeginsWith,
    Contains,
    ContainsWord,
    EndsWith,
    Streq,
    Within,
    Eq,
    Ge,
    Gt,
    Le,
    Lt,
}

impl Comparison {
    /// The comparison that an operator makes, if it is one.
    pub fn of(kind: OperatorKind) -> Option<Self> {
        Some(match kind {
            OperatorKind::BeginsWith => Self::BeginsWith,
            OperatorKind::Contains | OperatorKind::Strmatch => Self::Contains,
            OperatorKind::ContainsWord => Self::ContainsWord,
            OperatorKind::EndsWith => Self::EndsWith,
            OperatorKind::Streq => Self::Streq,
            OperatorKind::Within => Self::Within,
            OperatorKind::Eq => Self::Eq,
            OperatorKind::Ge => Self::Ge,
            OperatorKind::Gt => Self::Gt,
            OperatorKind::Le => Self::Le,
            OperatorKind::Lt => Self::Lt,
            _ => return None,
        })
    }

    /// Whether it can hold only for a value that has the parameter in it.
    pub fn needs_parameter_in_value(self) -> bool {
        use Comparison::*;
        matches!(self, BeginsWith | Contains | ContainsWord | EndsWith | Streq)
    }

    /// Whether it holds between `value` and `parameter`.
    pub fn holds(self, value: &[u8], parameter: &[u8]) -> bool {
        match self {
            Self::BeginsWith => value.starts_with(parameter),
            Self::Contains => contains(value, parameter),
            Self::ContainsWord => contains_word(value, parameter),
            Self::EndsWith => value.ends_with(parameter),
            Self::Streq => value == parameter,
            Self::Within => contains(parameter, value),
            Self::Eq => small_number(value) == small_number(parameter),
            Self::Ge => number(value) >= number(parameter),
            Self::Gt => number(value) > number(parameter),
            Self::Le => number(value) <= number(parameter),
            Self::Lt => number(value) < number(parameter),
        }
    }
}

fn contains(text: &[u8], part: &[u8]) -> bool {
    // Preparing a searcher costs more than a short text does.
    if part.is_empty() || text.len() > 256 {
        return memmem::find(text, part).is_some();
    }
    // The first byte is often a separator, of which the text has many.
    let middle = part.len() / 2;
    let rest = text.get(middle..).unwrap_or_default();
    memchr::memchr_iter(part[middle], rest)
        .any(|at| text[at] == part[0] && text[at..].starts_with(part))
}

/// Only letters join a word to its neighbours.
fn contains_word(value: &[u8], word: &[u8]) -> bool {
    let is_letter = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphabetic);
    let finder = memmem::Finder::new(word);
    let mut from = 0;
    while let Some(at) = finder.find(&value[from..]).map(|offset| from + offset) {
        if word.is_empty()
            || !is_letter(value[..at].last()) && !is_letter(value.get(at + word.len()))
        {
            return true;
        }
        from = at + 1;
    }
    false
}

/// The number at the start of `text`, as `atoll` reads it: zero if there is none, and the nearest
/// one if it is too large.
pub fn number(text: &[u8]) -> i64 {
    leading_integer(text).map_or(0, |(number, _)| number)
}

/// The same as `@eq` and `setvar` read it: zero also if it does not fit in 32 bits.
pub fn small_number(text: &[u8]) -> i32 {
    number(text).try_into().unwrap_or(0)
}
