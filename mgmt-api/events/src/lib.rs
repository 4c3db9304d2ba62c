//! The record of an event, its masking, and its export.
//!
//! This crate must not know how events are stored or served.

pub mod csv;
mod event;
mod facet;
mod filter;

pub use event::{Action, Cause, Event, Header, Hit, Match, Span};
pub use facet::{Facet, Place};
pub use filter::{Condition, Filter};
pub use weir_exchange::report::EventId;
