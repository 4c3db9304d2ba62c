//! Takes back a block by the CRS when the model is sure that the values behind it are clean.
//!
//! The model knows three kinds of attack, so it can only speak against the rules for those. It is
//! asked at each of their matches, about the value as it was sent. Neither the bounds of the log nor
//! a transformation can thus keep a value from it.

use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::{Scorer, Scores};
use crate::eval::Writes;
use crate::operator::compare::small_number;
use crate::rules::SlotNames;
use crate::rules::model::Rule;

/// The CRS's files for command injection, XSS and SQL injection, by the thousands of their ids.
const KNOWN_ATTACKS: [u32; 3] = [932, 941, 942];
/// The one that adds up the inbound score.
const ADDING_UP: u32 = 949;
/// Its rules that block for that score.
const JUDGES: [u32; 2] = [949_110, 949_111];
/// The names of the CRS's settings that look like those of its scores.
const SETTINGS: [&str; 5] = ["threshold", "critical_", "error_", "warning_", "notice_"];

#[derive(Clone)]
pub struct Lift {
    scorer: Arc<Scorer>,
    /// The slots of `TX` that hold an anomaly score.
    anomaly_scores: FixedBitSet,
    /// Whether a rule for a known attack has matched a clean value.
    has_clean_match: bool,
    /// Whether one has matched any other, or another rule has added to the anomaly score.
    is_vetoed: bool,
    /// The status of the first block that was lifted.
    pub lifted: Option<u16>,
}

impl Lift {
    /// None unless the site lifts.
    pub fn new(scorer: &Arc<Scorer>, slots: &SlotNames) -> Option<Self> {
        scorer.settings.lift_threshold.map(|_| Self {
            scorer: scorer.clone(),
            anomaly_scores: (0..slots.len())
                .filter(|&it| is_anomaly_score(slots.name(it)))
                .collect(),
            has_clean_match: false,
            is_vetoed: false,
            lifted: None,
        })
    }

    pub fn reset(&mut self) {
        (self.has_clean_match, self.is_vetoed, self.lifted) = (false, false, None);
    }

    /// Notes that a link of `rule` has matched `value`. Those that only steer do not count.
    pub fn matched(&mut self, rule: &Rule, value: &[u8]) {
        let scores = || rule.links.iter().any(|link| !link.setvars.is_empty());
        if !self.is_vetoed && KNOWN_ATTACKS.contains(&(rule.id / 1000)) && scores() {
            let Scorer { settings, model, .. } = &*self.scorer;
            self.is_vetoed = Some(model.score(value).overall) < settings.lift_threshold;
            self.has_clean_match |= !self.is_vetoed;
        }
    }

    /// Notes that `rule` has set a member of `TX` to `operand`, or changed it by that.
    pub fn wrote(&mut self, rule: u32, name: &[u8], operand: &[u8]) {
        let is_excused = KNOWN_ATTACKS.contains(&(rule / 1000)) || rule / 1000 == ADDING_UP;
        self.is_vetoed |= !is_excused && small_number(operand) != 0 && is_anomaly_score(name);
    }

    /// Notes the writes of rules that were folded or calm. No value of the request is behind them.
    pub fn replayed(&mut self, writes: &Writes) {
        let mut scores = writes.iter().filter(|&(slot, _)| self.anomaly_scores.contains(slot));
        self.is_vetoed |= scores.any(|(_, value)| value.is_some_and(|it| small_number(it) != 0));
    }

    /// Whether `rule` is not to deny, with this status, a request that has these scores.
    pub fn lifts(&mut self, rule: u32, status: u16, request: Option<Scores>) -> bool {
        let lifts = JUDGES.contains(&rule)
            && self.has_clean_match
            && !self.is_vetoed
            && request.is_some_and(|scores| scores.overall > self.scorer.settings.threshold);
        self.lifted = self.lifted.or(lifts.then_some(status));
        lifts
    }
}

fn is_anomaly_score(name: &[u8]) -> bool {
    let has =
        |part: &str| name.windows(part.len()).any(|it| it.eq_ignore_ascii_case(part.as_bytes()));
    has("anomaly_score") && !SETTINGS.into_iter().any(has)
}
