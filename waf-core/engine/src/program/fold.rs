//! Constant folding: finds the rules whose outcome is the same for every request.
//!
//! It walks the phases in order, keeping what is known about `TX`. A link that reads only known
//! members is run here, by the evaluator itself, so folding has no semantics of its own to get
//! wrong. Where paths meet, only what they agree on stays known.
//!
//! The result holds as long as each phase runs to its end and no `ctl` removes a rule that was
//! decided here. A transaction that departs from that goes on unfolded.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;
use weir_seclang::{Assignment, Phase, Variable};

use super::dependency::{Access, may_name};
use crate::Pairs;
use crate::eval::{Buffers, Evaluator, State, Tx, Writes};
use crate::input::Inputs;
use crate::operator::compare::{Comparison, small_number};
use crate::rules::model::{
    Check, Condition, Disruption, Effect, Jump, Key, Link, Piece, Rule, Selection, SetVar, Slot,
    Template,
};
use crate::rules::{Rules, SlotNames};

/// Larger constants could wrap a 32-bit sum around within one request.
const LARGEST_GAIN: i32 = 100;

/// What is known about a rule before any request.
#[derive(Clone, Debug)]
pub enum Fate {
    /// Every request skips it, as it does the rules of higher paranoia levels.
    Unreachable,
    /// A directive has removed it.
    Removed,
    /// All that it does is known.
    Folded(Outcome),
    /// It has to run.
    Open {
        /// How many of its links are known to hold.
        holding: usize,
        /// The `setvar`s, by link and position, that add a small constant that is not negative.
        gains: Vec<(usize, usize)>,
        /// False if one of its links is known to fail.
        can_conclude: bool,
    },
}

/// All that one or more folded rules do.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub writes: Writes,
    /// Whether a condition fails, which clears `MATCHED_VARS`; and what matches after that.
    pub clears: bool,
    pub matched: Pairs,
    /// Whether a `pass` runs, which forgets any `status`.
    pub passes: bool,
    /// The index of the rule that runs next.
    pub next: usize,
}

impl Outcome {
    /// Adds what the rules that run next do.
    pub fn append(&mut self, then: &Self) {
        self.writes.append(&then.writes);
        if then.clears {
            self.matched.clear();
        }
        self.matched.append(&then.matched);
        self.clears |= then.clears;
        self.passes |= then.passes;
        self.next = then.next;
    }
}

pub struct Folding {
    /// By rule index.
    pub fates: Vec<Fate>,
    /// The rules that `fates` takes for granted will run when reached.
    pub assumed: FixedBitSet,
}

/// `TX` at some point of the rules. Members in `unknown` hold nothing of meaning.
#[derive(Clone)]
struct Facts {
    tx: Tx,
    unknown: FixedBitSet,
}

/// What is known without folding: only which rules are removed.
pub fn nothing(rules: &Rules) -> Folding {
    let open = Fate::Open { holding: 0, gains: Vec::new(), can_conclude: true };
    let fates =
        rules.rules.iter().map(|rule| if rule.removed { Fate::Removed } else { open.clone() });
    Folding { fates: fates.collect(), assumed: FixedBitSet::with_capacity(rules.len()) }
}

pub fn fold(rules: &Rules) -> Folding {
    walk(rules, None).folding
}

/// Folds as if every rule that stays open missed. By rule index: the members of `TX` that it may
/// read, with the values that they have then, and its outcome for those.
pub fn calmly(rules: &Rules) -> Vec<Option<(Writes, Outcome)>> {
    let Folder { folding, reads, .. } = walk(rules, Some(vec![Writes::default(); rules.len()]));
    let both = reads.into_iter().flatten().zip(folding.fates);
    both.map(|(read, fate)| if let Fate::Folded(it) = fate { Some((read, it)) } else { None })
        .collect()
}

fn walk(rules: &Rules, reads: Option<Vec<Writes>>) -> Folder<'_> {
    let mut folder = Folder {
        rules,
        reads,
        inputs: Inputs::new(rules.config.settings.clone(), &rules.wanted),
        state: State::new(rules),
        buffers: Buffers::default(),
        arrivals: BTreeMap::new(),
        denied: None,
        folding: Folding { fates: Vec::new(), assumed: FixedBitSet::with_capacity(rules.len()) },
    };
    let unknown = FixedBitSet::with_capacity(rules.slots.len());
    let mut entry = Facts { tx: Tx::new(&rules.slots), unknown };
    for (phase, layout) in rules.phases.iter().enumerate() {
        if phase == Phase::Logging as usize {
            folder.denied.iter().for_each(|facts| entry.merge(facts));
        }
        // No action can turn the inspection of response bodies on.
        let never_runs =
            phase == Phase::ResponseBody as usize && !rules.config.response_body_access;
        folder
            .arrive(if never_runs { layout.range.end } else { layout.range.start }, entry.clone());
        for index in layout.range.clone() {
            let fate = folder.arrivals.remove(&index).map(|facts| folder.rule(index, facts));
            folder.folding.fates.push(fate.unwrap_or(Fate::Unreachable));
        }
        let exit = folder.arrivals.remove(&layout.range.end).expect("every path leads to the end");
        // Any later phase may be left out, with what it would have set.
        if phase <= Phase::RequestHeaders as usize { entry = exit } else { entry.merge(&exit) }
    }
    folder
}

struct Folder<'a> {
    rules: &'a Rules,
    inputs: Inputs,
    state: State,
    buffers: Buffers,
    /// For each rule that some path leads to, what all those paths agree on.
    arrivals: BTreeMap<usize, Facts>,
    /// What is known wherever a rule may deny, from where the logging phase follows.
    denied: Option<Facts>,
    folding: Folding,
    /// Only for folding [`calmly`].
    reads: Option<Vec<Writes>>,
}

impl Folder<'_> {
    fn arrive(&mut self, index: usize, facts: Facts) {
        self.arrivals.entry(index).and_modify(|known| known.merge(&facts)).or_insert(facts);
    }

    fn rule(&mut self, index: usize, mut facts: Facts) -> Fate {
        let (rule, slots) = (&self.rules.rules[index], &self.rules.slots);
        if rule.removed {
            self.arrive(index + 1, facts);
            return Fate::Removed;
        }
        if let Some(reads) = &mut self.reads {
            let read = Access(slots).of_rule(rule).0;
            let known = read.ones().filter(|&it| it < slots.len() && !facts.unknown.contains(it));
            known.for_each(|slot| reads[index].push(slot, facts.tx.get(slot)));
        }
        let mut outcome = Outcome { next: index + 1, ..Outcome::default() };
        let mut is_all_known = true;
        let mut holding = 0;
        self.state.matched.clear();
        while let Some(link) = rule.links.get(holding).filter(|link| !facts.is_open(link)) {
            self.folding.assumed.insert(index);
            if !self.run(index, holding, &mut facts) {
                outcome.clears = true;
                break;
            }
            holding += 1;
            for setvar in &link.setvars {
                let slot = facts.note(setvar, slots);
                is_all_known &= slot.is_some();
                slot.inspect(|&slot| outcome.writes.push(slot, facts.tx.get(slot)));
            }
        }
        outcome.matched = self.state.matched.clone();

        if self.reads.is_some() && !outcome.clears && holding < rule.links.len() {
            is_all_known = false;
        } else if !outcome.clears {
            facts.forget_writes(rule, holding, slots);
            if rule.effects().any(|effect| matches!(effect, Effect::Disrupt(Disruption::Deny))) {
                match &mut self.denied {
                    Some(known) => known.merge(&facts),
                    None => self.denied = Some(facts.clone()),
                }
            }
            let mut jump = rule.jump;
            let landing = self.rules.phases[rule.phase as usize].landing(index + 1, &mut jump);
            if holding < rule.links.len() {
                self.arrive(landing, facts.clone());
                is_all_known = false;
            } else {
                outcome.next = landing;
                outcome.passes = rule.effects().next().is_some();
                is_all_known &= jump == Jump::NONE && is_silent(rule);
            }
        }
        let gains = facts.gains(rule, holding);
        let can_conclude = (holding..rule.links.len()).all(|depth| {
            facts.is_open(&rule.links[depth]) || self.run(index, depth, &mut facts.clone())
        });
        self.arrive(outcome.next, facts);
        if is_all_known {
            Fate::Folded(outcome)
        } else {
            Fate::Open { holding, gains, can_conclude }
        }
    }

    /// Runs a link on what is known. Without a store, nothing outside `facts` is written.
    fn run(&mut self, index: usize, depth: usize, facts: &mut Facts) -> bool {
        let Self { rules, inputs, state, buffers, .. } = self;
        std::mem::swap(&mut state.tx, &mut facts.tx);
        let holds =
            Evaluator { rules, inputs, state, buffers, store: None }.link(index, depth, None);
        std::mem::swap(&mut state.tx, &mut facts.tx);
        holds
    }
}

/// Whether a full match does nothing but `pass` and jump.
fn is_silent(rule: &Rule) -> bool {
    !rule.logs
        && rule.links.iter().all(|link| link.severity.is_none())
        && rule.effects().all(|effect| matches!(effect, Effect::Disrupt(Disruption::Pass)))
}

impl Facts {
    fn merge(&mut self, other: &Self) {
        self.unknown.union_with(&other.unknown);
        let differing =
            (0..self.unknown.len()).filter(|&slot| self.tx.get(slot) != other.tx.get(slot));
        let differing: Vec<Slot> = differing.collect();
        self.unknown.extend(differing);
    }

    fn knows(&self, selection: &Selection) -> bool {
        matches!(selection.key, Key::Slot(slot, _) if !self.unknown.contains(slot))
    }

    fn knows_text(&self, template: &Template) -> bool {
        template.macros().all(|selection| self.knows(selection))
    }

    /// Whether the link's result, or how often it matches, can differ between requests.
    fn is_open(&self, link: &Link) -> bool {
        let Some(Condition { targets, check, captures, multi_match, .. }) = &link.condition else {
            return false;
        };
        let knows_operator = match check {
            // A search may exhaust its budget, which is an effect.
            Check::Pure(operator) => operator.regex().is_none(),
            Check::Expanded(kind, text) => Comparison::of(*kind).is_some() && self.knows_text(text),
            _ => false,
        };
        let [one] = &targets[..] else { return true };
        let is_absent = !one.counts
            && matches!(one.selection.key, Key::Slot(slot, _) if self.tx.get(slot).is_none());
        !(self.knows(&one.selection) && (is_absent || knows_operator && !captures && !multi_match))
    }

    /// Called after the rule's writes are forgotten, so that what is known holds throughout its
    /// links from `holding` on.
    fn gains(&self, rule: &Rule, holding: usize) -> Vec<(usize, usize)> {
        let is_gain = |setvar: &SetVar| {
            let Assignment::Add(Template(pieces)) = &setvar.assignment else { return false };
            let amount = match &pieces[..] {
                [Piece::Text(text)] => Some(&text[..]),
                [Piece::Macro(known @ Selection { key: Key::Slot(slot, _), .. })] => {
                    self.tx.get(*slot).filter(|_| self.knows(known))
                }
                _ => None,
            };
            amount.is_some_and(|amount| (0..=LARGEST_GAIN).contains(&small_number(amount)))
        };
        let links = rule.links.iter().enumerate().skip(holding);
        let places =
            links.flat_map(|(depth, link)| (0..link.setvars.len()).map(move |at| (depth, at)));
        places.filter(|&(depth, at)| is_gain(&rule.links[depth].setvars[at])).collect()
    }

    /// Accounts for a `setvar` that has just run. Returns its slot if the result is known.
    fn note(&mut self, setvar: &SetVar, slots: &SlotNames) -> Option<Slot> {
        let reads_itself =
            matches!(setvar.assignment, Assignment::Add(_) | Assignment::Subtract(_));
        let is_known = setvar.operand().is_none_or(|operand| self.knows_text(operand))
            && (!reads_itself || self.knows(&setvar.member));
        match setvar.member.key {
            Key::Slot(slot, _) if is_known => {
                self.unknown.remove(slot);
                Some(slot)
            }
            _ => {
                self.forget(&setvar.member, slots);
                None
            }
        }
    }

    /// Forgets all that the rule may write, apart from the `setvar`s of its first `holding` links.
    fn forget_writes(&mut self, rule: &Rule, holding: usize, slots: &SlotNames) {
        for link in &rule.links[holding..] {
            link.setvars.iter().for_each(|setvar| self.forget(&setvar.member, slots));
            match &link.condition {
                Some(Condition { check: Check::Foreign, .. }) => self.unknown.insert_range(..),
                // Captures have numbers for names, and any search may exhaust its budget.
                Some(Condition { captures, .. }) => self.forget_named(slots, |name| {
                    *captures && name.iter().all(u8::is_ascii_digit)
                        || name.eq_ignore_ascii_case(Tx::EXHAUSTED)
                }),
                None => {}
            }
        }
        for effect in rule.effects() {
            match effect {
                Effect::SetVar(setvar) => self.forget(&setvar.member, slots),
                Effect::Foreign => self.unknown.insert_range(..),
                _ => {}
            }
        }
    }

    fn forget(&mut self, member: &Selection, slots: &SlotNames) {
        match &member.key {
            Key::Slot(slot, _) => self.unknown.insert(*slot),
            key if member.variable == Variable::Tx => {
                self.forget_named(slots, |name| may_name(key, name));
            }
            _ => {}
        }
    }

    fn forget_named(&mut self, slots: &SlotNames, is_forgotten: impl Fn(&[u8]) -> bool) {
        self.unknown.extend((0..slots.len()).filter(|&slot| is_forgotten(slots.name(slot))));
    }
}
