//! Chains that screen each member of a collection against a list, as CRS does the names of headers:
//!
//! ```text
//! SecRule REQUEST_HEADERS_NAMES "@rx ^.*$" "capture,setvar:'tx.name_%{tx.0}=/%{tx.0}/',chain"
//!     SecRule TX:/^name_/ "@within %{tx.forbidden}"
//! ```
//!
//! To run one takes a new member of `TX` for each value. If the second link holds for none of them,
//! the chain leaves those members, the last capture, and an empty `MATCHED_VARS`. So where no other
//! rule can select one of the members, they need not be made. (The interpreter also lets a pattern
//! select a name on which it runs out of its budget. Here it selects only what it may match.)

use std::sync::Arc;

use regex_syntax::hir::Hir;
use weir_seclang::{Assignment, Variable};

use crate::eval::Evaluator;
use crate::input;
use crate::matcher::{Automaton, Cache, outline};
use crate::operator::Operator;
use crate::operator::compare::Comparison;
use crate::regex::Regex;
use crate::rules::SlotNames;
use crate::rules::model::{Check, Condition, Key, Piece, Rule, Selection, Target, Template};

pub struct Screen {
    collection: Variable,
    /// What comes before the captured text in a member's name, and around it in its value.
    prefix: Vec<u8>,
    around: [Vec<u8>; 2],
    comparison: Comparison,
    list: Template,
    /// For the names that the patterns of other rules may select.
    selected_elsewhere: Automaton,
}

/// Whether the condition is `@rx ^.*$`, which rules use only to capture.
pub fn takes_everything(condition: &Condition) -> bool {
    let Check::Pure(operator) = &condition.check else { return false };
    !condition.negated && matches!(&**operator, Operator::Regex(it) if it.pattern() == b"^.*$")
}

impl Screen {
    pub fn of(rule: &Rule, slots: &SlotNames, cache: &Cache) -> Option<Self> {
        let [head, second, ..] = &rule.links[..] else { return None };
        let (first, second) = (head.condition.as_ref()?, second.condition.as_ref()?);
        let Selection { variable: collection, key: Key::All } = *only_selection(first)? else {
            return None;
        };
        let is_input = collection.is_collection() && collection != Variable::Xml;
        (is_input && input::provides(collection) && first.captures && takes_everything(first))
            .then_some(())?;

        let [setvar] = &head.setvars[..] else { return None };
        let Selection { variable: Variable::Tx, key: Key::Expanded(name) } = &setvar.member else {
            return None;
        };
        let Assignment::Set(value) = &setvar.assignment else { return None };
        let ([prefix, suffix], around) = (around_capture(name)?, around_capture(value)?);

        let Selection { variable: Variable::Tx, key: Key::Pattern(own) } = only_selection(second)?
        else {
            return None;
        };
        let Check::Expanded(kind, list) = &second.check else { return None };
        let is_steady =
            |it: &Selection| matches!(it.key, Key::Slot(slot, _) if slot >= SlotNames::CAPTURES);
        let is_plain = second.transformations.is_empty() && !second.negated;
        let is_private = slots.has_one_key_for(&prefix) && slots.matching(own).is_empty();
        (suffix.is_empty() && is_plain && is_private && list.macros().all(is_steady))
            .then_some(())?;

        let (comparison, list) = (Comparison::of(*kind)?, list.clone());
        let selected_elsewhere = other_patterns(slots, own, cache)?;
        Some(Self { collection, prefix, around, comparison, list, selected_elsewhere })
    }

    /// Does all that can be seen of the rule at `index`, if its second link is sure to fail.
    /// Otherwise it changes nothing, and the rule must run.
    pub fn passes(&self, index: usize, evaluator: &mut Evaluator<'_>) -> bool {
        let Evaluator { rules, inputs, state, buffers, .. } = evaluator;
        let is_whole = !state.removed.contains(index) && !state.is_narrowed(index, rules);
        if !is_whole || state.tx.has_unnamed_members() {
            return false;
        }
        let Some(head) = &rules.rules[index].head().condition else { return false };
        let (list, member) = (&mut buffers.text, &mut buffers.name);
        list.clear();
        for piece in &self.list.0 {
            list.extend_from_slice(match piece {
                Piece::Text(text) => text,
                Piece::Macro(one) => {
                    one.key.slot().and_then(|slot| state.tx.get(slot)).unwrap_or_default()
                }
            });
        }
        let after_prefix = self.selected_elsewhere.after(&self.prefix);
        let mut values = inputs.pairs(self.collection).iter().peekable();
        while let Some((key, value)) = values.next() {
            let value = if self.collection.names_of().is_some() { key } else { value };
            let transformer = &rules.config.transformer;
            let text = transformer.chain(&head.transformations, value, &mut buffers.transformed);
            member.clear();
            [&self.around[0], text, &self.around[1]].iter().for_each(|it| member.extend(*it));
            if self.comparison.holds(member, list) || after_prefix.may_match(text) {
                return false;
            }
            if values.peek().is_none() {
                state.tx.set(0, text);
            }
        }
        state.matched.clear();
        true
    }
}

/// What a condition selects, if it has one target and takes each of its values once.
fn only_selection(condition: &Condition) -> Option<&Selection> {
    let [Target { selection, counts: false, omitted, .. }] = &condition.targets[..] else {
        return None;
    };
    (omitted.is_empty() && !condition.multi_match).then_some(selection)
}

/// The text before and after `%{tx.0}`, if that is the template's one macro.
fn around_capture(Template(pieces): &Template) -> Option<[Vec<u8>; 2]> {
    let is_capture = |it: &Piece| matches!(it, Piece::Macro(one) if one.key.slot() == Some(0));
    let text = |pieces: &[Piece]| match pieces {
        [] => Some(Vec::new()),
        [Piece::Text(text)] => Some(text.clone()),
        _ => None,
    };
    let at = pieces.iter().position(is_capture)?;
    Some([text(&pieces[..at])?, text(&pieces[at + 1..])?])
}

/// An automaton for all the patterns that select from `TX`, less one use of `own`.
fn other_patterns(slots: &SlotNames, own: &Arc<Regex>, cache: &Cache) -> Option<Automaton> {
    let mut others: Vec<_> = slots.patterns().collect();
    others.remove(others.iter().position(|it| Arc::ptr_eq(it, own))?);
    let others: Vec<_> = others.iter().map(|it| [b"(?i)", it.pattern()].concat()).collect();
    let outlines = others.iter().map(|it| outline(it)).collect::<Option<_>>()?;
    Automaton::new(format!("keys {others:?}").as_bytes(), || Hir::alternation(outlines), cache)
}
