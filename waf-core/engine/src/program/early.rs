//! The proof that a phase may stop before all its matching is done.
//!
//! A *trial* runs the phase's rules on the hits found so far, as if all else had missed. The proof
//! compares it with the full run, rule by rule. Rules that steer, and all they depend on, have
//! their matching done first, so both runs take the same path. Of the others, a trial runs only
//! those that can match no less in the full run; and scores that such rules only raise, and that
//! are only compared as "at least", can be no lower there. So if a trial is denied, the full run
//! is too, by that rule or an earlier one, and all of those have the same status.
//!
//! Two things are taken for granted, and both err toward the block: that no 32-bit score wraps
//! around, and that the status of a refusal for backtracking, 403, need not take precedence.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;
use weir_seclang::{Assignment, EngineMode, Phase};

use super::Program;
use super::dependency::{self, Access, Cells};
use super::fold::Fate;
use super::source::Class;
use crate::operator::Operator;
use crate::operator::compare::Comparison;
use crate::rules::Rules;
use crate::rules::model::{Check, Disruption, Effect, Key, Link, Piece, Rule, SetVar, Template};

const DEFAULT_STATUS: u16 = 403;

/// How a phase can stop early.
pub struct Stop {
    /// The rules before this one cannot be tried and taken back, so they run first, for good.
    pub start: usize,
    /// The tests to settle before any rule runs, and those that can wait.
    pub required: Class,
    pub deferred: Class,
    /// The deferred tests whose hit makes a rule match, and so a trial worth its cost.
    pub decisive: Class,
    /// The rules that a trial leaves out, since they might match in it and not in the full run.
    pub omitted: FixedBitSet,
    /// A trial counts if it ends in this status.
    pub status: u16,
    /// How many rules have their matching done first, and how many can wait.
    pub fixed_rules: usize,
    pub movable_rules: usize,
}

/// Proves what it can for `phase`, or says what is in the way.
pub fn prove(program: &Program, rules: &Rules, phase: Phase) -> Result<Stop, String> {
    let live = |phase: Phase| {
        let range = rules.phases[phase as usize].range.clone();
        range.filter(|&index| program.is_live(index)).map(|index| (index, &rules.rules[index]))
    };
    let turns_on = |effect: &Effect| matches!(effect, Effect::RuleEngine(EngineMode::On));
    let can_turn_on = rules.rules.iter().flat_map(Rule::effects).any(turns_on);
    if phase == Phase::Logging || rules.config.mode != EngineMode::On && !can_turn_on {
        return Err("nothing is blocked in it".into());
    }
    if let Some((_, rule)) = live(Phase::Logging).find(|(_, rule)| dependency::persists(rule)) {
        return Err(format!("rule {} writes a persistent collection in phase 5", rule.id));
    }

    // A `status` stays for a later `deny`, unless the engine is on and its rule passes or denies.
    let leaves_status = |rule: &Rule| match ending(rule) {
        _ if can_turn_on => rule.effects().any(|effect| matches!(effect, Effect::Status(_))),
        (status, denies) => !denies && status.is_some_and(|status| status != DEFAULT_STATUS),
    };
    let unset = (!rules.rules.iter().any(leaves_status)).then_some(DEFAULT_STATUS);
    // For a rule that denies: its status, if that is always the same.
    let status_of = |rule: &Rule| {
        let (status, denies) = ending(rule);
        denies.then_some(status.or(unset))
    };
    let statuses: BTreeSet<u16> = live(phase).filter_map(|(_, rule)| status_of(rule)?).collect();
    let barrier = live(phase).rfind(|(_, rule)| dependency::is_irreversible(rule));
    let start = barrier.map_or(rules.phases[phase as usize].range.start, |(index, _)| index + 1);

    let stops = statuses.into_iter().filter_map(|status| {
        let is_root = |index: usize| {
            let rule = &rules.rules[index];
            let denies_otherwise = status_of(rule).is_some_and(|its| its != Some(status));
            index < start || dependency::steers(rule) || denies_otherwise
        };
        let range = rules.phases[phase as usize].range.clone();
        let fixed = dependency::with_dependencies(rules, range, |it| program.is_live(it), is_root);
        let movable = live(phase).filter(|(index, _)| !fixed.contains(*index));
        let mut stop = Stop {
            start,
            required: program.tests_of(fixed.ones()),
            deferred: program.tests_of(movable.clone().map(|(index, _)| index)),
            decisive: Class::new(),
            omitted: FixedBitSet::with_capacity(rules.len()),
            status,
            fixed_rules: fixed.count_ones(..),
            movable_rules: movable.count(),
        };
        compare_runs(program, rules, live(phase), &fixed, &mut stop).then_some(stop)
    });
    stops.max_by_key(|stop| stop.movable_rules).ok_or_else(|| match barrier {
        Some((_, rule)) if dependency::persists(rule) => {
            format!(
                "no rule can deny on a part of the hits after rule {}'s persistent write",
                rule.id
            )
        }
        _ if live(phase).all(|(_, rule)| status_of(rule).is_none()) => {
            "no rule in it denies".into()
        }
        _ => "no denial in it follows from a part of the hits alone".into(),
    })
}

/// The status that a full match of the rule ends with, if it sets one, and whether it denies.
fn ending(rule: &Rule) -> (Option<u16>, bool) {
    let effects = rule.links.iter().rev().flat_map(|link| &link.effects);
    effects.fold((None, false), |(status, denies), effect| match effect {
        Effect::Status(status) => (Some(*status), denies),
        Effect::Disrupt(Disruption::Deny) => (status, true),
        Effect::Disrupt(Disruption::Pass) => (None, false),
        _ => (status, denies),
    })
}

/// How often something happens in a trial, against the full run.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Relation {
    Same,
    /// At most as often.
    Fewer,
    Unrelated,
}

/// The cells that may differ between a trial and the full run.
struct Differences<'a> {
    access: Access<'a>,
    /// Numbers that are no lower in the full run.
    rising: Cells,
    /// Anything else.
    unrelated: Cells,
}

/// Fills in what `stop` lacks. False if no trial could be denied sooner than the full run.
fn compare_runs<'a>(
    program: &Program,
    rules: &'a Rules,
    phase: impl Iterator<Item = (usize, &'a Rule)>,
    fixed: &FixedBitSet,
    stop: &mut Stop,
) -> bool {
    let access = Access(&rules.slots);
    let mut differences = Differences { access, rising: access.none(), unrelated: access.none() };
    let (mut can_deny, mut decisive) = (false, Vec::new());
    for (index, rule) in phase.filter(|(index, _)| !fixed.contains(*index)) {
        let tested = program.tests[index].map(|(depth, _)| depth);
        let (gains, can_conclude) = match &program.folding.fates[index] {
            Fate::Open { gains, can_conclude, .. } => (gains.as_slice(), *can_conclude),
            _ => (&[][..], false),
        };
        let mut relation = differences.after_rule(rule, tested, gains, Relation::Same);
        if relation == Relation::Unrelated {
            // Left out of the trial, it matches no more often there, from its first link on.
            stop.omitted.insert(index);
            relation = differences.after_rule(rule, tested, gains, relation);
        }
        if relation == Relation::Fewer && can_conclude {
            can_deny |= ending(rule).1;
            decisive.extend(Some(index).filter(|_| tested == Some(rule.links.len() - 1)));
        }
    }
    stop.decisive = program.tests_of(decisive.into_iter());
    can_deny
}

impl Differences<'_> {
    /// Accounts for a rule whose link at depth `tested` sees only a part of its hits in a trial,
    /// and whose `setvar`s at the positions in `gains` add a constant that is not negative.
    fn after_rule(
        &mut self,
        rule: &Rule,
        tested: Option<usize>,
        gains: &[(usize, usize)],
        mut relation: Relation,
    ) -> Relation {
        for (depth, link) in rule.links.iter().enumerate() {
            let partial = if tested == Some(depth) { Relation::Fewer } else { Relation::Same };
            relation = relation.max(self.relation_of(link)).max(partial);
            if relation != Relation::Same {
                self.unrelated |= self.access.written_by_condition(link);
            }
            for (position, setvar) in link.setvars.iter().enumerate() {
                self.after_setvar(setvar, relation, gains.contains(&(depth, position)));
            }
            // With several values, what one match writes is read for the next.
            let has_one_value = link.condition.as_ref().is_none_or(|condition| {
                matches!(&condition.targets[..], [one] if matches!(one.selection.key, Key::Slot(..)))
                    && !condition.multi_match
            });
            for (position, setvar) in link.setvars.iter().enumerate().filter(|_| !has_one_value) {
                if self.relation_of(link) > relation
                    || self.differ(&self.access.read_by_setvar(setvar))
                {
                    relation = Relation::Unrelated;
                }
                self.after_setvar(setvar, relation, gains.contains(&(depth, position)));
            }
        }
        for effect in rule.effects() {
            if let Effect::SetVar(setvar) = effect {
                self.after_setvar(setvar, relation, false);
            }
        }
        relation
    }

    fn differ(&self, cells: &Cells) -> bool {
        !(cells.is_disjoint(&self.rising) && cells.is_disjoint(&self.unrelated))
    }

    fn relation_of(&self, link: &Link) -> Relation {
        let read = self.access.read_by_condition(link);
        let Some(condition) = link.condition.as_ref().filter(|_| self.differ(&read)) else {
            return Relation::Same;
        };
        let comparison = match &condition.check {
            Check::Pure(operator) => match **operator {
                Operator::Compare(comparison, _) => Some(comparison),
                _ => None,
            },
            Check::Expanded(kind, bound) if !self.differ(&self.access.read_by_text(bound)) => {
                Comparison::of(*kind)
            }
            _ => None,
        };
        let is_at_least = match comparison {
            Some(Comparison::Ge | Comparison::Gt) => !condition.negated,
            Some(Comparison::Le | Comparison::Lt) => condition.negated,
            _ => false,
        };
        let reads_numbers = condition.transformations.is_empty()
            && condition
                .targets
                .iter()
                .all(|it| !it.counts && matches!(it.selection.key, Key::Slot(..)));
        if is_at_least && reads_numbers && read.is_disjoint(&self.unrelated) {
            Relation::Fewer
        } else {
            Relation::Unrelated
        }
    }

    fn after_setvar(&mut self, setvar: &SetVar, relation: Relation, is_gain: bool) {
        let read = self.access.read_by_setvar(setvar);
        let copies_a_number = match &setvar.assignment {
            Assignment::Set(Template(pieces)) | Assignment::Add(Template(pieces)) => {
                matches!(&pieces[..], [Piece::Macro(one)] if matches!(one.key, Key::Slot(..)))
            }
            _ => false,
        };
        let rises = match relation {
            Relation::Same if !self.differ(&read) => return,
            Relation::Same => copies_a_number && read.is_disjoint(&self.unrelated),
            _ => is_gain && !self.differ(&read),
        };
        let is_slot = matches!(setvar.member.key, Key::Slot(..));
        let cells = if rises && is_slot { &mut self.rising } else { &mut self.unrelated };
        self.access.add_cells(&setvar.member, cells);
    }
}
