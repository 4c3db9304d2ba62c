//! A rule set, checked and resolved. Both the interpreter and the core run it.

mod catalog;
mod compile;
mod config;
mod exclusion;
mod link;
mod lint;
pub(crate) mod model;
mod names;
mod operator;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use strum::EnumCount;
use weir_seclang::{Diagnostic, Document, EngineMode, Phase};

pub use self::catalog::Catalog;
pub(crate) use self::catalog::Listing;
use self::model::{Jump, Removal, Rule};
pub(crate) use self::names::SlotNames;
pub use self::operator::list_files;
use crate::input::Wanted;
use crate::operator::geo::GeoDatabase;
use crate::transform::Transformer;
use crate::{Deviations, Settings};

/// The rules and settings of one SecLang configuration.
pub struct Rules {
    /// By phase, and within a phase in the order written.
    pub(crate) rules: Vec<Rule>,
    pub(crate) phases: [PhaseRules; Phase::COUNT],
    /// The indices of those that `SecRuleRemoveBy...` names.
    pub(crate) removed: FixedBitSet,
    pub(crate) removals: Vec<Removal>,
    pub(crate) slots: SlotNames,
    pub(crate) wanted: Wanted,
    pub(crate) config: Config,
    warnings: Vec<Diagnostic>,
    beyond_core: Vec<Diagnostic>,
}

/// Where a phase's rules are in [`Rules::rules`].
#[derive(Debug, Default)]
pub(crate) struct PhaseRules {
    pub range: Range<usize>,
    /// Each `SecMarker`'s number, and the index of the rule after it. Every phase has them all.
    markers: Vec<(usize, usize)>,
}

/// What the directives other than rules say.
pub(crate) struct Config {
    pub mode: EngineMode,
    pub request_body_access: bool,
    pub response_body_access: bool,
    pub settings: Arc<Settings>,
    pub transformer: Transformer,
    pub geo: Option<GeoDatabase>,
    pub app: Vec<u8>,
    pub blocklist_key: Option<Vec<u8>>,
    pub collection_timeout: Option<u32>,
    pub library_match_limit: Option<u32>,
}

impl Rules {
    /// Reads and compiles `file`, with all that it includes.
    pub fn load(file: &Path) -> Result<Self, Diagnostic> {
        Self::compile(&weir_seclang::load(file)?, Deviations::NONE)
    }

    /// Compiles parsed rules. Only a comparison with libmodsecurity has deviations `undone`.
    pub fn compile(document: &Document, undone: Deviations) -> Result<Self, Diagnostic> {
        compile::compile(document, undone)
    }

    /// The number of rules, a chain counting as one.
    pub fn len(&self) -> usize {
        self.rules.len()
    }

    /// Whether there is no rule.
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// What loads, but may not do what its author meant.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// The places that need what only libmodsecurity has. With any, the core refuses the rules.
    pub fn beyond_core(&self) -> &[Diagnostic] {
        &self.beyond_core
    }
}

impl PhaseRules {
    /// The first rule from `from` on that `jump` does not skip, or the end of the phase. What is
    /// left of the jump stays in it, for libmodsecurity carries that into the next phase.
    pub fn landing(&self, mut from: usize, jump: &mut Jump) -> usize {
        if let Some(wanted) = jump.marker {
            match self.markers.iter().find(|&&(marker, next)| marker == wanted && next >= from) {
                Some(&(_, next)) => (from, jump.marker) = (next, None),
                None => return self.range.end,
            }
        }
        let skipped = jump.rules.min(self.range.end - from);
        jump.rules -= skipped;
        from + skipped
    }
}
