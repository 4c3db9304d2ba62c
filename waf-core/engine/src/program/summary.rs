//! What the compiler did with each rule, for `weir check`.

use strum::{Display, EnumIter, IntoEnumIterator};
use weir_seclang::{Phase, Position};

use super::fold::Fate;
use super::{Program, Stop};
use crate::matcher::{TestSet, Unit};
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
    #[strum(to_string = "folded for requests on which no rule has scored")]
    Calm,
    #[strum(to_string = "evaluated once a quicker screen has found a listed member")]
    Screened,
    #[strum(to_string = "evaluated for every request")]
    Evaluated,
}

impl Treatment {
    /// Whether some request may have to run the rule.
    pub fn is_kept(self) -> bool {
        !matches!(self, Self::Removed | Self::Unreachable | Self::Folded)
    }
}

/// How much of a phase's matching can be reordered, and left undone once a block is certain.
#[derive(Clone, Copy, Debug)]
pub struct EarlyStopping {
    /// The rules that steer others, and those that they depend on. They are matched first.
    pub fixed_rules: usize,
    /// The other rules.
    pub movable_rules: usize,
    /// The units of work that their matching falls into.
    pub movable_units: usize,
}

impl Program {
    pub fn early_stopping(&self) -> Vec<(Phase, Result<EarlyStopping, String>)> {
        let describe = |stop: &Stop| {
            let moves = |unit: &&Unit| !(unit.tests & stop.deferred[unit.bank]).is_empty();
            let movable_units = self.matcher.units().iter().filter(moves).count();
            EarlyStopping {
                fixed_rules: stop.fixed_rules,
                movable_rules: stop.movable_rules,
                movable_units,
            }
        };
        let phases = Phase::iter().zip(&self.stops);
        (phases.filter(|(phase, _)| (Phase::RequestHeaders..Phase::Logging).contains(phase)))
            .map(|(phase, stop)| (phase, stop.as_ref().map(describe).map_err(String::clone)))
            .collect()
    }

    pub fn rules_by_unit(&self, rules: &Rules) -> Vec<Vec<u32>> {
        let served = |unit: &Unit| {
            let is_in_unit = |(_, test): (usize, usize)| {
                test / TestSet::CAPACITY == unit.bank
                    && unit.tests.contains(test % TestSet::CAPACITY)
            };
            let tested = rules.rules.iter().zip(&self.tests);
            tested.filter(|(_, test)| test.is_some_and(is_in_unit)).map(|(it, _)| it.id).collect()
        };
        self.matcher.units().iter().map(served).collect()
    }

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
                (_, None) if self.calm[index].is_some() => Treatment::Calm,
                (_, None) if self.screens[index].is_some() => Treatment::Screened,
                (_, None) => Treatment::Evaluated,
            };
            Summary { id: rule.id, at: rule.at.clone(), phase: rule.phase, treatment }
        });
        summaries.collect()
    }
}
