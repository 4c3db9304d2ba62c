//! Weir's rule core: compiles SecLang rules and evaluates HTTP transactions against them.
//!
//! Every engine is used through [`Engine`] and [`Transaction`]. This crate must not know about
//! nginx, the learner or the management API.

pub mod byte_mask;
mod c_string;
mod deviation;
pub mod hash_order;
pub mod input;
pub mod operator;
mod pairs;
mod settings;
pub mod store;
mod transaction;
pub mod transform;

pub use deviation::{Deviation, Deviations};
pub use pairs::Pairs;
pub use settings::{BodyLimit, LimitAction, Settings};
pub use transaction::{
    Block, Engine, Header, LogEntry, Refusal, Request, Response, Transaction, Verdict,
};
