//! From directives to rules: gathers chains, sorts them into phases, and compiles each.

use std::collections::HashMap;
use std::{mem, ptr};

use fixedbitset::FixedBitSet;
use strum::EnumCount;
use weir_seclang::{
    Action, Diagnostic, Directive, Document, Located, Phase, Position, RuleSelector,
};

use super::link::Compiler;
use super::names::Names;
use super::{PhaseRules, Rules, config, exclusion, lint};
use crate::Deviations;

pub type Actions = [Located<Action>];

/// A chain as written, with what selects it.
pub struct Chain<'a> {
    pub id: u32,
    pub phase: Phase,
    pub links: Vec<&'a Located<Directive>>,
    /// Its place among the document's directives.
    order: usize,
}

impl<'a> Chain<'a> {
    pub fn at(&self) -> &'a Position {
        &self.links[0].at
    }

    pub fn is_unconditional(&self) -> bool {
        matches!(self.links[0].value, Directive::Action(_))
    }

    /// Whether its `ver` says that it is a rule of the OWASP Core Rule Set.
    pub fn is_from_crs(&self) -> bool {
        let mut actions = actions_of(self.links[0]).iter().map(|action| &action.value);
        actions.any(|it| matches!(it, Action::Version(name) if name.starts_with(b"OWASP_CRS/")))
    }

    /// Whether its last link asks for another.
    pub fn is_unfinished(&self) -> bool {
        let last = self.links.last().map_or(&[][..], |link| actions_of(link));
        last.iter().any(|action| action.value == Action::Chain)
    }

    pub fn is_selected_by(&self, selector: &RuleSelector) -> bool {
        let mut actions = actions_of(self.links[0]).iter().map(|action| &action.value);
        match selector {
            RuleSelector::Ids(ranges) => ranges.iter().any(|range| range.contains(&self.id)),
            RuleSelector::Tag(wanted) => actions
                .any(|action| matches!(action, Action::Tag(tag) if tag.as_text() == Some(wanted))),
            RuleSelector::Message(wanted) => actions.any(
                |action| matches!(action, Action::Message(text) if text.as_text() == Some(wanted)),
            ),
        }
    }
}

pub fn actions_of(directive: &Located<Directive>) -> &Actions {
    match &directive.value {
        Directive::Rule { actions, .. } | Directive::Action(actions) => actions,
        Directive::Script(_, actions) => actions,
        _ => &[],
    }
}

pub fn compile(document: &Document, undone: Deviations) -> Result<Rules, Diagnostic> {
    let mut names = Names::default();
    let mut warnings = document.warnings.clone();
    let config = config::read(document, undone, &mut names.beyond_core)?;
    let chains = in_running_order(document, &mut warnings)?;
    let phases = lay_out(document, &chains, &mut names);

    let defaults = default_actions(document)?;
    let mut compiler = Compiler {
        config: &config,
        chains: &chains,
        defaults,
        exclusions: exclusion::Exclusions::gather(document),
        names,
        operators: Default::default(),
        removals: Vec::new(),
    };
    // In the order written, so that the first error in the file is the one reported.
    let mut written_order: Vec<usize> = (0..chains.len()).collect();
    written_order.sort_by_key(|&index| chains[index].order);
    let mut rules = Vec::new();
    for index in written_order {
        rules.push(compiler.rule(&chains[index])?);
    }
    rules.sort_by_key(|rule| rule.phase);

    let mut removed = FixedBitSet::with_capacity(rules.len());
    removed.extend((0..rules.len()).filter(|&index| rules[index].removed));

    let Compiler { mut names, removals, .. } = compiler;
    names.match_slots_to_patterns();
    let Names { slots, wanted, mut beyond_core, .. } = names;
    for directive in &document.directives {
        if let Directive::RemoteRules { .. } = directive.value {
            beyond_core.push(directive.at.report("SecRemoteRules fetches rules from a server"));
        }
    }
    let mut rules =
        Rules { rules, phases, removed, removals, slots, wanted, config, warnings, beyond_core };
    let doubts = lint::check(document, &chains, &defaults, &rules);
    rules.warnings.extend(doubts);
    Ok(rules)
}

fn find<T>(actions: &Actions, pick: impl Fn(&Action) -> Option<T>) -> Option<(T, &Position)> {
    actions.iter().rev().find_map(|action| Some((pick(&action.value)?, &action.at)))
}

fn phase_in(actions: &Actions) -> Phase {
    let named = find(actions, |action| match action {
        Action::Phase(phase) => Some(*phase),
        _ => None,
    });
    named.map_or(Phase::RequestHeaders, |(phase, _)| phase)
}

/// The chains, each at the index that its rule gets.
pub fn in_running_order<'a>(
    document: &'a Document,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Chain<'a>>, Diagnostic> {
    let mut chains: Vec<Chain<'a>> = Vec::new();
    let mut ids: HashMap<u32, (&Position, bool)> = HashMap::new();
    let mut open_chain: Option<&Position> = None;
    for (order, directive) in document.directives.iter().enumerate() {
        let needs_id = match directive.value {
            Directive::Rule { .. } => true,
            Directive::Action(_) | Directive::Script(..) => false,
            _ => continue,
        };
        let actions = actions_of(directive);
        let id = find(actions, |action| if let Action::Id(id) = action { Some(*id) } else { None });
        if let (Some(chained_at), Some(chain)) = (open_chain, chains.last_mut()) {
            let is_disruptive =
                |action: &Action| matches!(action, Action::Disrupt(_)).then_some(());
            if let Some(((), at)) = find(actions, is_disruptive) {
                return Err(at.report(format!(
                    "only a chain's first rule may have a disruptive action, and the `chain` at \
                     {chained_at} makes this a later one"
                )));
            } else if let Some((id, at)) = id {
                warnings.push(at.report(format!(
                    "id {id} has no effect: the `chain` at {chained_at} makes this a part of rule {}",
                    chain.id
                )));
            }
            chain.links.push(directive);
        } else {
            match id {
                Some((id, at)) => {
                    // libmodsecurity refuses only two `SecRule`s with one id.
                    let (first, has_rule) = ids.entry(id).or_insert((at, false));
                    let duplicate = || match *first == at {
                        true => {
                            format!("duplicate id {id}: {} is included twice", at.file.display())
                        }
                        false => format!("duplicate id {id}, first used at {first}"),
                    };
                    if needs_id && mem::replace(has_rule, true) {
                        return Err(at.report(duplicate()));
                    } else if !ptr::eq(*first, at) {
                        warnings.push(at.report(duplicate() + "; both run"));
                    }
                }
                None if needs_id => {
                    let hint = "give it one, or add `chain` to the rule before it";
                    return Err(directive.at.report(format!("this rule has no id; {hint}")));
                }
                None => {}
            }
            let id = id.map_or(0, |(id, _)| id);
            chains.push(Chain { id, phase: phase_in(actions), links: vec![directive], order });
        }
        let chained = find(actions, |action| (*action == Action::Chain).then_some(()));
        open_chain = chained.map(|((), at)| at);
    }
    let dangling = "no rule follows this `chain`, so the rule never matches; remove the `chain`";
    warnings.extend(open_chain.map(|at| at.report(dangling)));
    chains.sort_by_key(|chain| chain.phase);
    Ok(chains)
}

/// Finds each phase's rules and markers among `chains`, which are sorted by phase.
fn lay_out(
    document: &Document,
    chains: &[Chain<'_>],
    names: &mut Names,
) -> [PhaseRules; Phase::COUNT] {
    std::array::from_fn(|phase| {
        let before = |order| {
            chains.partition_point(|chain| (chain.phase as usize, chain.order) < (phase, order))
        };
        let markers = document.directives.iter().enumerate().filter_map(|(order, directive)| {
            let Directive::Marker(name) = &directive.value else { return None };
            Some((names.marker(name), before(order)))
        });
        PhaseRules { range: before(0)..before(usize::MAX), markers: markers.collect() }
    })
}

/// Each phase's `SecDefaultAction`. It applies to the whole phase, wherever it stands.
fn default_actions(document: &Document) -> Result<[&Actions; Phase::COUNT], Diagnostic> {
    let mut defaults: [&Actions; Phase::COUNT] = [&[]; Phase::COUNT];
    for directive in &document.directives {
        let Directive::DefaultAction(actions) = &directive.value else { continue };
        let is_about_one_rule = |action: &Action| {
            use Action::*;
            matches!(action, Id(_) | Chain | ClearTransformations | Revision(_)).then_some(())
        };
        if let Some(((), at)) = find(actions, is_about_one_rule) {
            return Err(at.report("this action cannot be a default"));
        } else if !actions.iter().any(|action| matches!(action.value, Action::Disrupt(_))) {
            return Err(directive
                .at
                .report("SecDefaultAction needs a disruptive action, like pass"));
        }
        let phase = phase_in(actions) as usize;
        if let Some(first) = defaults[phase].first() {
            let message = format!("phase {phase} has default actions already, at {}", first.at);
            return Err(directive.at.report(message));
        }
        defaults[phase] = actions;
    }
    Ok(defaults)
}
