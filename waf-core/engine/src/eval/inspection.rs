//! The course of a transaction: which phases run, and what ends it.

use std::sync::Arc;
use std::time::Instant;

use weir_seclang::{Allow, EngineMode, Phase, Variable};

use super::{Buffers, Evaluator, Runnable, Schedule, State};
use crate::input::Inputs;
use crate::learning::Memory;
use crate::scoring::{Assessment, Lift, Scorer, Tally};
use crate::{
    Deviation, Influences, LogEntry, Overlay, Refusal, Request, Response, Transaction, Verdict,
};

/// A transaction in the core or the interpreter, which differ in their schedule alone.
pub struct Inspection<S> {
    runnable: Arc<Runnable>,
    inputs: Inputs,
    state: State,
    buffers: Buffers,
    schedule: S,
    /// None unless the site has the attack score.
    tally: Option<Tally>,
    reads_duration: bool,
    /// From the request's head, to be acted on once phase 1 has had its say.
    refusal: Option<Refusal>,
}

impl<S: Schedule> Inspection<S> {
    pub(crate) fn new(runnable: Arc<Runnable>, schedule: S) -> Self {
        let rules = &runnable.rules;
        Self {
            inputs: Inputs::new(rules.config.settings.clone(), &rules.wanted),
            state: State::new(rules),
            buffers: Buffers::default(),
            reads_duration: rules.wanted.variables.contains(&Variable::Duration),
            refusal: None,
            tally: None,
            schedule,
            runnable,
        }
    }

    /// Has it score its requests, with the help of a site's cache.
    pub(crate) fn score_with(&mut self, scorer: &Arc<Scorer>, memory: Arc<Memory>) {
        let rules = &self.runnable.rules;
        let mut wanted = rules.wanted.clone();
        Tally::wants(&mut wanted);
        self.inputs = Inputs::new(rules.config.settings.clone(), &wanted);
        self.state.lift = Lift::new(scorer, &rules.slots);
        self.tally = Some(Tally::new(scorer.clone(), memory));
    }

    pub(crate) fn schedule_mut(&mut self) -> &mut S {
        &mut self.schedule
    }

    /// Whether the engine is still on, and no `allow` reaches as far as `phase`.
    fn would_run(&self, phase: Phase) -> bool {
        self.state.mode != EngineMode::Off
            && match self.state.allow {
                Some(Allow::Transaction) => phase == Phase::Logging,
                Some(Allow::Request) => phase > Phase::RequestBody,
                Some(Allow::Phase) | None => true,
            }
    }

    fn run(&mut self, phase: Phase) {
        if self.would_run(phase) && self.state.block.is_none() {
            self.state.allow = None;
            let Runnable { rules, store, .. } = &*self.runnable;
            let Self { inputs, state, buffers, .. } = self;
            let mut evaluator = Evaluator { rules, inputs, state, buffers, store: store.as_ref() };
            self.schedule.run(phase, &mut evaluator);
        }
    }

    fn verdict(&mut self, refusal: Option<Refusal>) -> Verdict {
        if let Some(refusal) = refusal {
            self.state.refuse(refusal);
        }
        self.state.block.take().map_or(Verdict::Pass, Verdict::Block)
    }

    fn inspects_request_body(&self) -> bool {
        (self.state.request_body_access || self.reads_bodies_regardless())
            && self.state.mode != EngineMode::Off
    }

    fn reads_bodies_regardless(&self) -> bool {
        self.runnable.rules.config.settings.undone.contains(Deviation::BodyAccessOff)
    }
}

impl<S: Schedule> Transaction for Inspection<S> {
    fn exclude(&mut self, overlay: &Arc<Overlay>) {
        self.state.exemptions.set_overlay(overlay);
    }

    fn request_headers(&mut self, request: &Request<'_>) -> Verdict {
        let State { exemptions, removed, .. } = &mut self.state;
        exemptions.begin(request);
        exemptions.removed().for_each(|rules| removed.union_with(rules));
        self.state.started = self.reads_duration.then(Instant::now);
        self.refusal = self.inputs.request_head(request);
        self.tally.iter_mut().for_each(|tally| tally.head(&self.inputs, &mut self.state));
        self.run(Phase::Connection);
        self.run(Phase::RequestHeaders);
        self.verdict(None)
    }

    fn wants_request_body(&self) -> bool {
        self.inspects_request_body() && self.inputs.wants_request_body()
    }

    fn request_body(&mut self, chunk: &[u8]) -> Verdict {
        let refusal = self.wants_request_body().then(|| self.inputs.request_body(chunk));
        self.verdict(refusal.flatten())
    }

    fn request_end(&mut self) -> Verdict {
        let mut refusal = self.refusal.take();
        if self.inspects_request_body() {
            refusal = refusal.or(self.inputs.request_end());
            if let Some(tally) = &mut self.tally {
                tally.body(&self.inputs, &self.runnable.rules.wanted.xpaths, &mut self.state);
            }
            if self.state.request_body_access {
                self.run(Phase::RequestBody);
            }
        }
        // What an `allow` exempts from the rules need not have been readable to them.
        let is_exempt = matches!(self.state.allow, Some(Allow::Request | Allow::Transaction));
        let refusal = refusal.filter(|_| !is_exempt);
        let has_passed = self.state.block.is_none() && refusal.is_none();
        if has_passed && self.state.allow.is_none() && self.state.mode != EngineMode::Off {
            self.tally.iter_mut().for_each(|tally| tally.judge(&mut self.state));
        }
        self.verdict(refusal)
    }

    fn may_inspect_response_body(&self) -> bool {
        self.runnable.rules.config.response_body_access && self.would_run(Phase::ResponseBody)
    }

    fn response_headers(&mut self, response: &Response<'_>) -> Verdict {
        self.inputs.response_head(response);
        self.run(Phase::ResponseHeaders);
        self.verdict(None)
    }

    fn wants_response_body(&self) -> bool {
        (self.may_inspect_response_body() || self.reads_bodies_regardless())
            && self.inputs.wants_response_body()
    }

    fn response_body(&mut self, chunk: &[u8]) -> Verdict {
        let refusal = self.wants_response_body().then(|| self.inputs.response_body(chunk));
        self.verdict(refusal.flatten())
    }

    fn response_end(&mut self) -> Verdict {
        let has_access =
            self.runnable.rules.config.response_body_access && self.state.mode != EngineMode::Off;
        let is_read = self.would_run(Phase::ResponseBody) || self.reads_bodies_regardless();
        if has_access && is_read && self.inputs.inspects_response_body() {
            self.inputs.response_end();
            self.run(Phase::ResponseBody);
        }
        self.verdict(None)
    }

    fn finish(&mut self, status: Option<u16>) {
        if let Some(status) = status {
            self.inputs.set_status(status);
        }
        self.run(Phase::Logging);
    }

    fn log(&self) -> &[LogEntry] {
        &self.state.log
    }

    fn is_partial(&self) -> bool {
        self.schedule.is_partial()
    }

    fn influences(&self) -> Option<Influences> {
        Some(self.state.influences.get())
    }

    fn assessment(&self) -> Option<Assessment> {
        self.state.scores?;
        Some(self.tally.as_ref()?.assessment(self.state.lifted()))
    }

    fn reset(&mut self) {
        self.tally.iter_mut().for_each(Tally::reset);
        self.inputs.reset();
        self.state.reset(&self.runnable.rules);
        self.buffers.reset();
        self.schedule.reset();
        self.refusal = None;
    }
}
