//! What rules change in the course of a transaction.

use std::cell::Cell;
use std::time::Instant;

use fixedbitset::FixedBitSet;
use weir_seclang::{Allow, EngineMode, Variable};

use super::tx::Tx;
use crate::rules::Rules;
use crate::rules::model::Jump;
use crate::scoring::{Lift, Scores};
use crate::{Block, Exemptions, Influences, LogEntry, Pairs, Refusal};

pub struct State {
    pub tx: Tx,
    /// `MATCHED_VARS`: each match since a condition last failed. The newest is `MATCHED_VAR`.
    pub matched: Pairs,
    pub mode: EngineMode,
    pub request_body_access: bool,
    /// The rules, by index, that directives, exclusions or `ctl` have removed.
    pub removed: FixedBitSet,
    /// The indices of the removals that have run.
    pub removals: Vec<usize>,
    pub exemptions: Exemptions,
    pub jump: Jump,
    pub allow: Option<Allow>,
    /// From a `status` action. It stays until a `pass`, even for a later rule's `deny`.
    pub status: Option<u16>,
    pub block: Option<Block>,
    pub log: Vec<LogEntry>,
    pub highest_severity: u8,
    pub exhausted_budget: bool,
    pub geo: Pairs,
    /// From `setenv`. Unlike the process's environment, it ends with the transaction.
    pub environment: Pairs,
    /// Each persistent collection's name with the key that selects its record, newest last.
    records: Pairs,
    /// Taken only if a rule reads `DURATION`.
    pub started: Option<Instant>,
    pub influences: Cell<Influences>,
    /// Those of the request so far, if it is scored.
    pub scores: Option<Scores>,
    pub lift: Option<Lift>,
}

impl State {
    pub fn new(rules: &Rules) -> Self {
        let mut state = Self {
            tx: Tx::new(&rules.slots),
            matched: Pairs::default(),
            mode: rules.config.mode,
            request_body_access: rules.config.request_body_access,
            removed: rules.removed.clone(),
            removals: Vec::new(),
            exemptions: Exemptions::default(),
            jump: Jump::NONE,
            allow: None,
            status: None,
            block: None,
            log: Vec::new(),
            highest_severity: 0,
            exhausted_budget: false,
            geo: Pairs::default(),
            environment: Pairs::default(),
            records: Pairs::default(),
            started: None,
            influences: Cell::default(),
            scores: None,
            lift: None,
        };
        state.reset(rules);
        state
    }

    pub fn reset(&mut self, rules: &Rules) {
        self.tx.reset();
        for pairs in [&mut self.matched, &mut self.geo, &mut self.environment, &mut self.records] {
            pairs.reset();
        }
        self.mode = rules.config.mode;
        self.request_body_access = rules.config.request_body_access;
        self.removed.clone_from(&rules.removed);
        self.removals.clear();
        self.jump = Jump::NONE;
        (self.allow, self.status, self.block) = (None, None, None);
        self.log.clear();
        self.highest_severity = u8::MAX;
        self.exhausted_budget = false;
        self.influences.take();
        self.scores = None;
        self.lift.iter_mut().for_each(Lift::reset);
    }

    /// Becomes a copy of `other`, in the buffers that it has.
    pub fn copy_from(&mut self, other: &Self) {
        self.tx.copy_from(&other.tx);
        let own = [&mut self.matched, &mut self.geo, &mut self.environment, &mut self.records];
        let others = [&other.matched, &other.geo, &other.environment, &other.records];
        for (pairs, others) in own.into_iter().zip(others) {
            pairs.clear();
            pairs.append(others);
        }
        self.removed.clone_from(&other.removed);
        self.removals.clone_from(&other.removals);
        self.exemptions.clone_from(&other.exemptions);
        self.block.clone_from(&other.block);
        self.log.clone_from(&other.log);
        self.influences.clone_from(&other.influences);
        self.lift.clone_from(&other.lift);
        Self {
            mode: self.mode,
            request_body_access: self.request_body_access,
            jump: self.jump,
            allow: self.allow,
            status: self.status,
            highest_severity: self.highest_severity,
            exhausted_budget: self.exhausted_budget,
            started: self.started,
            scores: self.scores,
            // Named, so that a new field cannot be forgotten here.
            tx: _,
            matched: _,
            geo: _,
            environment: _,
            records: _,
            removed: _,
            removals: _,
            exemptions: _,
            block: _,
            log: _,
            influences: _,
            lift: _,
        } = *other;
    }

    /// The status of the block that was lifted, if one was.
    pub fn lifted(&self) -> Option<u16> {
        self.lift.as_ref()?.lifted
    }

    /// Whether a `ctl` or an exclusion may have taken targets from the rule at `index`.
    pub fn is_narrowed(&self, index: usize, rules: &Rules) -> bool {
        self.removals.iter().any(|&removal| rules.removals[removal].rules.contains(index))
            || self.exemptions.hidden(index).next().is_some()
    }

    /// The key of the collection's record; until an action opens one, the empty key.
    pub fn record_key(&self, collection: Variable) -> &[u8] {
        let opened = self.records.iter().rfind(|(name, _)| *name == collection.name().as_bytes());
        opened.map_or(b"", |(_, key)| key)
    }

    pub fn open_record(&mut self, collection: Variable, key: &[u8]) {
        self.records.push(collection.name().as_bytes(), key);
    }

    /// Logs the refusal, and blocks if the engine is on and nothing has blocked yet.
    pub fn refuse(&mut self, refusal: Refusal) {
        if self.mode == EngineMode::Off {
            return;
        }
        self.log.push(LogEntry { message: refusal.cause.into_bytes(), ..LogEntry::default() });
        if self.mode == EngineMode::On {
            self.block.get_or_insert(Block { status: refusal.status, location: None });
        }
    }
}
