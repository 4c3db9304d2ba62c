//! The library's complaints about a rule file, in the form that compilers use.

use std::path::Path;

/// Why libmodsecurity refused a rule file: `FILE:LINE:COLUMN: cause`, with as much of the place
/// as the library gives.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct LoadError {
    place: String,
    cause: String,
}

impl LoadError {
    pub(crate) fn in_file(file: &Path, cause: impl ToString) -> Self {
        Self { place: file.display().to_string(), cause: cause.to_string() }
    }

    /// Reads what the library said while it loaded `file`.
    pub(crate) fn from_library(file: &Path, text: &str) -> Self {
        let text = text.trim();
        Self::syntax_error(file, text).or_else(|| Self::missing_id(file, text)).unwrap_or_else(
            || {
                Self::in_file(
                    file,
                    if text.is_empty() { "libmodsecurity refused it" } else { text },
                )
            },
        )
    }

    /// The cause without its place.
    pub(crate) fn cause(&self) -> &str {
        &self.cause
    }

    fn syntax_error(loaded: &Path, text: &str) -> Option<Self> {
        let (file, rest) = text.strip_prefix("Rules error. File: ")?.split_once(". Line: ")?;
        let (line, rest) = rest.split_once(". Column: ")?;
        let (column, cause) = rest.split_once('.')?;
        let cause = if cause.is_empty() { "syntax error" } else { cause.trim() };
        // After some directives the library has lost its place.
        if file.is_empty() {
            return Some(Self::in_file(loaded, cause));
        }
        Some(Self { place: format!("{file}:{line}:{column}"), cause: cause.to_owned() })
    }

    fn missing_id(loaded: &Path, text: &str) -> Option<Self> {
        let (cause, place) = text.split_once(". File: ")?;
        let (file, line) = place.split_once(" at line: ")?;
        // 3.0.9 prints the address of the file's name.
        if file.starts_with("0x") {
            let cause = format!("{cause} (line {line} of this file or of one that it includes)");
            return Some(Self::in_file(loaded, cause));
        }
        Some(Self { place: format!("{file}:{line}"), cause: cause.to_owned() })
    }
}
