//! SecLang, ModSecurity's rule language: text to syntax tree and back, with diagnostics.
//!
//! This crate must not know how rules run.

mod transformation;
mod variable;

pub use transformation::Transformation;
pub use variable::Variable;
