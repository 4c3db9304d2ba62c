//! Rules that compare one member of `TX` with a constant, such as those that steer CRS's paranoia
//! levels. Once the sieve has done its work, they are most of what the library has left to do.
//!
//! Their results are tabulated for a member that is unset or a single digit. The rule's gate looks
//! the member up when the rule is reached, so nothing is assumed about what ran before.

use weir_engine::Pairs;
use weir_engine::operator::{Manner, Operator};
use weir_seclang::{
    Action, Assignment, Directive, Disruption, Document, Key, Located, OperatorKind, Selection,
    SetVar, TargetMode, Variable,
};

use crate::dialect::{Head, heads, marker};

/// What a gate can do in place of its rule. In each set, bits 0 to 9 stand for the member holding
/// that digit, and bit 10 for its being unset.
pub(crate) struct Shortcut {
    pub id: u32,
    pub member: Vec<u8>,
    /// When the rule misses.
    pub misses: u16,
    /// When it matches, if `effects` are all that it then does.
    pub matches: u16,
    /// Whether the value that matches is the number of such members.
    pub counts: bool,
    pub effects: Effects,
}

/// What a rule does besides passing without a log.
#[derive(Default)]
pub(crate) struct Effects {
    /// The members of `TX` that it sets to constants.
    pub constants: Pairs,
    /// The marker that it skips to, or nothing.
    pub marker: Vec<u8>,
}

const UNSET: u16 = 1 << 10;

/// The shortcuts for the rules that are as they were written, and need no default.
pub(super) fn shortcuts(document: &Document) -> Vec<Shortcut> {
    let directives = || document.directives.iter().map(|directive| &directive.value);
    let has_idle_defaults = directives().all(|directive| match directive {
        Directive::DefaultAction(actions) => actions.iter().all(|action| {
            use Action::*;
            matches!(action.value, Phase(_) | Log(_) | AuditLog(_) | Disrupt(_) | Tag(_))
        }),
        _ => true,
    });
    let updates: Vec<_> = directives()
        .filter_map(|directive| match directive {
            Directive::UpdateTargets(rules, targets) => (targets.iter())
                .any(|it| it.value.mode != TargetMode::Exclude || is_tx(&it.value.selection))
                .then_some(rules),
            Directive::UpdateActions(rules, _) => Some(rules),
            _ => None,
        })
        .collect();
    let is_as_written = |head: &Head| !updates.iter().any(|rules| head.may_be_among(rules));
    let heads = heads(document).filter(|head| has_idle_defaults && is_as_written(head));
    heads.filter_map(|head| shortcut(&head)).collect()
}

fn is_tx(selection: &Selection) -> bool {
    selection.variable == Variable::Tx
}

fn shortcut(head: &Head) -> Option<Shortcut> {
    use OperatorKind::*;
    let Directive::Rule { targets, operator, actions } = head.directive else { return None };
    let [Located { value: target, .. }] = &targets[..] else { return None };
    let Some(Key::Name(member)) = &target.selection.key else { return None };
    let (member, parameter) = (member.as_text()?, operator.value.parameter.as_text()?);
    let is_plain = is_tx(&target.selection)
        && target.mode != TargetMode::Exclude
        && matches!(operator.value.kind, Eq | Ge | Gt | Le | Lt)
        && (1..10).contains(&parameter.len())
        && parameter.iter().all(u8::is_ascii_digit)
        && !actions.iter().any(|action| matches!(action.value, Action::Transform(_)));
    let comparison = Operator::new(operator.value.kind, parameter).ok().filter(|_| is_plain)?;

    let misses_on = |number: u8| {
        comparison.test(&[b'0' + number], Manner::default(), |_, _| ())
            == Ok(operator.value.negated)
    };
    let counts = target.mode == TargetMode::Count;
    let digits = (0..10).filter(|&digit| misses_on(if counts { 1 } else { digit }));
    let unset = if !counts || misses_on(0) { UNSET } else { 0 };
    let misses = digits.fold(unset, |set, digit| set | 1 << digit);

    let effects = silent_effects(actions);
    let matches = if effects.is_some() { !misses } else { 0 };
    let (member, effects) = (member.to_vec(), effects.unwrap_or_default());
    Some(Shortcut { id: head.id, member, misses, matches, counts, effects })
}

fn silent_effects(actions: &[Located<Action>]) -> Option<Effects> {
    let (mut effects, mut passes, mut is_silent) = (Effects::default(), false, false);
    for action in actions {
        match &action.value {
            Action::SkipAfter(name) => effects.marker = marker(name),
            Action::SetVar(SetVar {
                collection: Variable::Tx,
                name,
                assignment: Assignment::Set(value),
            }) => {
                effects.constants.push(name.as_text()?, value.as_text()?);
            }
            Action::Disrupt(Disruption::Pass) => passes = true,
            Action::Log(false) => is_silent = true,
            Action::Id(_) | Action::Phase(_) | Action::Tag(_) | Action::Version(_) => {}
            Action::ClearTransformations => {}
            _ => return None,
        }
    }
    (passes && is_silent).then_some(effects)
}
