//! Scores the values of one request as they arrive.

use std::sync::Arc;

use weir_seclang::{EngineMode, Variable};

use super::{Assessment, Model, Opinion, SCORE_RULE, ScoreMode, Scorer, Scores};
use crate::eval::State;
use crate::input::{Inputs, Wanted, XPath};
use crate::learning::Memory;
use crate::{Block, Hit, LogEntry};

/// The collections whose values are scored, and those whose names are.
const COLLECTIONS: [Variable; 6] = [
    Variable::Args,
    Variable::ArgsNames,
    Variable::RequestCookies,
    Variable::RequestCookiesNames,
    Variable::RequestHeaders,
    Variable::Files,
];
/// How much is scored of a body without a parser. Parsed ones have limits of their own.
const LONGEST_TEXT: usize = 2 << 20;
/// Masking takes a short match for an attack's own text, and shows it. A window may be anything.
const SHORTEST_SPAN: usize = 48;
/// As `CRITICAL`.
const SEVERITY: u8 = 2;

pub struct Tally {
    scorer: Arc<Scorer>,
    memory: Arc<Memory>,
    /// By collection, how many members have been scored.
    taken: [usize; COLLECTIONS.len()],
    /// By the model that counts, and by the shadow.
    worst: [Scores; 2],
    flagged: Vec<Hit>,
    has_logged: bool,
    has_blocked: bool,
}

impl Tally {
    pub fn new(scorer: Arc<Scorer>, memory: Arc<Memory>) -> Self {
        let (taken, flagged, has_logged, has_blocked) = Default::default();
        Self { scorer, memory, taken, worst: [Scores::CLEAN; 2], flagged, has_logged, has_blocked }
    }

    /// Adds what it reads. `REQUEST_BODY` is left to the rules, for keeping it stops the streaming of uploads.
    pub fn wants(wanted: &mut Wanted) {
        wanted.variables.extend(COLLECTIONS);
        wanted.variables.extend([Variable::RequestFilename, Variable::ReqbodyProcessor]);
    }

    pub fn reset(&mut self) {
        (self.taken, self.has_logged, self.has_blocked) = Default::default();
        self.worst = [Scores::CLEAN; 2];
        self.flagged.clear();
    }

    /// Scores the request line and the headers.
    pub fn head(&mut self, inputs: &Inputs, state: &mut State) {
        let path = Variable::RequestFilename;
        self.add(path, b"", inputs.scalar(path), state);
        self.collections(inputs, state);
    }

    /// Scores what the body has added. That of XML is what the rules' `xpaths` select.
    pub fn body(&mut self, inputs: &Inputs, xpaths: &[XPath], state: &mut State) {
        for (index, XPath { expression, .. }) in xpaths.iter().enumerate() {
            for (_, value) in inputs.xml(index).iter() {
                self.add(Variable::Xml, expression, value, state);
            }
        }
        let text = inputs.scalar(Variable::RequestBody);
        if !text.is_empty() && is_plain_text(inputs) {
            self.add(Variable::RequestBody, b"", &text[..text.len().min(LONGEST_TEXT)], state);
        }
        self.collections(inputs, state);
    }

    fn collections(&mut self, inputs: &Inputs, state: &mut State) {
        for (number, variable) in COLLECTIONS.into_iter().enumerate() {
            let members = inputs.pairs(variable);
            for index in std::mem::replace(&mut self.taken[number], members.len())..members.len() {
                let (key, value) = members.get(index);
                // Its parts are scored, each under a name that an exclusion can give.
                if !(variable == Variable::RequestHeaders && key.eq_ignore_ascii_case(b"cookie")) {
                    self.add(variable, key, variable.names_of().map_or(value, |_| key), state);
                }
            }
        }
        state.scores = (!state.exemptions.removes_score()).then_some(self.worst[0]);
    }

    fn add(&mut self, variable: Variable, key: &[u8], value: &[u8], state: &State) {
        if value.is_empty() || state.exemptions.hides_from_score(variable, key) {
            return;
        }
        let Scorer { settings, model, shadow } = &*self.scorer;
        let is_cookie = variable.names_of().unwrap_or(variable) == Variable::RequestCookies;
        let score = |model| match self.memory.score(model, value) {
            scores if is_cookie => Scores::from_array(scores.to_array().map(for_cookie)),
            scores => scores,
        };
        let scores = score(model);
        self.worst[0] = self.worst[0].worst(scores);
        if let Some(shadow) = shadow {
            self.worst[1] = self.worst[1].worst(score(shadow));
        }
        if scores.overall <= settings.threshold && self.flagged.len() < Hit::MOST {
            self.flagged.extend(hit(model, variable, key, value));
        }
    }

    /// Logs or blocks a request that is flagged, and that the rules have passed.
    pub fn judge(&mut self, state: &mut State) {
        let Some(first) = self.flagged.first() else { return };
        let Scores { overall, sqli, xss, rce } = self.worst[0];
        let message = format!("Attack score {overall} (SQLi {sqli}, XSS {xss}, RCE {rce})");
        state.log.push(LogEntry {
            rule: Some(SCORE_RULE),
            message: message.into_bytes(),
            data: Vec::new(),
            target: first.target.clone(),
            severity: Some(SEVERITY),
            hits: std::mem::take(&mut self.flagged),
        });
        self.has_logged = true;
        self.has_blocked =
            self.scorer.settings.mode == ScoreMode::Block && state.mode == EngineMode::On;
        state.block = self.has_blocked.then_some(Block { status: 403, location: None });
    }

    pub fn assessment(&self, lifted: Option<u16>) -> Assessment {
        let Scorer { settings, model, shadow } = &*self.scorer;
        let opinion = |model: &Model, scores: Scores| {
            let is_flagged = scores.overall <= settings.threshold;
            Opinion { model: model.version(), scores, is_flagged }
        };
        Assessment {
            opinion: opinion(model, self.worst[0]),
            shadow: shadow.as_ref().map(|shadow| opinion(shadow, self.worst[1])),
            has_logged: self.has_logged,
            has_blocked: self.has_blocked,
            lifted,
        }
    }
}

/// A wrong verdict on a cookie comes again with each request, and locks its visitor out. So the odds
/// that one is clean count 16 times.
fn for_cookie(score: u8) -> u8 {
    let (clean, malicious) = (16 * u32::from(score - 1), u32::from(99 - score));
    1 + (98 * clean / (clean + malicious)) as u8
}

/// Whether the body has no parser, and does not claim to be binary.
fn is_plain_text(inputs: &Inputs) -> bool {
    let mut headers = inputs.pairs(Variable::RequestHeaders).iter();
    let kind = headers.find(|(name, _)| name.eq_ignore_ascii_case(b"content-type"));
    let is_text = |kind: &[u8]| kind.get(..5).is_some_and(|it| it.eq_ignore_ascii_case(b"text/"));
    inputs.scalar(Variable::ReqbodyProcessor).is_empty() && kind.is_none_or(|(_, it)| is_text(it))
}

#[cold]
fn hit(model: &Model, variable: Variable, key: &[u8], value: &[u8]) -> Option<Hit> {
    let colon: &[u8] = if key.is_empty() { b"" } else { b":" };
    let target = [variable.name().as_bytes(), colon, key].concat();
    let window = model.worst_window(value);
    let end = window.end.max(SHORTEST_SPAN);
    Hit::new(
        &target,
        value,
        (end <= value.len()).then(|| window.start.min(end - SHORTEST_SPAN)..end),
    )
}
