//! What the compiler did with each rule, for `weir check`.

use strum::{Display, EnumIter};
use weir_seclang::{Phase, Position};

use super::Program;
use super::fold::Fate;
use crate::rules::Rules;

/// One rule, and how the core runs it.
#[derive(Clone, Debug)]
pub struct Summary {
    /// The rule's id, or zero for a `SecAction` without one.
    pub id: u32,
    /// Where it is written.
    pub at: Position,
    /// When it runs.
    pub phase: Phase,
    /// How.
    pub treatment: Treatment,
}

/// How the core runs a rule, from the cheapest way to the dearest.
#[derive(Clone, Copy, Debug, Display, EnumIter, Eq, PartialEq)]
#[expect(missing_docs, reason = "each is described by its text")]
pub enum Treatment {
    #[strum(to_string = "removed by a directive")]
    Removed,
    #[strum(to_string = "skipped by every request")]
    Unreachable,
    #[strum(to_string = "folded to constants")]
    Folded,
    #[strum(to_string = "matched ahead, behind a gate and Hyperscan")]
    GatedAndScanned,
    #[strum(to_string = "matched ahead, behind Hyperscan")]
    Scanned,
    #[strum(to_string = "matched ahead, behind a gate")]
    Gated,
    #[strum(to_string = "matched ahead, on every value")]
    Unfiltered,
    #[strum(to_string = "evaluated for every request")]
    Evaluated,
}

impl Program {
    pub fn summary(&self, rules: &Rules) -> Vec<Summary> {
        let summaries = rules.rules.iter().enumerate().map(|(index, rule)| {
            let filters = self.tests[index].map(|(_, test)| self.matcher.filters_of(test));
            let treatment = match (&self.folding.fates[index], filters) {
                (Fate::Removed, _) => Treatment::Removed,
                (Fate::Unreachable, _) => Treatment::Unreachable,
                (Fate::Folded(_), _) => Treatment::Folded,
                (_, Some((true, true))) => Treatment::GatedAndScanned,
                (_, Some((false, true))) => Treatment::Scanned,
                (_, Some((true, false))) => Treatment::Gated,
                (_, Some((false, false))) => Treatment::Unfiltered,
                (_, None) => Treatment::Evaluated,
            };
            Summary { id: rule.id, at: rule.at.clone(), phase: rule.phase, treatment }
        });
        summaries.collect()
    }
}
