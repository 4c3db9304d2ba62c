//! Evaluation: runs rules one at a time, with libmodsecurity's effects.
//!
//! Which rules run, and on which values, is up to a [`Schedule`]. The plain interpreter's takes
//! them all; the core's leaves out what cannot match.

mod effect;
mod inspection;
mod link;
mod state;
mod tx;
mod view;

use std::io;
use std::path::Path;
use std::sync::Arc;

use weir_seclang::{Diagnostic, Phase};

pub use self::inspection::Inspection;
pub use self::link::Buffers;
pub use self::state::State;
pub use self::tx::{Tx, Writes};
use self::view::View;
use crate::input::Inputs;
use crate::program::Hits;
use crate::rules::Rules;
use crate::store::Store;

/// The choice of rules to run in each phase.
pub trait Schedule {
    /// Runs the phase's rules until they end or one stops them.
    fn run(&mut self, phase: Phase, evaluator: &mut Evaluator<'_>);

    /// Whether a phase was blocked with some of its matching undone.
    fn is_partial(&self) -> bool {
        false
    }

    /// Forgets the transaction.
    fn reset(&mut self);
}

/// Everything that running a rule reads and writes.
pub struct Evaluator<'a> {
    pub rules: &'a Rules,
    pub inputs: &'a mut Inputs,
    pub state: &'a mut State,
    pub buffers: &'a mut Buffers,
    /// The persistent collections, if the rules have any.
    pub store: Option<&'a Store>,
}

impl Evaluator<'_> {
    /// Runs the rule at `index`, and returns the index of the next one, unless this one ends the
    /// phase. `hits` may rule out values in advance.
    pub fn rule(&mut self, index: usize, hits: Option<&Hits>) -> Option<usize> {
        let rule = &self.rules.rules[index];
        self.buffers.spans.clear();
        if !self.state.removed.contains(index)
            && (0..rule.links.len()).all(|depth| self.link(index, depth, hits))
        {
            self.conclude(rule);
        }
        if self.state.block.is_some() {
            return None;
        }
        let next = self.landing(rule.phase, index + 1);
        self.state.allow.is_none().then_some(next)
    }

    /// The first rule from `from` on that no `skip` or `skipAfter` passes over.
    pub fn landing(&mut self, phase: Phase, from: usize) -> usize {
        self.rules.phases[phase as usize].landing(from, &mut self.state.jump)
    }

    fn view(&self) -> View<'_> {
        let Self { rules, inputs, state, store, .. } = self;
        View { rules, inputs, state, store: *store, rule: None }
    }
}

/// Why rules that compiled cannot run in the core.
#[derive(Debug, thiserror::Error)]
pub enum CoreError {
    /// They need what only libmodsecurity has.
    #[error("{0}, which the core cannot do")]
    Unsupported(Diagnostic),
    /// There is no place for their persistent collections.
    #[error("cannot open the persistent collections: {0}")]
    Store(#[from] io::Error),
}

/// Rules that the core can run, with their persistent collections.
pub struct Runnable {
    pub rules: Arc<Rules>,
    pub store: Option<Store>,
    /// Whether no file is behind `store`.
    pub is_anonymous: bool,
}

impl Runnable {
    /// The collections are kept in `store_file`, or else last as long as this does.
    pub fn new(rules: Arc<Rules>, store_file: Option<&Path>) -> Result<Self, CoreError> {
        if let Some(first) = rules.beyond_core().first() {
            return Err(CoreError::Unsupported(first.clone()));
        }
        let mut store = None;
        if rules.wanted.variables.iter().any(|variable| variable.is_persistent()) {
            let opened = store_file.map_or_else(Store::anonymous, Store::open)?;
            store = Some(match rules.config.collection_timeout {
                Some(seconds) => opened.with_timeout(seconds),
                None => opened,
            });
        }
        Ok(Self { rules, store, is_anonymous: store_file.is_none() })
    }
}
