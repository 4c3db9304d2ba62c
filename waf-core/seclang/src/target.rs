//! What a rule looks at, and text with macros in it.

use std::fmt;

use crate::Variable;

/// One member of a rule's target list, such as `!ARGS:password`.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// What to do with the selected values.
    pub mode: TargetMode,
    /// Which values.
    pub selection: Selection,
}

/// The mark before a target.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum TargetMode {
    /// No mark: inspect each value.
    Inspect,
    /// `&`: inspect the number of values.
    Count,
    /// `!`: leave these values out of the rule's other targets.
    Exclude,
}

/// A variable, or some members of a collection.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    /// The variable.
    pub variable: Variable,
    /// The members; all of them if absent.
    pub key: Option<Key>,
}

/// What follows the colon of a selection.
#[derive(Clone, Debug, PartialEq)]
pub enum Key {
    /// A member's name. Only `TX` and the persistent collections take macros in it.
    Name(Template),
    /// `/pattern/`: a regular expression for names.
    Pattern(Vec<u8>),
    /// An XPath expression, for `XML`.
    XPath(Vec<u8>),
}

/// Text in which `%{...}` macros stand for variables.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Template(pub Vec<Piece>);

/// A run of a template. No text is empty, and no two texts are adjacent.
#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    /// Itself.
    Text(Vec<u8>),
    /// The first value of the selection, or nothing.
    Macro(Selection),
}

impl Template {
    /// A template without macros.
    pub fn text(text: &[u8]) -> Self {
        Self(if text.is_empty() { Vec::new() } else { vec![Piece::Text(text.to_vec())] })
    }

    /// The text, if there is no macro in it.
    pub fn as_text(&self) -> Option<&[u8]> {
        match self.0.as_slice() {
            [] => Some(b""),
            [Piece::Text(text)] => Some(text),
            _ => None,
        }
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.variable)?;
        self.key.as_ref().map_or(Ok(()), |key| write!(f, ":{key}"))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "{name}"),
            Self::Pattern(pattern) => write!(f, "/{}/", String::from_utf8_lossy(pattern)),
            Self::XPath(expression) => write!(f, "{}", String::from_utf8_lossy(expression)),
        }
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => write!(f, "{}", String::from_utf8_lossy(text)),
            Piece::Macro(selection) => write!(f, "%{{{selection}}}"),
        })
    }
}
