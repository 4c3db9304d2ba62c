//! Rules that cannot match, and actions that cannot act.

use std::collections::BTreeSet;

use weir_seclang::{
    self as syntax, Action, Control, Directive, Located, OperatorKind, Phase, Position,
    Transformation, Variable,
};

use super::Lint;
use crate::input::{self, Stage};
use crate::rules::compile::{Actions, actions_of};
use crate::rules::model::{Condition, Disruption, Effect, Jump, Rule};

impl Lint<'_> {
    pub fn rule(&mut self, index: usize) {
        let (chain, rule) = (&self.chains[index], &self.rules.rules[index]);
        // A link after one that reads only `TX` may be switched off on purpose, as in CRS 3.
        let mut is_optional = false;
        for (written, link) in chain.links.iter().zip(&rule.links) {
            if let (Directive::Rule { targets, operator, .. }, Some(condition)) =
                (&written.value, &link.condition)
            {
                self.early_targets(rule.phase, condition, &targets[0].at);
                self.parameter_case(condition, operator);
                if !is_optional {
                    self.geography(operator);
                }
                is_optional |=
                    condition.targets.iter().all(|t| t.selection.variable == Variable::Tx);
            } else if chain.links.len() > 1 {
                self.warnings.push(written.at.report(
                    "libmodsecurity chains only SecRule, and would run this on its own; write \
                     SecRule REQUEST_URI \"@unconditionalMatch\" instead",
                ));
            }
            for action in actions_of(written) {
                self.action(index, action);
            }
        }
        if !chain.is_unfinished() {
            self.disruption(rule, actions_of(chain.links[0]));
        }
    }

    fn early_targets(&mut self, phase: Phase, condition: &Condition, at: &Position) {
        let needed = condition.targets.iter().map(|it| first_phase(it.selection.variable)).min();
        if let Some(needed) = needed.filter(|&needed| needed > phase) {
            self.warnings.push(at.report(format!(
                "these targets are empty in phase {}; give the rule phase:{}",
                phase as u8, needed as u8
            )));
        }
    }

    fn parameter_case(&mut self, condition: &Condition, operator: &Located<syntax::Operator>) {
        use OperatorKind::{BeginsWith, Contains, ContainsWord, EndsWith, Streq, Strmatch};
        let syntax::Operator { kind, parameter, .. } = &operator.value;
        if matches!(kind, BeginsWith | Contains | ContainsWord | EndsWith | Streq | Strmatch)
            && condition.transformations.last() == Some(&Transformation::Lowercase)
            && !condition.multi_match
            && parameter.as_text().is_some_and(|text| text.iter().any(u8::is_ascii_uppercase))
        {
            let message = "after t:lowercase no value has capitals; write this in lower case";
            self.warnings.push(operator.at.report(message));
        }
    }

    fn geography(&mut self, operator: &Located<syntax::Operator>) {
        let names_database = |directive: &Located<Directive>| {
            use syntax::{PathSetting::GeoLookupDb, Setting};
            matches!(directive.value, Directive::Setting(Setting::Path(GeoLookupDb, _)))
        };
        if operator.value.kind == OperatorKind::GeoLookup
            && !self.document.directives.iter().any(names_database)
        {
            let message = "@geoLookup finds nothing without a database; add SecGeoLookupDb";
            self.warnings.push(operator.at.report(message));
        }
    }

    fn action(&mut self, index: usize, action: &Located<Action>) {
        let rule = &self.rules.rules[index];
        let message = match &action.value {
            Action::SkipAfter(marker) => {
                let mut jump = Jump { rules: 0, ..rule.jump };
                self.rules.phases[rule.phase as usize].landing(index + 1, &mut jump);
                if jump.marker.is_none() {
                    return;
                }
                format!(
                    "no `SecMarker {}` follows, so a match skips the rest of this phase and goes \
                     on skipping in the next; add the marker",
                    marker.escape_ascii()
                )
            }
            Action::Control(Control::RequestBodyProcessor(_) | Control::RequestBodyAccess(_))
                if rule.phase > Phase::RequestHeaders =>
            {
                "the body has been read by now, so this has no effect; give the rule phase:1".into()
            }
            _ => return,
        };
        self.warnings.push(action.at.report(message));
    }

    /// Warns of a rule that looks as if it blocks, and does not. `own` are its head's actions.
    fn disruption(&mut self, rule: &Rule, own: &Actions) {
        let blocks = |action: &Located<Action>| {
            use syntax::Disruption::{Deny, Drop, Redirect};
            matches!(action.value, Action::Disrupt(Deny | Drop | Redirect(_)))
        };
        let defaults = self.defaults[rule.phase as usize];
        let disruptions: Vec<_> = (rule.effects())
            .filter_map(|it| if let Effect::Disrupt(how) = it { Some(how) } else { None })
            .collect();
        // A rule that scores or steers has a purpose without blocking.
        let is_idle = disruptions.is_empty()
            && rule.jump == Jump::NONE
            && rule.links.iter().all(|link| link.setvars.is_empty())
            && rule.effects().all(|effect| matches!(effect, Effect::Status(_)));
        let message = match disruptions.last() {
            Some(Disruption::Deny | Disruption::Redirect(_)) if rule.phase == Phase::Logging => {
                "phase 5 runs after the response is sent, so this rule cannot block".into()
            }
            _ if is_idle && own.iter().any(|action| action.value == Action::Block) => format!(
                "`block` does nothing without a SecDefaultAction for phase {}; write deny",
                rule.phase as u8
            ),
            _ if is_idle && defaults.iter().any(blocks) => {
                "this rule does not inherit the default's disruptive action; add block, or pass"
                    .into()
            }
            _ => return,
        };
        self.warnings.push(rule.at.report(message));
    }

    /// Warns, once for each, of the per-client collections that are written but never opened.
    pub fn unopened_collections(&mut self) {
        let rules = &self.rules.rules;
        let mut seen: BTreeSet<Variable> = (rules.iter().flat_map(Rule::effects))
            .filter_map(|it| if let Effect::OpenCollection(it, _) = it { Some(*it) } else { None })
            .chain([Variable::Tx, Variable::Global])
            .collect();
        for rule in rules.iter().filter(|rule| !rule.removed) {
            for setvar in rule.links.iter().flat_map(|link| &link.setvars) {
                let collection = setvar.member.variable;
                if seen.insert(collection) {
                    self.warnings.push(rule.at.report(format!(
                        "no rule opens {collection}, so all clients share one record; add {}",
                        match collection {
                            Variable::Ip => "initcol:ip=%{REMOTE_ADDR}",
                            Variable::Session => "setsid",
                            Variable::User => "setuid",
                            _ => "setrsc",
                        }
                    )));
                }
            }
        }
    }
}

/// The first phase in which `variable` can say anything about the exchange.
fn first_phase(variable: Variable) -> Phase {
    use Variable::{Args, ArgsCombinedSize, ArgsNames, ResponseStatus, UrlencodedError};
    match (variable, input::settled_at(variable)) {
        // These start with the query.
        (Args | ArgsCombinedSize | ArgsNames | UrlencodedError, _) => Phase::Connection,
        (_, Some(Stage::RequestBody)) => Phase::RequestBody,
        (ResponseStatus, _) | (_, Some(Stage::ResponseHead)) => Phase::ResponseHeaders,
        (_, Some(Stage::ResponseBody)) => Phase::ResponseBody,
        _ => Phase::Connection,
    }
}
