//! What rules do when they match.

use std::mem;

use weir_seclang::{Assignment, EngineMode, Phase, Variable};

use super::{Evaluator, State};
use crate::operator::compare::small_number;
use crate::rules::model::{Disruption, Effect, Key, Link, Rule, Selection, SetVar, Template};
use crate::{Block, Deviation, Hit, LogEntry};

/// How much of a rule's `logdata`, and of a target's name, is kept.
const LOGGED_BYTES: usize = 512;

impl Evaluator<'_> {
    /// Runs the link's own `setvar` actions.
    pub(super) fn setvars(&mut self, rule: &Rule, depth: usize) {
        for setvar in &rule.links[depth].setvars {
            self.setvar(setvar, rule, depth);
        }
    }

    /// Does all that waits for the whole chain to match, from its last link to its head.
    pub(super) fn conclude(&mut self, rule: &Rule) {
        for (depth, link) in rule.links.iter().enumerate().rev() {
            self.note_severity(link);
            for effect in &link.effects {
                self.effect(effect, rule, depth);
            }
        }
        if let State { block: Some(block), lift: Some(lift), scores, .. } = self.state
            && lift.lifts(rule.id, block.status, *scores)
        {
            (self.state.block, self.state.status) = (None, None);
        }
        self.state.jump = rule.jump;
        let is_logged = rule.head().condition.as_ref().is_some_and(|head| head.multi_match);
        let is_due = match self.state.block {
            Some(_) => rule.phase != Phase::Logging || !self.undoes(Deviation::LateDenialLogged),
            None => rule.logs,
        };
        if is_due && !is_logged {
            self.log(rule);
        }
    }

    pub(super) fn note_severity(&mut self, link: &Link) {
        let highest = &mut self.state.highest_severity;
        *highest = link.severity.map_or(*highest, |severity| severity.min(*highest));
    }

    pub(super) fn log(&mut self, rule: &Rule) {
        let view = self.view().of_rule(rule, 0);
        let text = |pick: fn(&Link) -> Option<&Template>| {
            rule.links.iter().find_map(pick).map(|text| view.expanded(text)).unwrap_or_default()
        };
        let start = |bytes: &[u8]| bytes[..bytes.len().min(LOGGED_BYTES)].to_vec();
        let matched = self.state.matched.last().filter(|_| rule.head().condition.is_some());
        let entry = LogEntry {
            rule: Some(rule.id),
            message: text(|link| link.message.as_ref()),
            data: start(&text(|link| link.data.as_ref())),
            target: matched.map(|(name, _)| start(name)).unwrap_or_default(),
            severity: rule.links.iter().find_map(|link| link.severity),
            hits: self.hits(),
        };
        self.buffers.spans.clear();
        if !(rule.needs_message && entry.message.is_empty()) || self.state.block.is_some() {
            self.state.log.push(entry);
        }
    }

    fn hits(&self) -> Vec<Hit> {
        let (matched, spans) = (&self.state.matched, &self.buffers.spans);
        let own = (matched.len().saturating_sub(spans.len())..matched.len()).zip(spans);
        let hits = own.filter_map(|(index, span)| {
            let (name, value) = matched.get(index);
            Hit::new(name, value, span.clone())
        });
        hits.take(Hit::MOST).collect()
    }

    fn effect(&mut self, effect: &Effect, rule: &Rule, depth: usize) {
        match effect {
            Effect::Disrupt(disruption) if self.state.mode == EngineMode::On => {
                self.disrupt(disruption);
            }
            Effect::Disrupt(_) => {}
            Effect::Status(status) => {
                self.state.status = Some(*status);
                self.state.block.iter_mut().for_each(|block| block.status = *status);
            }
            Effect::SetVar(setvar) => self.setvar(setvar, rule, depth),
            Effect::ExpireVar(..) if self.undoes(Deviation::VariablesExpire) => {}
            Effect::ExpireVar(member, seconds) => self.expire(member, seconds),
            Effect::OpenCollection(collection, key) => {
                self.with_text(key, |this, key| this.state.open_record(*collection, key));
            }
            Effect::SetEnv(equation) => self.with_text(equation, |this, equation| {
                let mut sides = equation.splitn(2, |&byte| byte == b'=');
                let name = sides.next().unwrap_or_default();
                this.state.environment.push(name, sides.next().unwrap_or_default());
            }),
            Effect::RuleEngine(mode) => self.state.mode = *mode,
            Effect::RequestBodyAccess(on) => self.state.request_body_access = *on,
            Effect::RequestBodyProcessor(processor) => self.inputs.set_processor(*processor),
            Effect::Remove(index) => {
                let removal = &self.rules.removals[*index];
                if removal.target.is_none() {
                    self.state.removed.union_with(&removal.rules);
                }
                self.state.removals.push(*index);
            }
            Effect::Foreign => unreachable!("the core refuses rules that only the library can run"),
        }
    }

    fn with_text(&mut self, template: &Template, then: impl FnOnce(&mut Self, &[u8])) {
        let mut text = mem::take(&mut self.buffers.text);
        text.clear();
        self.view().expand(template, &mut text);
        then(self, &text);
        self.buffers.text = text;
    }

    fn disrupt(&mut self, disruption: &Disruption) {
        // To libmodsecurity, 200 is the status that has not been set.
        let status = self.state.status.filter(|&status| status != 200);
        match disruption {
            Disruption::Pass => (self.state.status, self.state.block) = (None, None),
            Disruption::Allow(scope) => self.state.allow = Some(*scope),
            Disruption::Deny => {
                self.state.block = Some(Block { status: status.unwrap_or(403), location: None });
            }
            Disruption::Redirect(url) => {
                let status = status.filter(|status| (301..=307).contains(status)).unwrap_or(302);
                self.state.block =
                    Some(Block { status, location: Some(self.view().expanded(url)) });
            }
        }
    }

    fn setvar(&mut self, setvar: &SetVar, rule: &Rule, depth: usize) {
        let (mut name, mut operand) =
            (mem::take(&mut self.buffers.name), mem::take(&mut self.buffers.text));
        name.clear();
        operand.clear();
        let view = self.view().of_rule(rule, depth);
        match &setvar.member.key {
            Key::Expanded(template) => view.expand(template, &mut name),
            Key::Name(written) => name.extend_from_slice(written),
            _ => {}
        }
        if let Some(template) = setvar.operand() {
            view.expand(template, &mut operand);
        }
        let delta = || match setvar.assignment {
            Assignment::Subtract(_) => small_number(&operand).wrapping_neg(),
            _ => small_number(&operand),
        };

        if setvar.member.variable == Variable::Tx {
            if let Some(lift) = &mut self.state.lift {
                lift.wrote(rule.id, setvar.member.key.name().unwrap_or(&name), &operand);
            }
            let tx = &mut self.state.tx;
            let slot = match setvar.member.key {
                Key::Slot(slot, _) => slot,
                _ => tx.slot(&name, &self.rules.slots),
            };
            match setvar.assignment {
                Assignment::Set(_) => tx.set(slot, &operand),
                Assignment::Remove => tx.remove(slot),
                Assignment::Add(_) | Assignment::Subtract(_) => {
                    let sum = tx.get(slot).map_or(0, small_number).wrapping_add(delta());
                    tx.set(slot, itoa::Buffer::new().format(sum).as_bytes());
                }
            }
        } else if let Some(store) = self.store {
            let record = view.record(setvar.member.variable);
            match setvar.assignment {
                Assignment::Set(_) => store.set(record, &name, &operand),
                Assignment::Remove => store.remove(record, &name),
                Assignment::Add(_) | Assignment::Subtract(_) => store.add(record, &name, delta()),
            }
        }
        (self.buffers.name, self.buffers.text) = (name, operand);
    }

    fn expire(&self, member: &Selection, seconds: &Template) {
        let view = self.view();
        let name = match &member.key {
            Key::Expanded(template) => view.expanded(template),
            key => key.name().unwrap_or_default().to_vec(),
        };
        let seconds = view.expanded(seconds);
        if let Some(store) = self.store.filter(|_| member.variable.is_persistent())
            && seconds.iter().all(u8::is_ascii_digit)
        {
            store.expire(
                view.record(member.variable),
                &name,
                small_number(&seconds).unsigned_abs(),
            );
        }
    }
}
