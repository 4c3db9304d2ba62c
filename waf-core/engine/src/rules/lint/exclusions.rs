//! Exclusions and updates that miss what they aim at.

use weir_seclang::{
    self as syntax, Action, Control, Directive, Position, RuleSelector, TargetMode, Variable,
};

use super::Lint;
use crate::rules::compile::{Actions, Chain, actions_of};

impl Lint<'_> {
    pub fn exclusions(&mut self) {
        for directive in &self.document.directives {
            match &directive.value {
                Directive::RemoveRules(selector) => _ = self.aim(selector, &directive.at),
                Directive::UpdateActions(selector, actions) => {
                    let aimed_at = self.aim(selector, &directive.at);
                    self.updated_actions(&aimed_at, actions);
                }
                Directive::UpdateTargets(selector, targets) => {
                    let aimed_at = self.aim(selector, &directive.at);
                    for target in targets.iter().filter(|t| t.value.mode == TargetMode::Exclude) {
                        self.excluded_target(&aimed_at, &target.value.selection, &target.at);
                    }
                }
                _ => {}
            }
        }
        let chains = self.chains;
        for (index, chain) in
            chains.iter().enumerate().filter(|(_, it)| !is_crs_exclusion(it, chains))
        {
            for action in chain.links.iter().flat_map(|link| actions_of(link)) {
                match &action.value {
                    Action::Control(Control::RemoveRules(rules)) => {
                        self.control(index, rules, None, &action.at);
                    }
                    Action::Control(Control::RemoveTarget(rules, target)) => {
                        self.control(index, rules, Some(target), &action.at);
                    }
                    _ => {}
                }
            }
        }
    }

    /// Warns of the actions that an update cannot add. Repeating what the rule says is harmless,
    /// and for `chain` it is the habit of ModSecurity 2.
    fn updated_actions(&mut self, aimed_at: &[usize], actions: &Actions) {
        for action in actions {
            let name = match action.value {
                Action::Id(_) => "id",
                Action::Phase(_) => "phase",
                Action::Chain => "chain",
                Action::Capture => "capture",
                Action::MultiMatch => "multiMatch",
                _ => continue,
            };
            if aimed_at.iter().any(|&it| !actions_of(self.chains[it].links[0]).contains(action)) {
                self.warnings.push(action.at.report(format!(
                    "an update's `{name}` has no effect; remove the rule and write it anew"
                )));
            }
        }
    }

    /// Checks a `ctl` removal in the rule at `index`.
    fn control(
        &mut self,
        index: usize,
        selector: &RuleSelector,
        target: Option<&syntax::Selection>,
        at: &Position,
    ) {
        let aimed_at = self.aim(selector, at);
        let Some(&last) = aimed_at.last() else { return };
        let Chain { id, phase, .. } = self.chains[last];
        if last <= index {
            self.warnings.push(at.report(format!(
                "this exclusion runs after rule {id}, so it has no effect; put it before {} with \
                 phase:{} or earlier",
                self.chains[last].at(),
                phase as u8
            )));
        } else if let Some(target) = target {
            self.excluded_target(&aimed_at, target, at);
        } else if matches!(selector, RuleSelector::Ids(_))
            && aimed_at.iter().all(|&index| self.chains[index].is_unconditional())
        {
            self.warnings.push(at.report(format!(
                "rule {id} is a SecAction, which ctl:ruleRemoveById does not remove; tag it and \
                 use ctl:ruleRemoveByTag"
            )));
        }
    }

    /// The indices of the rules that `selector` picks. Warns if there are none.
    fn aim(&mut self, selector: &RuleSelector, at: &Position) -> Vec<usize> {
        let picked = |selector: &RuleSelector| -> Vec<usize> {
            (0..self.chains.len()).filter(|&i| self.chains[i].is_selected_by(selector)).collect()
        };
        let aimed_at = picked(selector);
        let missing: Vec<String> = match selector {
            RuleSelector::Ids(ranges) => (ranges.iter())
                .filter(|&range| picked(&RuleSelector::Ids(vec![range.clone()])).is_empty())
                .map(|range| match (range.start(), range.end()) {
                    (first, last) if first == last => format!("the id {first}"),
                    (first, last) => format!("an id from {first} to {last}"),
                })
                .collect(),
            _ if !aimed_at.is_empty() => Vec::new(),
            RuleSelector::Tag(tag) => vec![format!("the tag `{}`", tag.escape_ascii())],
            RuleSelector::Message(text) => vec![format!("the message `{}`", text.escape_ascii())],
        };
        let hint = match selector {
            RuleSelector::Ids(_) => "correct the id, or remove the exclusion",
            _ => "it must be the whole text in the same case, not a pattern",
        };
        let report = |missing| at.report(format!("no rule has {missing}; {hint}"));
        self.warnings.extend(missing.into_iter().map(report));
        aimed_at
    }

    /// Warns unless one of the rules `aimed_at` inspects what `excluded` names.
    fn excluded_target(&mut self, aimed_at: &[usize], excluded: &syntax::Selection, at: &Position) {
        let mut inspected = Vec::new();
        for &index in aimed_at {
            if let Directive::Rule { targets, .. } = &self.chains[index].links[0].value {
                let kept = targets.iter().filter(|target| target.value.mode != TargetMode::Exclude);
                inspected.extend(kept.map(|target| target.value.selection.clone()));
            }
            // Updates may have added targets, which only the compiled rule shows.
            let condition = self.rules.rules[index].head().condition.iter();
            let unnamed = condition.flat_map(|condition| &condition.targets);
            inspected.extend(unnamed.map(|target| syntax::Selection {
                variable: target.selection.variable,
                key: target.selection.key.name().map(|name| match target.selection.variable {
                    Variable::Xml => syntax::Key::XPath(name.to_vec()),
                    _ => syntax::Key::Name(syntax::Template::text(name)),
                }),
            }));
        }
        let overlapping: Vec<_> = inspected.iter().filter(|it| overlaps(excluded, it)).collect();
        if let Some(target) = overlapping.first()
            && overlapping.iter().all(|target| differs_in_case(excluded, target))
        {
            self.warnings.push(at.report(format!(
                "the rule inspects {target}, and this exclusion holds only for a name that is \
                 sent as in {excluded}; add one with the rule's spelling"
            )));
        }
        if aimed_at.is_empty() || !overlapping.is_empty() {
            return;
        }
        let mut names: Vec<String> = inspected.iter().map(ToString::to_string).collect();
        names.sort();
        names.dedup();
        self.warnings.push(at.report(format!(
            "excluding {excluded} has no effect; what it aims at inspects {}",
            names.join(", ")
        )));
    }
}

/// Whether `chain` is one of CRS's exclusions for an application, in a file of CRS's. Those also
/// cover rules that a site need not have, and are not the site's to mend.
fn is_crs_exclusion(chain: &Chain<'_>, all: &[Chain<'_>]) -> bool {
    (9_000_000..10_000_000).contains(&chain.id)
        && all.iter().any(|other| other.at().file == chain.at().file && other.is_from_crs())
}

/// Whether an exclusion can take anything from a target.
fn overlaps(excluded: &syntax::Selection, target: &syntax::Selection) -> bool {
    use syntax::Key::Pattern;
    excluded.variable == target.variable
        && match (&excluded.key, &target.key) {
            (None, Some(_)) => false,
            (_, None) | (Some(Pattern(_)), _) | (_, Some(Pattern(_))) => true,
            (Some(excluded), Some(target)) => {
                excluded.to_string().eq_ignore_ascii_case(&target.to_string())
            }
        }
}

/// For an exclusion that overlaps a target: whether they name one member in different case.
fn differs_in_case(excluded: &syntax::Selection, target: &syntax::Selection) -> bool {
    use syntax::Key::Name;
    matches!((&excluded.key, &target.key), (Some(Name(one)), Some(Name(other))) if one != other)
}
