//! The one place where nginx, the command line and the tests get an engine from a rule file.
//!
//! This crate must not know how its engines are used.

mod cache_dir;
mod kind;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use weir_engine::{Deviations, Engine};
use weir_modsecurity::Stock;

pub use cache_dir::default_cache_dir;
pub use kind::{EngineKind, UnknownEngine};
pub use weir_modsecurity::version as modsecurity_version;

/// Where an engine may keep files.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// For compiled matchers. Without it, every load compiles.
    pub cache_dir: Option<PathBuf>,
    /// For what the workers of one server share.
    pub state_dir: Option<PathBuf>,
}

/// An engine, and what its operator should know about the rules.
pub struct Loaded {
    /// Ready for traffic.
    pub engine: Arc<dyn Engine>,
    /// One line each.
    pub warnings: Vec<String>,
}

/// Why a rule file gave no engine.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// libmodsecurity refused it.
    #[error(transparent)]
    Modsecurity(#[from] weir_modsecurity::LoadError),
    /// The core was asked for.
    #[error("this build has no core engine; use the modsecurity engine")]
    NoCore,
}

/// Loads the file `rules`, with all that it includes, into an engine.
pub fn load(kind: EngineKind, rules: &Path, _options: &Options) -> Result<Loaded, Error> {
    match kind {
        EngineKind::Core => Err(Error::NoCore),
        EngineKind::Modsecurity => {
            Ok(Loaded { engine: Arc::new(Stock::load(rules)?), warnings: Vec::new() })
        }
    }
}

/// Loads `rules` into the core's plain interpreter, which behaves as libmodsecurity does in each
/// of the `undone` deviations. It is for comparisons, never for live traffic.
pub fn interpreter(_rules: &Path, _undone: Deviations) -> Result<Arc<dyn Engine>, Error> {
    Err(Error::NoCore)
}
