//! The one place where nginx, the command line and the tests get an engine from a rule file.
//!
//! This crate must not know how its engines are used.

mod cache_dir;
mod choice;
mod compiled;
mod digest;
mod kind;
mod options;
mod parsed;
mod scorer;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_engine::{BadExclusion, Core, CoreError, Deviations, Engine, Interpreter, Rules};
use weir_modsecurity::{AssistedError, Stock};
use weir_seclang::Diagnostic;

pub use cache_dir::default_cache_dir;
pub use choice::{Checked, check};
use compiled::Compiled;
pub use kind::{EngineKind, UnknownEngine};
pub use options::{Options, Pruning};
pub use parsed::Parsed;
pub use weir_engine::learning::Blocking;
pub use weir_engine::{Exclusion, Stack};
pub use weir_modsecurity::version as modsecurity_version;

/// All that makes an engine. Processes that are given the same come to the same verdicts.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Source {
    /// The engine that is asked for.
    pub kind: EngineKind,
    /// The rule file.
    pub file: PathBuf,
    /// How it is loaded.
    pub options: Options,
}

impl Source {
    /// See [`load`].
    pub fn load(&self) -> Result<Loaded, Error> {
        load(self.kind, &self.file, &self.options)
    }
}

/// An engine, and what its operator should know about the rules.
pub struct Loaded {
    /// Ready for traffic.
    pub engine: Arc<dyn Engine>,
    /// The engine that was chosen.
    pub kind: EngineKind,
    /// The [`Parsed::digest`] of its rules and exclusions; 0 for the stock library, which reads the files itself.
    pub digest: u64,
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
    /// The assisted engine cannot run it.
    #[error(transparent)]
    Assisted(#[from] AssistedError),
    /// The exclusion at this index is wrong.
    #[error("exclusions[{0}].{member}: {1}", member = .1.member)]
    Exclusion(usize, BadExclusion),
    /// This model cannot be used.
    #[error("{}: {}", .0.display(), .1)]
    Model(PathBuf, Box<dyn std::error::Error + Send + Sync>),
    /// The attack score is to decide, and this engine has none.
    #[error(
        "the attack score can block or lift only in the core, and these rules get the {0} engine"
    )]
    Unscored(EngineKind),
}

/// Loads the file `rules`, with all that it includes, into an engine. Rules that the core cannot
/// run go to the assisted engine, with a warning for each place that forces this.
///
/// Engines that live at the same time and differ only in their exclusions share what was compiled.
pub fn load(kind: EngineKind, rules: &Path, options: &Options) -> Result<Loaded, Error> {
    let loaded = choose(kind, rules, options)?;
    if loaded.kind != EngineKind::Core && options.scoring.decides() {
        return Err(Error::Unscored(loaded.kind));
    }
    Ok(loaded)
}

fn choose(kind: EngineKind, rules: &Path, options: &Options) -> Result<Loaded, Error> {
    let parsed = match kind {
        EngineKind::Modsecurity => match Parsed::shared(rules, &Stack::default()) {
            // Only exclusions need our parser to take what the library takes.
            Err(_) if options.exclusions.is_empty() => {
                let engine = Arc::new(Stock::load(rules)?);
                return Ok(Loaded { engine, kind, digest: 0, warnings: Vec::new() });
            }
            parsed => parsed?,
        },
        EngineKind::Core | EngineKind::Assisted => options.parse(rules)?,
    };
    Compiled::shared(&parsed, kind, rules, options)?.for_site(rules, options)
}

/// Compiles `rules` for the core, and adds to `warnings` if its matcher could not be cached.
pub fn core(
    rules: Arc<Rules>,
    options: &Options,
    warnings: &mut Vec<String>,
) -> Result<Core, CoreError> {
    options.build(warnings, |cache, store_file| {
        Core::tuned(rules, cache, store_file, options.tuning())
    })
}

/// Loads `rules` into the core's plain interpreter, which behaves as libmodsecurity does in each
/// of the `undone` deviations. It is for comparisons, never for live traffic.
pub fn interpreter(rules: &Path, undone: Deviations) -> Result<Arc<dyn Engine>, Error> {
    let rules = Rules::compile(&weir_seclang::load(rules)?, undone)?;
    Ok(Arc::new(Interpreter::new(Arc::new(rules))?))
}
