//! Weir's rule core: compiles SecLang rules and evaluates HTTP transactions against them.
//!
//! Every engine is used through [`Engine`] and [`Transaction`]. This crate must not know about
//! nginx, the learner or the management API.

pub mod byte_mask;
mod c_string;
mod caseless;
mod clock;
mod cpu;
mod deviation;
mod eval;
mod exclusion;
pub mod hash_order;
mod hit;
pub mod input;
mod interpreter;
pub mod learning;
pub mod matcher;
pub mod operator;
mod pairs;
mod path;
mod program;
mod pruning;
pub mod regex;
mod registry;
mod rules;
pub mod scoring;
mod settings;
pub mod sieve;
pub mod store;
mod transaction;
pub mod transform;
mod tuned;

pub use deviation::{Deviation, Deviations};
pub use eval::CoreError;
pub use exclusion::{BadExclusion, Exclusion, ExclusionMember, Exemptions, Overlay, TargetPattern};
pub use hit::Hit;
pub use interpreter::Interpreter;
pub use pairs::Pairs;
pub use path::{PathPattern, RequestPath};
pub use program::{EarlyStopping, Summary, Treatment};
pub use pruning::{Pruned, Stack};
pub use registry::Registry;
pub use rules::{Catalog, Rules, list_files};
pub use settings::{BodyLimit, LimitAction, Settings};
pub use transaction::{
    Block, Engine, Header, Influences, LogEntry, Refusal, Request, Response, Transaction, Verdict,
};
pub use tuned::{Advice, Core, Profiler, RuleCost, Tuning};

/// For property tests that give the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
