//! The dependencies between the rules of a phase, and so which of them can wait for their matching.
//!
//! A chain is one node. A rule depends on each earlier one that writes what it reads, and on each
//! that can skip it, remove it or end the phase.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use weir_seclang::{Assignment, Variable};

use crate::rules::model::{
    Check, Disruption, Effect, Jump, Key, Link, Piece, Rule, Selection, SetVar, Template,
};
use crate::rules::{Rules, SlotNames};

/// A set of the things through which rules affect each other: `TX`'s slots, and then these.
pub type Cells = FixedBitSet;

#[derive(Clone, Copy)]
pub enum Cell {
    /// The members of `TX` that have no slot.
    OtherTx,
    /// `MATCHED_VAR` and its like.
    Matched,
    /// `HIGHEST_SEVERITY`, and `DURATION`, to which every rule adds.
    Progress,
}

/// Finds what parts of rules read and write.
#[derive(Clone, Copy)]
pub struct Access<'a>(pub &'a SlotNames);

impl Access<'_> {
    pub fn none(self) -> Cells {
        Cells::with_capacity(self.index(Cell::Progress) + 1)
    }

    pub fn index(self, cell: Cell) -> usize {
        self.0.len() + cell as usize
    }

    /// Adds the cells that a selection may stand for, be it read or written.
    pub fn add_cells(self, selection: &Selection, cells: &mut Cells) {
        use Variable::*;
        match (selection.variable, &selection.key) {
            (_, Key::Slot(slot, _)) => cells.insert(*slot),
            (Tx, key) => {
                let slots = 0..self.0.len();
                cells.extend(slots.filter(|&slot| may_name(key, self.0.name(slot))));
                cells.insert(self.index(Cell::OtherTx));
            }
            (MatchedVar | MatchedVarName | MatchedVars | MatchedVarsNames, _) => {
                cells.insert(self.index(Cell::Matched));
            }
            (HighestSeverity | Duration, _) => cells.insert(self.index(Cell::Progress)),
            // A message's macros may read anything.
            (Rule, _) => cells.insert_range(..),
            _ => {}
        }
    }

    fn add_read(self, selection: &Selection, cells: &mut Cells) {
        self.add_cells(selection, cells);
        if let Key::Expanded(name) = &selection.key {
            self.add_text(name, cells);
        }
    }

    fn add_text(self, template: &Template, cells: &mut Cells) {
        template.macros().for_each(|selection| self.add_read(selection, cells));
    }

    pub fn read_by_text(self, template: &Template) -> Cells {
        let mut cells = self.none();
        self.add_text(template, &mut cells);
        cells
    }

    pub fn read_by_condition(self, link: &Link) -> Cells {
        let mut cells = self.none();
        if let Some(condition) = &link.condition {
            condition
                .targets
                .iter()
                .for_each(|target| self.add_read(&target.selection, &mut cells));
            if let Check::Expanded(_, parameter) = &condition.check {
                self.add_text(parameter, &mut cells);
            }
        }
        cells
    }

    /// Without the member's own value, which a sum also reads.
    pub fn read_by_setvar(self, setvar: &SetVar) -> Cells {
        let mut cells = self.none();
        setvar.operand().into_iter().for_each(|operand| self.add_text(operand, &mut cells));
        if let Key::Expanded(name) = &setvar.member.key {
            self.add_text(name, &mut cells);
        }
        cells
    }

    /// What a condition writes, by matching or by missing.
    pub fn written_by_condition(self, link: &Link) -> Cells {
        let mut cells = self.none();
        cells.extend([Cell::Matched, Cell::Progress].map(|cell| self.index(cell)));
        if link.condition.as_ref().is_some_and(|condition| condition.captures) {
            let is_capture = |&slot: &usize| self.0.name(slot).iter().all(u8::is_ascii_digit);
            cells.extend((0..self.0.len()).filter(is_capture));
            cells.insert(self.index(Cell::OtherTx));
        }
        cells
    }

    /// What the rule may read, and what it may write.
    pub fn of_rule(self, rule: &Rule) -> (Cells, Cells) {
        let (mut read, mut written) = (self.none(), self.none());
        for link in &rule.links {
            read |= self.read_by_condition(link);
            written |= self.written_by_condition(link);
        }
        for setvar in setvars(rule) {
            read |= self.read_by_setvar(setvar);
            self.add_cells(&setvar.member, &mut written);
            if matches!(setvar.assignment, Assignment::Add(_) | Assignment::Subtract(_)) {
                self.add_cells(&setvar.member, &mut read);
            }
        }
        for effect in rule.effects() {
            if let Effect::OpenCollection(_, text) | Effect::SetEnv(text) = effect {
                self.add_text(text, &mut read);
            }
        }
        (read, written)
    }
}

/// Whether a key of `TX` can stand for the member `name`. One with macros can be any name that
/// starts with the text before them.
pub fn may_name(key: &Key, name: &[u8]) -> bool {
    match key {
        Key::Expanded(Template(pieces)) => match pieces.first() {
            Some(Piece::Text(prefix)) => {
                name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
            }
            _ => true,
        },
        key => key.takes(name),
    }
}

fn setvars(rule: &Rule) -> impl Iterator<Item = &SetVar> {
    let once =
        rule.effects().filter_map(|it| if let Effect::SetVar(set) = it { Some(set) } else { None });
    rule.links.iter().flat_map(|link| &link.setvars).chain(once)
}

fn checks(rule: &Rule) -> impl Iterator<Item = &Check> {
    rule.links.iter().filter_map(|link| link.condition.as_ref()).map(|condition| &condition.check)
}

/// Whether the rule writes what outlives the transaction.
pub fn persists(rule: &Rule) -> bool {
    setvars(rule).any(|setvar| setvar.member.variable.is_persistent())
        || rule.effects().any(|effect| matches!(effect, Effect::ExpireVar(..)))
}

/// Whether running the rule does something that cannot be taken back.
pub fn is_irreversible(rule: &Rule) -> bool {
    persists(rule)
        || rule.effects().any(|it| matches!(it, Effect::RequestBodyProcessor(_) | Effect::Foreign))
        || checks(rule).any(|check| matches!(check, Check::Blocklist(_) | Check::Foreign))
}

/// Whether the rule can do more than set `TX`, log and deny.
pub fn steers(rule: &Rule) -> bool {
    let is_plain = |effect: &Effect| {
        use Disruption::{Deny, Pass};
        matches!(effect, Effect::Disrupt(Pass | Deny) | Effect::Status(_) | Effect::SetVar(_))
    };
    rule.jump != Jump::NONE
        || !rule.effects().all(is_plain)
        || checks(rule).any(|check| matches!(check, Check::GeoLookup))
}

/// The rules in `range` that `is_root` picks, and all that they depend on for what they read.
pub fn with_dependencies(
    rules: &Rules,
    range: Range<usize>,
    is_live: impl Fn(usize) -> bool,
    is_root: impl Fn(usize) -> bool,
) -> FixedBitSet {
    let access = Access(&rules.slots);
    let mut found = FixedBitSet::with_capacity(rules.len());
    let mut needed = access.none();
    for index in range.rev().filter(|&index| is_live(index)) {
        let (read, written) = access.of_rule(&rules.rules[index]);
        if is_root(index) || !written.is_disjoint(&needed) {
            found.insert(index);
            needed |= read;
        }
    }
    found
}
