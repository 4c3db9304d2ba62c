//! What `!TARGET`, `SecRuleRemoveBy...`, `SecRuleUpdate...` and `ctl:ruleRemove...` do to rules.
//!
//! The three ways to exclude a member differ in libmodsecurity, and so here: `!ARGS:name` in the
//! rule itself ignores case, while the other two do not.

use fixedbitset::FixedBitSet;
use weir_seclang::{
    self as syntax, Action, Diagnostic, Directive, Document, Located, Position, RuleSelector,
    TargetMode,
};

use super::compile::{Actions, Chain};
use super::model::{Key, KeyFilter, Removal, Target};
use super::names::{Names, Namespaces};

type Targets = [Located<syntax::Target>];

/// The directives that change rules. Each applies wherever it stands in the file.
#[derive(Default)]
pub struct Exclusions<'a> {
    removals: Vec<&'a RuleSelector>,
    targets: Vec<(&'a RuleSelector, &'a Targets)>,
    actions: Vec<(&'a RuleSelector, &'a Actions)>,
}

impl<'a> Exclusions<'a> {
    pub fn gather(document: &'a Document) -> Self {
        let mut all = Self::default();
        for directive in &document.directives {
            match &directive.value {
                Directive::RemoveRules(rules) => all.removals.push(rules),
                Directive::UpdateTargets(rules, targets) => all.targets.push((rules, targets)),
                Directive::UpdateActions(rules, actions) => all.actions.push((rules, actions)),
                _ => {}
            }
        }
        all
    }

    pub fn remove(&self, chain: &Chain<'_>) -> bool {
        self.removals.iter().any(|selector| chain.is_selected_by(selector))
    }

    pub fn targets_for(&self, chain: &Chain<'_>) -> Vec<&'a Located<syntax::Target>> {
        let updates = self.targets.iter().filter(|(selector, _)| chain.is_selected_by(selector));
        updates.flat_map(|(_, targets)| *targets).collect()
    }

    pub fn actions_for(&self, chain: &Chain<'_>) -> Vec<&'a Located<Action>> {
        let updates = self.actions.iter().filter(|(selector, _)| chain.is_selected_by(selector));
        updates.flat_map(|(_, actions)| *actions).collect()
    }
}

/// Compiles a link's `own` targets and those that `updates` add, less what either excludes.
pub fn targets(
    own: &Targets,
    updates: &[&Located<syntax::Target>],
    namespaces: &Namespaces,
    names: &mut Names,
) -> Result<Vec<Target>, Diagnostic> {
    let excludes = |target: &&Located<syntax::Target>| target.value.mode == TargetMode::Exclude;
    let (own_exclusions, own): (Vec<_>, Vec<_>) = own.iter().partition(excludes);
    let (later_exclusions, added): (Vec<_>, Vec<_>) = updates.iter().copied().partition(excludes);
    let kept = own.into_iter().filter(|target| {
        let mut exclusions = own_exclusions.iter().chain(&later_exclusions);
        !exclusions.any(|exclusion| exclusion.value.selection == target.value.selection)
    });

    let mut targets = Vec::new();
    let kept = kept.map(|target| (target, own_exclusions.as_slice()));
    for (written, own_exclusions) in kept.chain(added.into_iter().map(|added| (added, &[][..]))) {
        let mut target = Target {
            selection: names.selection(&written.value.selection, namespaces, &written.at)?,
            counts: written.value.mode == TargetMode::Count,
            omitted: Vec::new(),
            omitted_by_library: Vec::new(),
        };
        let variable = target.selection.variable;
        if !target.counts && !matches!(target.selection.key, Key::Name(_) | Key::XPath(..)) {
            for own in own_exclusions.iter().filter(|own| own.value.selection.variable == variable)
            {
                let filter = filter(&own.value.selection, KeyFilter::IgnoringCase, names, &own.at)?;
                target.omitted.extend(filter);
            }
        }
        for later in &later_exclusions {
            let filter = filter(&later.value.selection, KeyFilter::Exactly, names, &later.at)?;
            if later.value.selection.variable == variable && !target.counts {
                target.omitted.extend(filter);
            } else if let Some(KeyFilter::Pattern(_)) = filter {
                target.omitted_by_library.extend(filter);
            }
        }
        targets.push(target);
    }
    Ok(targets)
}

/// The members that `selection` names, or none if it names the whole variable.
fn filter(
    selection: &syntax::Selection,
    by_name: fn(Vec<u8>) -> KeyFilter,
    names: &mut Names,
    at: &Position,
) -> Result<Option<KeyFilter>, Diagnostic> {
    Ok(Some(match &selection.key {
        None => return Ok(None),
        Some(syntax::Key::Pattern(pattern)) => KeyFilter::Pattern(names.key_pattern(pattern, at)?),
        Some(syntax::Key::XPath(expression)) => by_name(expression.clone()),
        Some(syntax::Key::Name(name)) => match name.as_text() {
            Some(name) => by_name(name.to_vec()),
            None => return Err(at.report("an exclusion's key cannot have macros")),
        },
    }))
}

/// Resolves a `ctl` action that removes the rules that `selector` picks, or a `target` of theirs.
pub fn removal(
    selector: &RuleSelector,
    target: Option<&syntax::Selection>,
    chains: &[Chain<'_>],
    names: &mut Names,
    at: &Position,
) -> Result<Removal, Diagnostic> {
    let mut rules = FixedBitSet::with_capacity(chains.len());
    for (index, chain) in chains.iter().enumerate() {
        // libmodsecurity looks for removed ids in SecRule alone.
        let immune = chain.is_unconditional() && matches!(selector, RuleSelector::Ids(_));
        rules.set(index, chain.is_selected_by(selector) && !immune);
    }
    let target = match target {
        Some(target) => Some((target.variable, filter(target, KeyFilter::Exactly, names, at)?)),
        None => None,
    };
    Ok(Removal { rules, target })
}
