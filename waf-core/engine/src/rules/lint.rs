//! Warnings about what loads but cannot do what it says.

use weir_seclang::{
    self as syntax, Action, Control, Diagnostic, Directive, Document, EngineMode, Position,
    RuleSelector, Setting, SwitchSetting, TargetMode, Variable,
};

use super::Rules;
use super::compile::{Chain, actions_of};
use super::model::{Jump, Rule};

pub fn check(document: &Document, chains: &[Chain<'_>], rules: &Rules) -> Vec<Diagnostic> {
    let mut lint = Lint { chains, rules, warnings: Vec::new() };
    lint.settings(document);
    for directive in &document.directives {
        match &directive.value {
            Directive::RemoveRules(selector) | Directive::UpdateActions(selector, _) => {
                lint.aim(selector, &directive.at);
            }
            Directive::UpdateTargets(selector, targets) => {
                let aimed_at = lint.aim(selector, &directive.at);
                for target in targets.iter().filter(|t| t.value.mode == TargetMode::Exclude) {
                    lint.excluded_target(&aimed_at, &target.value.selection, &target.at);
                }
            }
            _ => {}
        }
    }
    for (index, chain) in chains.iter().enumerate() {
        for action in chain.links.iter().flat_map(|link| actions_of(link)) {
            lint.action(index, &action.value, &action.at);
        }
    }
    lint.warnings
}

struct Lint<'a> {
    /// In running order, like `rules.rules`.
    chains: &'a [Chain<'a>],
    rules: &'a Rules,
    warnings: Vec<Diagnostic>,
}

impl Lint<'_> {
    fn settings(&mut self, document: &Document) {
        let last = |wanted: fn(&Setting) -> bool| {
            document.directives.iter().rev().find(
                |directive| matches!(&directive.value, Directive::Setting(found) if wanted(found)),
            )
        };
        let top = Position::start_of(&document.file);
        if last(|setting| matches!(setting, Setting::RuleEngine(_))).is_none() {
            self.warnings.push(top.report("nothing is blocked without `SecRuleEngine On`"));
        }

        let access = last(|s| matches!(s, Setting::Switch(SwitchSetting::RequestBodyAccess, _)));
        if let Some(access) = access.filter(|_| !self.rules.config.request_body_access) {
            return self.warnings.push(access.at.report(
                "with SecRequestBodyAccess Off no phase 2 rule runs, not even on the query",
            ));
        }
        let unchecked = [Variable::ReqbodyError, Variable::MultipartStrictError]
            .into_iter()
            .filter(|&flag| !self.rules.rules.iter().any(|rule| reads_flag(rule, flag)));
        for flag in unchecked.filter(|_| self.rules.config.mode != EngineMode::Off) {
            self.warnings.push(top.report(format!(
                "no rule refuses a request with {flag} set, so a body that does not parse passes \
                 uninspected; add one like: SecRule {flag} \"!@eq 0\" \
                 \"id:{},phase:2,deny,status:400,log\"",
                if flag == Variable::ReqbodyError { 200_002 } else { 200_003 }
            )));
        }
    }

    fn action(&mut self, index: usize, action: &Action, at: &Position) {
        let (selector, target) = match action {
            Action::Control(Control::RemoveRules(selector)) => (selector, None),
            Action::Control(Control::RemoveTarget(selector, target)) => (selector, Some(target)),
            Action::SkipAfter(marker) => return self.skip_after(index, marker, at),
            _ => return,
        };
        let aimed_at = self.aim(selector, at);
        if let Some(&last) = aimed_at.last().filter(|&&last| last <= index) {
            let Chain { id, phase, .. } = self.chains[last];
            self.warnings.push(at.report(format!(
                "this exclusion runs after rule {id}, so it has no effect; put it before {} with \
                 phase:{} or earlier",
                self.chains[last].at(),
                phase as u8
            )));
        } else if let Some(target) = target {
            self.excluded_target(&aimed_at, target, at);
        }
    }

    fn skip_after(&mut self, index: usize, marker: &[u8], at: &Position) {
        let rule = &self.rules.rules[index];
        let mut jump = Jump { rules: 0, ..rule.jump };
        self.rules.phases[rule.phase as usize].landing(index + 1, &mut jump);
        if jump.marker.is_some() {
            self.warnings.push(at.report(format!(
                "no `SecMarker {}` follows, so a match skips the rest of this phase and goes on \
                 skipping in the next; add the marker",
                marker.escape_ascii()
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
        if aimed_at.is_empty() || inspected.iter().any(|target| overlaps(excluded, target)) {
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

/// Whether the rule tests `flag`, or for `REQBODY_ERROR` its twin.
fn reads_flag(rule: &Rule, flag: Variable) -> bool {
    let conditions = rule.links.iter().filter_map(|link| link.condition.as_ref());
    let mut read = conditions.flat_map(|c| &c.targets).map(|target| target.selection.variable);
    let twin = if flag == Variable::ReqbodyError { Variable::ReqbodyProcessorError } else { flag };
    !rule.removed && read.any(|variable| variable == flag || variable == twin)
}
