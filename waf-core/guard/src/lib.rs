//! Enforces a site's plan around its rules: bans, lists and rate limits.
//!
//! This crate must not know nginx, or how policies are stored.

mod countries;
mod guard;
mod limits;
mod lists;
mod offences;
mod plan;
mod table;

use std::io;
use std::path::PathBuf;

pub use countries::{Countries, Country};
pub use guard::{Guard, Refusal, Visit};
pub use offences::Offence;
pub use plan::{Plan, RateLimit, RateScope, Tolerance};

/// Why a plan cannot be enforced.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file is missing, or closed to this user.
    #[error("cannot read {}: {}", .0.display(), .1)]
    Read(PathBuf, io::Error),
    /// The plan's file is not what [`Plan`] serialises to.
    #[error("{} is no plan: {}", .0.display(), .1)]
    Plan(PathBuf, serde_json::Error),
    /// The database of countries is of another format.
    #[error("{} is no MaxMind database: {}", .0.display(), .1)]
    Database(PathBuf, maxminddb::MaxMindDbError),
    /// A list holds something else than a country's code.
    #[error("`{0}` is no country code, such as AT")]
    Country(String),
    /// A country list would have no effect.
    #[error("country lists need a database of countries")]
    NoDatabase,
    /// A rate limit would refuse everything, or nothing.
    #[error("a rate limit needs at least 1 request and 1 second")]
    EmptyLimit,
    /// The system gave no memory to count in.
    #[error("cannot map the memory for rate limits: {0}")]
    Memory(io::Error),
}
