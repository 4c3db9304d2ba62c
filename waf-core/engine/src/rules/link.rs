//! Compiles one chain: its conditions, and its actions in the order libmodsecurity runs them.

use strum::EnumCount;
use weir_seclang::{
    self as syntax, Action, Assignment, Control, Diagnostic, Directive, Located, Phase, Position,
    TargetMode, Transformation, Variable,
};

use super::Config;
use super::compile::{Actions, Chain, actions_of};
use super::exclusion::{self, Exclusions};
use super::model::{
    Audience, Check, Condition, Disruption, Effect, Jump, Link, Removal, Rule, SetVar,
};
use super::names::{Names, Namespaces};
use super::operator::Operators;
use crate::Deviation;

pub struct Compiler<'a> {
    pub config: &'a Config,
    pub chains: &'a [Chain<'a>],
    pub defaults: [&'a Actions; Phase::COUNT],
    pub exclusions: Exclusions<'a>,
    pub names: Names,
    pub operators: Operators,
    pub removals: Vec<Removal>,
}

/// The actions that bear on one link.
struct LinkActions<'a> {
    defaults: &'a Actions,
    own: &'a Actions,
    /// From `SecRuleUpdateActionById`.
    updates: Vec<&'a Located<Action>>,
}

impl<'a> Compiler<'a> {
    pub fn rule(&mut self, chain: &Chain<'a>) -> Result<Rule, Diagnostic> {
        let mut rule = Rule {
            id: chain.id,
            at: chain.at().clone(),
            phase: chain.phase,
            links: Vec::new(),
            removed: self.exclusions.remove(chain),
            logs: true,
            needs_message: false,
            jump: Jump::NONE,
        };
        // Effects run from the last link to the head, so the head has the last word.
        for (depth, written) in chain.links.iter().enumerate().rev() {
            let actions = LinkActions {
                defaults: self.defaults[chain.phase as usize],
                own: actions_of(written),
                updates: if depth == 0 { self.exclusions.actions_for(chain) } else { Vec::new() },
            };
            let targets = if depth == 0 { self.exclusions.targets_for(chain) } else { Vec::new() };
            let condition = self.condition(written, &actions, &targets)?;
            let mut link = Link { condition, ..Link::default() };
            self.describe(&mut link, &actions)?;
            for action in actions.in_running_order(self.config) {
                self.act(action, &mut link, &mut rule)?;
            }
            rule.links.insert(0, link);
        }
        if chain.is_unconditional() {
            // A SecAction logs if it has a message, and with `block` even under `nolog`.
            let blocks = actions_of(chain.links[0]).iter().any(|own| own.value == Action::Block);
            rule.logs = blocks || rule.logs && rule.head().message.is_some();
            rule.needs_message = !blocks;
        }
        if chain.is_unfinished() {
            (rule.logs, rule.jump) = (false, Jump::NONE);
            for link in &mut rule.links {
                (link.effects, link.severity) = (Vec::new(), None);
            }
        }
        Ok(rule)
    }

    fn condition(
        &mut self,
        written: &Located<Directive>,
        actions: &LinkActions<'_>,
        target_updates: &[&Located<syntax::Target>],
    ) -> Result<Option<Condition>, Diagnostic> {
        let has = |wanted: Action| actions.own.iter().any(|action| action.value == wanted);
        let mut condition = Condition {
            targets: Vec::new(),
            transformations: actions.transformations(),
            check: Check::Foreign,
            negated: false,
            captures: has(Action::Capture),
            multi_match: has(Action::MultiMatch),
            audience: Audience::Named,
        };
        match &written.value {
            Directive::Rule { targets, operator, .. } => {
                let namespaces = actions.namespaces();
                condition.targets =
                    exclusion::targets(targets, target_updates, &namespaces, &mut self.names)?;
                condition.check = self.operators.compile(operator, &mut self.names, self.config)?;
                condition.negated = operator.value.negated;
                condition.audience = audience(targets);
            }
            Directive::Script(..) => self.needs_lua("SecRuleScript", &written.at),
            _ => return Ok(None),
        }
        Ok(Some(condition))
    }

    fn needs_lua(&mut self, what: &str, at: &Position) {
        self.names.beyond_core.push(at.report(format!("{what} runs a Lua script")));
    }

    /// Fills in what a link logs, and what it sets for each value that matches.
    fn describe(&mut self, link: &mut Link, actions: &LinkActions<'_>) -> Result<(), Diagnostic> {
        let all = actions.defaults.iter().chain(actions.own).chain(actions.updates.iter().copied());
        for Located { value, at } in all {
            match value {
                Action::Message(text) => link.message = Some(self.names.template(text, at)?),
                Action::LogData(text) => link.data = Some(self.names.template(text, at)?),
                Action::Severity(severity) => link.severity = Some(*severity),
                Action::Revision(revision) => link.revision = Some(revision.clone()),
                _ => {}
            }
        }
        for Located { value, at } in actions.own {
            if let Action::SetVar(setvar) = value {
                link.setvars.push(self.setvar(setvar, at)?);
            }
        }
        Ok(())
    }

    fn setvar(&mut self, written: &syntax::SetVar, at: &Position) -> Result<SetVar, Diagnostic> {
        let assignment = match &written.assignment {
            Assignment::Set(value) => Assignment::Set(self.names.template(value, at)?),
            Assignment::Add(value) => Assignment::Add(self.names.template(value, at)?),
            Assignment::Subtract(value) => Assignment::Subtract(self.names.template(value, at)?),
            Assignment::Remove => Assignment::Remove,
        };
        Ok(SetVar { member: self.names.member(written.collection, &written.name, at)?, assignment })
    }

    /// Adds what `action` does after a full match to the link's effects, or to the rule.
    fn act(
        &mut self,
        action: &Located<Action>,
        link: &mut Link,
        rule: &mut Rule,
    ) -> Result<(), Diagnostic> {
        let (names, at) = (&mut self.names, &action.at);
        let effect = match &action.value {
            // In libmodsecurity 3 both pairs of actions work one switch.
            Action::Log(on) | Action::AuditLog(on) => {
                rule.logs = *on;
                None
            }
            Action::Skip(count) => {
                rule.jump.rules = *count as usize;
                None
            }
            Action::SkipAfter(marker) => {
                rule.jump.marker = Some(names.marker(marker));
                None
            }
            Action::Disrupt(disruption) => Some(Effect::Disrupt(match disruption {
                syntax::Disruption::Pass => Disruption::Pass,
                syntax::Disruption::Deny | syntax::Disruption::Drop => Disruption::Deny,
                syntax::Disruption::Allow(scope) => Disruption::Allow(*scope),
                syntax::Disruption::Redirect(url) => Disruption::Redirect(names.template(url, at)?),
            })),
            Action::Status(status) => Some(Effect::Status(*status)),
            Action::SetVar(setvar) => Some(Effect::SetVar(self.setvar(setvar, at)?)),
            Action::ExpireVar(collection, name, seconds) => {
                let member = names.member(*collection, name, at)?;
                Some(Effect::ExpireVar(member, names.template(seconds, at)?))
            }
            Action::OpenCollection(collection, key) => {
                Some(Effect::OpenCollection(*collection, names.template(key, at)?))
            }
            Action::SetEnv(equation) => Some(Effect::SetEnv(names.template(equation, at)?)),
            Action::Exec(_) => {
                self.needs_lua("exec", at);
                Some(Effect::Foreign)
            }
            Action::Control(control) => self.control(control, at)?,
            _ => None,
        };
        link.effects.extend(effect);
        Ok(())
    }

    fn control(&mut self, control: &Control, at: &Position) -> Result<Option<Effect>, Diagnostic> {
        let (rules, target) = match *control {
            Control::RuleEngine(mode) => return Ok(Some(Effect::RuleEngine(mode))),
            Control::RequestBodyAccess(on) => return Ok(Some(Effect::RequestBodyAccess(on))),
            Control::RequestBodyProcessor(processor) => {
                return Ok(Some(Effect::RequestBodyProcessor(processor)));
            }
            // A rule set that writes an audit log does not run in the core.
            Control::AuditEngine(_) | Control::AuditLogParts(..) => return Ok(None),
            Control::ForceRequestBodyVariable(_) => return Ok(None),
            Control::RemoveRules(ref rules) => (rules, None),
            Control::RemoveTarget(ref rules, ref target) => (rules, Some(target)),
        };
        self.removals.push(exclusion::removal(rules, target, self.chains, &mut self.names, at)?);
        Ok(Some(Effect::Remove(self.removals.len() - 1)))
    }
}

impl<'a> LinkActions<'a> {
    /// The actions that run after a full match, with `block` replaced by what it stands for.
    /// A link without `block` never takes the default disruptive action.
    fn in_running_order(&self, config: &Config) -> Vec<&'a Located<Action>> {
        let disrupts = |action: &&Located<Action>| matches!(action.value, Action::Disrupt(_));
        let decides = |action: &&Located<Action>| disrupts(action) || action.value == Action::Block;
        let updates = self.updates.iter().copied();
        let replaced = if config.settings.undone.contains(Deviation::UpdateKeepsDisruption) {
            let transforms = |action: &Action| {
                matches!(action, Action::Transform(_) | Action::ClearTransformations)
            };
            !updates.clone().all(|update| transforms(&update.value))
        } else {
            updates.clone().any(|update| decides(&update))
        };

        let own = self.own.iter().filter(|action| !(replaced && decides(action)));
        let runs_once = |action: &&Located<Action>| !matches!(action.value, Action::SetVar(_));
        let order = (self.defaults.iter().filter(|action| !decides(action)))
            .chain(updates)
            .chain(own.clone().filter(|action| !disrupts(action)).filter(runs_once))
            .chain(own.rev().find(disrupts));
        let resolve = |action: &'a Located<Action>| match action.value {
            Action::Block => self.defaults.iter().filter(disrupts).collect(),
            _ => vec![action],
        };
        order.flat_map(resolve).collect()
    }

    /// `t:none` drops what precedes it, except that one in an update spares the rule's own.
    fn transformations(&self) -> Vec<Transformation> {
        let since_none = |actions: &mut dyn Iterator<Item = &Located<Action>>| {
            let mut chain = Vec::new();
            actions.for_each(|action| match action.value {
                Action::Transform(transformation) => chain.push(transformation),
                Action::ClearTransformations => chain.clear(),
                _ => {}
            });
            chain
        };
        let own = since_none(&mut self.defaults.iter().chain(self.own));
        [own, since_none(&mut self.updates.iter().copied())].concat()
    }

    fn namespaces(&self) -> Namespaces {
        let actions = self.own.iter().chain(self.updates.iter().copied());
        let namespaces = actions.filter_map(|action| match &action.value {
            Action::Namespace(prefix, uri) => Some((prefix.clone(), uri.clone())),
            _ => None,
        });
        namespaces.collect()
    }
}

fn audience(targets: &[Located<syntax::Target>]) -> Audience {
    let inspected = targets.iter().filter(|target| target.value.mode == TargetMode::Inspect);
    let audiences = inspected.map(|target| match target.value.selection {
        syntax::Selection { variable: Variable::RequestBody, .. } => Audience::RequestBody,
        syntax::Selection { variable: Variable::ResponseBody, .. } => Audience::ResponseBody,
        syntax::Selection { key: Some(syntax::Key::Name(_)), .. } => Audience::Named,
        syntax::Selection { variable, .. } if variable.is_collection() => Audience::Collections,
        _ => Audience::Named,
    });
    audiences.max().unwrap_or(Audience::Named)
}
