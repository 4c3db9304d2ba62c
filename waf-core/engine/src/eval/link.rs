//! Runs one link of a chain: selects values, transforms them, and applies the operator.

use std::mem;
use std::ops::Range;

use weir_seclang::{EngineMode, OperatorKind};

use super::{Evaluator, Tx};
use crate::matcher::Automaton;
use crate::operator::compare::Comparison;
use crate::operator::{Manner, Operator};
use crate::program::Hits;
use crate::regex::{Budget, Exhausted, Ration};
use crate::rules::SlotNames;
use crate::rules::model::{Check, Condition, Key, KeyFilter, Rule, Target};
use crate::transform::library_reports_change;
use crate::{Deviation, Hit, LogEntry, Pairs, Refusal};

/// How often a `multiMatch` rule is logged in one transaction, however often it matches.
const MOST_ENTRIES_PER_RULE: usize = 8;
/// PCRE2's own limit, which libmodsecurity leaves in place without `SecPcreMatchLimit`.
const LIBRARY_MATCH_LIMIT: u32 = 10_000_000;

/// Working memory, kept from one rule and transaction to the next.
#[derive(Default)]
pub struct Buffers {
    /// One target's values under their full names. They are copies, for matching changes the
    /// variables that some of them come from.
    selected: Pairs,
    /// The key of a count.
    counted: Vec<u8>,
    pub transformed: [Vec<u8>; 2],
    /// For expanding macros.
    pub text: Vec<u8>,
    pub name: Vec<u8>,
    /// Where the operator that ran last found its match, if it knows.
    span: Option<Range<usize>>,
    /// The same for each of the newest `MATCHED_VARS`: those that this rule has yet to log.
    pub(super) spans: Vec<Option<Range<usize>>>,
}

impl Buffers {
    const KEPT_BYTES: usize = 64 * 1024;

    pub fn reset(&mut self) {
        self.selected.reset();
        self.spans.clear();
        self.spans.shrink_to(Hit::MOST);
        for buffer in self.transformed.iter_mut().chain([&mut self.text, &mut self.name]) {
            buffer.clear();
            buffer.shrink_to(Self::KEPT_BYTES);
        }
    }
}

/// The link that is being run.
#[derive(Clone, Copy)]
struct Place<'a> {
    rule: &'a Rule,
    depth: usize,
    condition: &'a Condition,
    guide: Option<&'a Automaton>,
}

impl Evaluator<'_> {
    /// Runs link `depth` of the rule at `index`, and says whether any value matched.
    pub fn link(&mut self, index: usize, depth: usize, hits: Option<&Hits>) -> bool {
        let rule = &self.rules.rules[index];
        let Some(condition) = &rule.links[depth].condition else {
            self.setvars(rule, depth);
            return true;
        };
        let hits = hits.and_then(|hits| hits.of_link(index, depth));
        let place = Place { rule, depth, condition, guide: hits.as_ref().and_then(|it| it.guide) };
        let mut selected = mem::take(&mut self.buffers.selected);
        let mut counted = mem::take(&mut self.buffers.counted);
        let mut matched = false;
        let is_narrowed = self.state.is_narrowed(index, self.rules);
        for target in &condition.targets {
            selected.clear();
            let keep = |key: &[u8], value: &[u8]| {
                if !(self.omits(target, key)
                    || is_narrowed && self.hides(index, depth, target, key))
                {
                    push_named(&mut selected, target, key, value);
                }
            };
            match &hits {
                Some(hits) => hits.select(&target.selection, self.inputs, keep),
                None => self.select(place, target, &mut counted, keep),
            }
            for (name, value) in selected.iter() {
                if self.transform_and_test(place, name, value) {
                    matched = true;
                    self.state.lift.iter_mut().for_each(|lift| lift.matched(rule, value));
                }
            }
        }
        (self.buffers.selected, self.buffers.counted) = (selected, counted);
        if !matched {
            self.state.matched.clear();
        }
        matched && self.state.block.is_none()
    }

    fn select(
        &self,
        place: Place<'_>,
        target: &Target,
        counted: &mut Vec<u8>,
        mut each: impl FnMut(&[u8], &[u8]),
    ) {
        let view = self.view().of_rule(place.rule, place.depth);
        if target.counts {
            let mut count = 0usize;
            view.select(&target.selection, &mut |_, _| count += 1);
            let mut digits = itoa::Buffer::new();
            let count = digits.format(count).as_bytes();
            match &target.selection.key {
                Key::Pattern(key) => {
                    counted.clear();
                    counted.extend([b"regex(", key.pattern(), b")"].into_iter().flatten());
                    each(counted, count);
                }
                key => each(key.name().unwrap_or_default(), count),
            }
        } else {
            view.select(&target.selection, &mut each);
        }
    }

    /// Whether a `ctl` action or a site's exclusion has taken this member from the target.
    #[inline(never)]
    fn hides(&self, index: usize, depth: usize, target: &Target, member: &[u8]) -> bool {
        let (variable, key) = (target.selection.variable, &target.selection.key);
        let takes = |filter: &Option<KeyFilter>| match filter {
            None => matches!(key, Key::All),
            Some(KeyFilter::Exactly(name)) if key.name() == Some(name) => true,
            Some(filter) => filter.takes(member),
        };
        (self.state.removals.iter().map(|&removal| &self.rules.removals[removal]))
            .filter(|removal| depth == 0 && removal.rules.contains(index))
            .filter_map(|removal| removal.target.as_ref())
            .any(|(removed, filter)| *removed == variable && takes(filter))
            || self.state.exemptions.hides(index, variable, member)
    }

    fn omits(&self, target: &Target, key: &[u8]) -> bool {
        target.omitted.iter().any(|filter| filter.takes(key))
            || self.undoes(Deviation::ExclusionStaysInCollection)
                && is_omitted_by_library(target, key)
    }

    pub(super) fn undoes(&self, deviation: Deviation) -> bool {
        self.rules.config.settings.undone.contains(deviation)
    }

    /// Tests the transformed value; with `multiMatch`, the original and each step that changes it.
    fn transform_and_test(&mut self, place: Place<'_>, name: &[u8], original: &[u8]) -> bool {
        let Condition { transformations, multi_match, .. } = place.condition;
        if transformations.is_empty() {
            return self.test(place, name, original);
        }
        let [mut latest, mut next] = mem::take(&mut self.buffers.transformed);
        let mut is_original = true;
        let mut matched = *multi_match && self.test(place, name, original);
        for &transformation in transformations {
            let input = if is_original { original } else { &latest };
            let changed = self.rules.config.transformer.apply(transformation, input, &mut next);
            let output = if changed { &next } else { input };
            let counts_as_changed = match self.undoes(Deviation::MultiMatchChanges) {
                true => library_reports_change(transformation, input, output),
                false => changed,
            };
            matched |= *multi_match && counts_as_changed && self.test(place, name, output);
            if changed {
                mem::swap(&mut latest, &mut next);
                is_original = false;
            }
        }
        matched |=
            !multi_match && self.test(place, name, if is_original { original } else { &latest });
        self.buffers.transformed = [latest, next];
        matched
    }

    /// Applies the operator, and on a match does what is done for each one.
    fn test(&mut self, place: Place<'_>, name: &[u8], value: &[u8]) -> bool {
        let Place { rule, depth, condition, .. } = place;
        if self.state.block.is_some() {
            return false;
        }
        self.buffers.span = None;
        let matched = match self.check(place, value) {
            Ok(found) => found != condition.negated,
            Err(Exhausted) => self.exhausted(rule, name) && condition.negated,
        };
        if matched {
            self.state.matched.push(name, value);
            self.buffers.spans.push(self.buffers.span.take());
            self.setvars(rule, depth);
            // libmodsecurity logs these at once: before `nolog` is heard, and before the rest
            // of the chain can fail.
            if condition.multi_match {
                let recent = self.state.log.iter().rev().take(MOST_ENTRIES_PER_RULE);
                if recent.filter(|entry| entry.rule == Some(rule.id)).count()
                    < MOST_ENTRIES_PER_RULE
                {
                    if depth == 0 {
                        self.note_severity(rule.head());
                    }
                    self.log(rule);
                }
            }
        }
        matched
    }

    fn check(&mut self, place: Place<'_>, value: &[u8]) -> Result<bool, Exhausted> {
        match &place.condition.check {
            Check::Pure(operator) => self.apply(operator, place, value),
            Check::Expanded(kind, template) => {
                let mut parameter = mem::take(&mut self.buffers.text);
                parameter.clear();
                self.view().expand(template, &mut parameter);
                let found = self.apply_expanded(*kind, &parameter, place, value);
                self.buffers.text = parameter;
                found
            }
            Check::GeoLookup => {
                let database = self.rules.config.geo.as_ref();
                Ok(database.is_some_and(|database| database.lookup(value, &mut self.state.geo)))
            }
            Check::Blocklist(blocklist) => {
                let listed = blocklist.lists(value);
                if listed && place.condition.captures {
                    self.state.tx.set(0, value);
                }
                Ok(listed)
            }
            Check::Foreign => unreachable!("the core refuses rules that only the library can run"),
        }
    }

    fn apply_expanded(
        &mut self,
        kind: OperatorKind,
        parameter: &[u8],
        place: Place<'_>,
        value: &[u8],
    ) -> Result<bool, Exhausted> {
        match Comparison::of(kind) {
            Some(comparison) => Ok(comparison.holds(value, parameter)),
            // A pattern that macros have made invalid matches nothing.
            None => Operator::new(kind, parameter)
                .map_or(Ok(false), |operator| self.apply(&operator, place, value)),
        }
    }

    fn apply(
        &mut self,
        operator: &Operator,
        Place { condition, guide, .. }: Place<'_>,
        value: &[u8],
    ) -> Result<bool, Exhausted> {
        let config = &self.rules.config;
        let mut manner = Manner { undone: config.settings.undone, ..Manner::default() };
        if self.undoes(Deviation::BacktrackingBudget) {
            let limit = config.library_match_limit.filter(|&limit| limit > 0);
            manner.budget = Budget::PerStart(limit.unwrap_or(LIBRARY_MATCH_LIMIT));
        } else if self.state.mode == EngineMode::On {
            // In another mode nothing is refused, so padding could make any rule fail: even one
            // that turns the engine on.
            manner.budget = Budget::Rationed;
        }
        let (tx, slots) = (&mut self.state.tx, &self.rules.slots);
        let span = &mut self.buffers.span;
        operator.test_guided(value, guide, manner, |group, text| {
            if group == 0 {
                *span = operator.span_of(text, value);
            }
            match group {
                _ if !condition.captures => {}
                ..SlotNames::CAPTURES => tx.set(group, text),
                _ => {
                    let slot = tx.slot(itoa::Buffer::new().format(group).as_bytes(), slots);
                    tx.set(slot, text);
                }
            }
        })
    }

    /// Records that a search ran out of its budget. Returns whether to go on as if it had missed,
    /// which only libmodsecurity does.
    fn exhausted(&mut self, rule: &Rule, name: &[u8]) -> bool {
        let is_first = !mem::replace(&mut self.state.exhausted_budget, true);
        let slot = self.state.tx.slot(Tx::EXHAUSTED, &self.rules.slots);
        self.state.tx.set(slot, b"1");
        let counts_as_miss = self.undoes(Deviation::BacktrackingBudget);
        self.state.influences.get_mut().time |= Ration::is_spent();
        if (is_first || self.state.mode == EngineMode::On) && !counts_as_miss {
            let name = name[..name.len().min(100)].escape_ascii();
            let mut cause = format!("rule {} {} on {name}", rule.id, LogEntry::EXHAUSTED);
            if Ration::is_spent() {
                cause += LogEntry::OUT_OF_TIME;
            }
            self.state.refuse(Refusal { status: 403, cause });
        }
        counts_as_miss
    }
}

/// libmodsecurity tries the patterns on a member's key, and on the full name of anything else.
#[cold]
fn is_omitted_by_library(target: &Target, key: &[u8]) -> bool {
    let mut named = Pairs::default();
    push_named(&mut named, target, key, b"");
    let is_member = target.selection.variable.is_collection()
        && !target.counts
        && !matches!(target.selection.key, Key::XPath(..));
    let name = if is_member { key } else { named.get(0).0 };
    target.omitted_by_library.iter().any(|filter| filter.takes(name))
}

/// Adds a value under its full name, such as `ARGS:q`.
fn push_named(selected: &mut Pairs, target: &Target, key: &[u8], value: &[u8]) {
    let variable = target.selection.variable;
    let name = |out: &mut Vec<u8>| {
        out.extend_from_slice(variable.name().as_bytes());
        if variable.is_collection() && !(target.counts && key.is_empty()) {
            out.push(b':');
            out.extend_from_slice(key);
        }
    };
    selected.push_with(name, |out| out.extend_from_slice(value));
}
