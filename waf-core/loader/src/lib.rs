//! The one place where nginx, the command line and the tests get an engine from a rule file.
//!
//! This crate must not know how its engines are used.

mod cache_dir;
mod kind;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use weir_engine::matcher::Cache;
use weir_engine::{Core, CoreError, Deviations, Engine, Interpreter, Rules};
use weir_modsecurity::Stock;
use weir_seclang::Diagnostic;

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
    /// Our parser or compiler refused it.
    #[error(transparent)]
    Rules(#[from] Diagnostic),
    /// The core cannot run it.
    #[error(transparent)]
    Core(#[from] CoreError),
}

/// Loads the file `rules`, with all that it includes, into an engine.
pub fn load(kind: EngineKind, rules: &Path, options: &Options) -> Result<Loaded, Error> {
    match kind {
        EngineKind::Core => {
            let rules = Arc::new(Rules::load(rules)?);
            let mut warnings: Vec<_> = rules.warnings().iter().map(ToString::to_string).collect();
            Ok(Loaded { engine: Arc::new(core(rules, options, &mut warnings)?), warnings })
        }
        EngineKind::Modsecurity => {
            Ok(Loaded { engine: Arc::new(Stock::load(rules)?), warnings: Vec::new() })
        }
    }
}

/// Compiles `rules` for the core, and adds to `warnings` if its matcher could not be cached.
pub fn core(
    rules: Arc<Rules>,
    options: &Options,
    warnings: &mut Vec<String>,
) -> Result<Core, CoreError> {
    let cache = Cache::new(options.cache_dir.as_deref());
    let store_file = options.state_dir.as_ref().map(|folder| folder.join("collections"));
    let core = Core::new(rules, &cache, store_file.as_deref())?;
    if let (Some(folder), Some(error)) = (&options.cache_dir, cache.failure()) {
        let folder = folder.display();
        warnings.push(format!("cannot cache the matcher in {folder}, so starts are slow: {error}"));
    }
    Ok(core)
}

/// Loads `rules` into the core's plain interpreter, which behaves as libmodsecurity does in each
/// of the `undone` deviations. It is for comparisons, never for live traffic.
pub fn interpreter(rules: &Path, undone: Deviations) -> Result<Arc<dyn Engine>, Error> {
    let rules = Rules::compile(&weir_seclang::load(rules)?, undone)?;
    Ok(Arc::new(Interpreter::new(Arc::new(rules))?))
}
