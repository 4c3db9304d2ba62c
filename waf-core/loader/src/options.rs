//! What a caller can choose about an engine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use weir_engine::learning::Blocking;
use weir_engine::matcher::{Cache, Matchers};
use weir_engine::scoring::Scoring;
use weir_engine::{Exclusion, Pruned, Stack, Tuning};
use weir_seclang::{Diagnostic, Document};

use crate::Parsed;

/// Rule sets that differ only in what is not matched, such as their thresholds, share one.
static MATCHERS: Matchers = Matchers::new();

/// Where an engine may keep files, and which shortcuts it takes.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Options {
    /// For compiled matchers. Without it, every load compiles.
    pub cache_dir: Option<PathBuf>,
    /// For what the workers of one server share.
    pub state_dir: Option<PathBuf>,
    /// When the core stops matching. By default it completes, as tests and tools expect.
    pub blocking: Blocking,
    /// How much of the rules is left out. The stock library takes them as they are.
    pub pruning: Pruning,
    /// What the site has no use for. It counts only under [`Pruning::Stack`].
    pub stack: Stack,
    /// Where rules do not apply.
    pub exclusions: Vec<Exclusion>,
    /// Whether each process keeps the results of recent values.
    pub worker_cache: bool,
    /// The attack score, which only the core has. By default it is off.
    #[serde(default)]
    pub scoring: Scoring,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            cache_dir: None,
            state_dir: None,
            blocking: Blocking::Complete,
            pruning: Pruning::Exact,
            stack: Stack::default(),
            exclusions: Vec::new(),
            worker_cache: true,
            scoring: Scoring::default(),
        }
    }
}

impl Options {
    pub(crate) fn tuning(&self) -> Tuning {
        let (blocking, worker_cache) = (self.blocking, self.worker_cache);
        Tuning { folding: self.pruning != Pruning::Off, blocking, worker_cache, matcher: true }
    }

    /// Parses the file `rules`, and prunes what the site has no use for.
    pub fn read(&self, rules: &Path) -> Result<(Document, Vec<Pruned>), Diagnostic> {
        let mut document = weir_seclang::load(rules)?;
        let pruned = self.stack_in_force().prune(&mut document)?;
        Ok((document, pruned))
    }

    /// The same, unless this process holds the result already.
    pub fn parse(&self, rules: &Path) -> Result<Arc<Parsed>, Diagnostic> {
        Parsed::shared(rules, &self.stack_in_force())
    }

    fn stack_in_force(&self) -> Stack {
        if self.pruning == Pruning::Stack { self.stack.clone() } else { Stack::default() }
    }

    /// Gives `build` the cache and the file of the persistent collections.
    pub(crate) fn build<T>(
        &self,
        warnings: &mut Vec<String>,
        build: impl FnOnce(&Cache, Option<&Path>) -> T,
    ) -> T {
        let cache = Cache::new(self.cache_dir.as_deref()).sharing(&MATCHERS);
        let store_file = self.state_dir.as_ref().map(|folder| folder.join("collections"));
        let built = build(&cache, store_file.as_deref());
        if let (Some(folder), Some(error)) = (&self.cache_dir, cache.failure()) {
            let folder = folder.display();
            warnings
                .push(format!("cannot cache the matcher in {folder}, so starts are slow: {error}"));
        }
        built
    }
}

/// How much of a rule set is left out.
#[derive(
    Clone, Copy, Debug, Default, Display, EnumString, Eq, PartialEq, Deserialize, Serialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Pruning {
    /// Nothing.
    Off,
    /// What the policy's constants decide. Verdicts stay the same.
    #[default]
    Exact,
    /// Also what [`Options::stack`] names. Less is blocked.
    Stack,
}
