//! Places in rule files, and messages about them.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// A place in a file. Lines and columns count from 1, columns in characters.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Position {
    /// The file, spelled as it was reached.
    pub file: Arc<Path>,
    /// The physical line.
    pub line: usize,
    /// The character in that line.
    pub column: usize,
}

impl Position {
    /// The first character of `file`.
    pub fn start_of(file: &Path) -> Self {
        Self { file: file.into(), line: 1, column: 1 }
    }

    /// A message about this place.
    pub fn report(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic { at: self.clone(), message: message.into() }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file.display(), self.line, self.column)
    }
}

/// A part of the syntax tree, and where it starts.
#[derive(Clone, Debug)]
pub struct Located<T> {
    /// The part.
    pub value: T,
    /// Its first character.
    pub at: Position,
}

/// Two parts are equal if they say the same, wherever they stand.
impl<T: PartialEq> PartialEq for Located<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

/// An error or a warning, shown as `FILE:LINE:COLUMN: message`.
#[derive(Clone, Debug, Eq, Hash, PartialEq, thiserror::Error)]
#[error("{at}: {message}")]
pub struct Diagnostic {
    /// The place that it is about.
    pub at: Position,
    /// The cause, and what to do about it where that is known.
    pub message: String,
}
