//! Why a configuration cannot be read or served.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A field of the configuration, and why it cannot be served.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema, thiserror::Error)]
pub struct Invalid {
    /// Its path, such as `sites.shop.listeners[0].address`; empty for the whole document.
    pub field: String,
    /// In words for the operator.
    pub problem: String,
    /// The line, from 1: of a document that does not parse, or else of the field's SecLang.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The column in that line, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
}

impl Invalid {
    /// For a field as a whole.
    pub fn new(field: impl Into<String>, problem: impl ToString) -> Self {
        Self { field: field.into(), problem: problem.to_string(), line: None, column: None }
    }

    /// Adds the line and the column.
    pub fn at(self, (line, column): (usize, usize)) -> Self {
        Self { line: Some(line), column: Some(column), ..self }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            (!self.field.is_empty()).then(|| self.field.clone()),
            self.line.map(|line| format!("line {line}")),
            self.column.map(|column| format!("column {column}")),
        ];
        let place = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let colon = if place.is_empty() { "" } else { ": " };
        write!(out, "{place}{colon}{}", self.problem)
    }
}
