//! The plain interpreter: every rule on every value. It is the core's twin in tests.

use std::sync::Arc;

use weir_seclang::Phase;

use crate::eval::{CoreError, Evaluator, Inspection, Runnable, Schedule};
use crate::{Engine, Rules, Transaction};

/// An engine without a matcher or any folding.
pub struct Interpreter(Arc<Runnable>);

impl Interpreter {
    /// Makes an engine of `rules`, with persistent collections of its own.
    pub fn new(rules: Arc<Rules>) -> Result<Self, CoreError> {
        Ok(Self(Arc::new(Runnable::new(rules, None)?)))
    }
}

impl Engine for Interpreter {
    fn transaction(&self) -> Box<dyn Transaction> {
        Box::new(Inspection::new(self.0.clone(), EveryRule))
    }
}

struct EveryRule;

impl Schedule for EveryRule {
    fn run(&mut self, phase: Phase, evaluator: &mut Evaluator<'_>) {
        let range = &evaluator.rules.phases[phase as usize].range;
        let mut next = Some(evaluator.landing(phase, range.start));
        while let Some(index) = next.filter(|index| range.contains(index)) {
            next = evaluator.rule(index, None);
        }
    }

    fn reset(&mut self) {}
}
