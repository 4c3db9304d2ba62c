//! The record of an event, its masking, and its export.
//!
//! This crate must not know how events are stored or served.

pub mod csv;
mod describe;
mod event;
pub mod export;
mod facet;
mod filter;
mod rule_book;
mod score;

pub use describe::{Context, describe};
pub use event::{Action, Cause, Event, Header, Hit, Match, Span};
pub use facet::{Facet, Place};
pub use filter::{Condition, Filter};
pub use rule_book::{RuleBook, Rules};
pub use score::AttackScore;
pub use weir_exchange::report::EventId;
