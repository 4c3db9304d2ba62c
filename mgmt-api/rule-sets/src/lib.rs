//! Imports rule sets, confines rules to their own files, and describes rules.
//!
//! This crate must not know HTTP routes or users.

mod catalogue;

pub use catalogue::{Catalogue, RuleInfo};
