//! SecLang, ModSecurity's rule language: text to syntax tree and back, with diagnostics.
//!
//! This crate must not know how rules run.

mod body_processor;
mod transformation;
mod variable;

pub use body_processor::BodyProcessor;
pub use transformation::Transformation;
pub use variable::Variable;
