//! Reads recorded traffic, plays it through an engine, and compares the core with libmodsecurity.
//! `docs/replay.md` describes the format.
//!
//! This crate must not know how engines are loaded or how they work.

mod access_log;
mod compare;
mod har;
mod lines;
mod outcome;
mod record;
mod traffic;

pub use compare::{Comparer, Comparison, Tally};
pub use outcome::{Outcome, play};
pub use record::{Message, Record, RecordedResponse};
pub use traffic::{Place, ReadError, Traffic};
