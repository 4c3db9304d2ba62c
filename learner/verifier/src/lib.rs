//! Continuous verification: replays the workers' sampled requests through libmodsecurity, and
//! compares the outcome with what the worker decided. `docs/verification.md` describes it.
//!
//! This crate must not know about nginx, the caches, or where its samples come from.

mod alarm;
mod budget;
pub mod child;
mod counts;
mod inert;
mod reference;
mod reproducer;
mod sandbox;
pub mod status;

pub use alarm::Alarm;
pub use budget::Budget;
pub use counts::Counts;
pub use reference::{Difference, Finding, Reference, Skip, Unverifiable};
pub use sandbox::Sandbox;
