//! Reads variables, wherever they live, and expands macros.

use std::os::unix::ffi::OsStrExt;

use weir_seclang::Variable;

use super::State;
use crate::hash_order::hash_order;
use crate::input::{self, Inputs};
use crate::rules::Rules;
use crate::rules::model::{Key, Link, Piece, Rule, Selection, Template};
use crate::scoring::score_variable;
use crate::store::{Record, Store};
use crate::{Deviation, Influences, Pairs, clock};

/// `MODSEC_BUILD` of the release whose behaviour the core has.
const LIBRARY_BUILD: &[u8] = b"030014100";

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub rules: &'a Rules,
    pub inputs: &'a Inputs,
    pub state: &'a State,
    pub store: Option<&'a Store>,
    /// What `RULE` describes: a chain, and the depth of the link that reads it.
    pub rule: Option<(&'a Rule, usize)>,
}

impl<'a> View<'a> {
    pub fn of_rule(self, rule: &'a Rule, depth: usize) -> Self {
        Self { rule: Some((rule, depth)), ..self }
    }

    /// Appends the template's text to `out`. A macro stands for the first value that it selects.
    pub fn expand(&self, template: &Template, out: &mut Vec<u8>) {
        for piece in &template.0 {
            match piece {
                Piece::Text(text) => out.extend_from_slice(text),
                Piece::Macro(selection) => {
                    let mut is_first = true;
                    self.select(selection, &mut |_, value| {
                        if std::mem::take(&mut is_first) {
                            out.extend_from_slice(value);
                        }
                    });
                }
            }
        }
    }

    pub fn expanded(&self, template: &Template) -> Vec<u8> {
        let mut text = Vec::new();
        self.expand(template, &mut text);
        text
    }

    pub fn record(&self, collection: Variable) -> Record<'a> {
        Record { collection, app: &self.rules.config.app, key: self.state.record_key(collection) }
    }

    /// Passes the key and value of each selected member to `each`. A single value has no key.
    pub fn select(&self, selection: &Selection, each: &mut impl FnMut(&[u8], &[u8])) {
        let Selection { variable, key } = selection;
        match (*variable, key) {
            (_, Key::Slot(slot, name)) => {
                self.state.tx.get(*slot).into_iter().for_each(|v| each(name, v))
            }
            (_, Key::Expanded(name)) => {
                let name = self.expanded(name);
                let key = if name.is_empty() { Key::All } else { Key::Name(name) };
                self.select(&Selection { variable: *variable, key }, each);
            }
            (Variable::Xml, Key::XPath(xpath, expression)) => {
                self.inputs.xml(*xpath).iter().for_each(|(_, value)| each(expression, value));
            }
            (Variable::Xml, _) => each(b"", b"[XML document tree]"),
            (Variable::Tx, _) => self.select_tx(key, each),
            (Variable::MatchedVars | Variable::MatchedVarsNames, _) => {
                self.select_from(&self.state.matched, selection, each);
            }
            (Variable::Geo, _) => self.select_from(&self.state.geo, selection, each),
            (Variable::Env, Key::Name(name)) if score_variable(name).is_some() => {
                self.note(|read| read.environment = true);
                if let Some((scores, index)) = self.state.scores.zip(score_variable(name)) {
                    each(name, itoa::Buffer::new().format(scores.to_array()[index]).as_bytes());
                }
            }
            (variable, _) if !variable.is_collection() => self.single_value(variable, each),
            (variable, _) if input::provides(variable) => {
                self.select_from(self.inputs.pairs(variable), selection, each);
            }
            (variable, Key::Name(name)) if variable.is_persistent() => {
                let mut value = Vec::new();
                let record = self.record(variable);
                let is_there = self.store.is_some_and(|store| store.get(record, name, &mut value));
                self.note_collection(is_there);
                if is_there {
                    each(name, &value);
                }
            }
            (variable, _) => self.select_from(&self.gather(variable), selection, each),
        }
    }

    fn note(&self, change: impl FnOnce(&mut Influences)) {
        let mut read = self.state.influences.get();
        change(&mut read);
        self.state.influences.set(read);
    }

    fn note_collection(&self, has_value: bool) {
        self.note(|read| read.collection = true);
        self.note(|read| read.stored_value |= has_value);
    }

    fn select_from(
        &self,
        pairs: &Pairs,
        selection: &Selection,
        each: &mut impl FnMut(&[u8], &[u8]),
    ) {
        let visit = |index| {
            let (key, value) = pairs.get(index);
            if selection.key.takes(key) {
                each(key, if selection.variable.names_of().is_some() { key } else { value });
            }
        };
        if !self.rules.config.settings.undone.contains(Deviation::CollectionOrder) {
            (0..pairs.len()).for_each(visit);
        } else if let Key::Name(_) = selection.key {
            hash_order(pairs).into_iter().for_each(visit);
        } else {
            hash_order(pairs).into_iter().rev().for_each(visit);
        }
    }

    fn select_tx(&self, key: &Key, each: &mut impl FnMut(&[u8], &[u8])) {
        let (tx, slots) = (&self.state.tx, &self.rules.slots);
        match key {
            Key::Name(name) => {
                if let Some(value) = tx.find(name, slots).and_then(|slot| tx.get(slot)) {
                    each(name, value);
                }
            }
            Key::Pattern(pattern) => (tx.iter(slots.matching(pattern).iter().copied(), slots))
                .filter(|(name, _)| key.takes(name))
                .for_each(|(name, value)| each(name, value)),
            _ => tx.iter(0..slots.len(), slots).for_each(|(name, value)| each(name, value)),
        }
    }

    /// The members of a collection that is not kept as pairs.
    fn gather(&self, variable: Variable) -> Pairs {
        let mut pairs = Pairs::default();
        match (variable, self.rule, self.store) {
            (Variable::Rule, Some((rule, depth)), _) => self.describe(rule, depth, &mut pairs),
            (Variable::Env, ..) => {
                self.note(|read| read.environment = true);
                let own =
                    self.state.environment.iter().rev().map(|(n, v)| (n.to_vec(), v.to_vec()));
                let inherited = std::env::vars_os()
                    .map(|(name, value)| (name.as_bytes().to_vec(), value.as_bytes().to_vec()));
                for (name, value) in own.chain(inherited) {
                    if pairs.iter().all(|(known, _)| known != name) {
                        pairs.push(&name, &value);
                    }
                }
            }
            (_, _, Some(store)) if variable.is_persistent() => {
                store.all(self.record(variable), &mut pairs);
                self.note_collection(!pairs.is_empty());
            }
            _ => {}
        }
        pairs
    }

    /// `RULE`. A link lacking a property has that of the nearest link before it. In a
    /// `SecAction` it is empty.
    fn describe(&self, rule: &Rule, depth: usize, pairs: &mut Pairs) {
        if rule.links[depth].condition.is_none() {
            return;
        }
        let outside = View { rule: None, ..*self };
        let expanded = |text: &Option<Template>| text.as_ref().map(|text| outside.expanded(text));
        type Property<'f> = &'f dyn Fn(&Link) -> Option<Vec<u8>>;
        let properties: [(&str, Property<'_>); 5] = [
            ("id", &|_| Some(rule.id.to_string().into())),
            ("rev", &|link| link.revision.clone()),
            ("severity", &|link| link.severity.map(|severity| severity.to_string().into())),
            ("logdata", &|link| expanded(&link.data)),
            ("msg", &|link| expanded(&link.message)),
        ];
        for (name, property) in properties {
            if let Some(value) = rule.links[..=depth].iter().rev().find_map(property) {
                pairs.push(name.as_bytes(), &value);
            }
        }
    }

    fn single_value(&self, variable: Variable, each: &mut impl FnMut(&[u8], &[u8])) {
        let state = self.state;
        let composed;
        let value: &[u8] =
            match variable {
                _ if input::provides(variable) && !self.inputs.has_value(variable) => return,
                Variable::UniqueId => {
                    self.note(|read| read.time = true);
                    self.inputs.scalar(variable)
                }
                _ if input::provides(variable) => self.inputs.scalar(variable),
                Variable::MatchedVar => state.matched.last().map_or(b"", |(_, value)| value),
                Variable::MatchedVarName => state.matched.last().map_or(b"", |(name, _)| name),
                Variable::MscPcreError | Variable::MscPcreLimitsExceeded => {
                    if state.exhausted_budget { b"1" } else { b"0" }
                }
                Variable::ModsecBuild => {
                    self.note(|read| read.environment = true);
                    LIBRARY_BUILD
                }
                Variable::SessionId => state.record_key(Variable::Session),
                Variable::UserId => state.record_key(Variable::User),
                Variable::WebAppId => &self.rules.config.app,
                _ => {
                    self.note(|read| read.time |= variable != Variable::HighestSeverity);
                    composed = match variable {
                        Variable::HighestSeverity => state.highest_severity.to_string(),
                        Variable::Duration => {
                            let elapsed = state.started.map(|started| started.elapsed());
                            format!("{:.6}", elapsed.unwrap_or_default().as_secs_f64())
                        }
                        _ => clock::read(variable),
                    };
                    composed.as_bytes()
                }
            };
        each(b"", value);
    }
}
