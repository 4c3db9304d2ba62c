//! The core: matches values ahead of the rules, and visits only the rules that they touch.

mod profiler;
mod schedule;
mod study;
mod trial;

use std::path::Path;
use std::sync::Arc;

use weir_seclang::Phase;

pub use self::profiler::{Advice, Profiler, RuleCost};
use self::schedule::Visits;
pub use self::study::Study;
use self::trial::Trials;
use crate::eval::{CoreError, Evaluator, Inspection, Runnable, Schedule};
use crate::learning::{Blocking, Memory, Pupil};
use crate::matcher::Cache;
use crate::program::{EarlyStopping, Hits, Program};
use crate::regex::Ration;
use crate::scoring::Scorer;
use crate::{Engine, Rules, Summary, Transaction};

/// Which of the core's shortcuts are taken. None of them changes a verdict, limits of time aside.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// Whether what the policy's constants decide is folded away.
    pub folding: bool,
    /// Whether values are matched ahead of the rules.
    pub matcher: bool,
    /// Whether each process keeps the results of recent values.
    pub worker_cache: bool,
    /// When matching stops.
    pub blocking: Blocking,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { folding: true, matcher: true, worker_cache: true, blocking: Blocking::Complete }
    }
}

/// The fast engine. It gives what the [`Interpreter`](crate::Interpreter) gives.
pub struct Core {
    runnable: Arc<Runnable>,
    program: Arc<Program>,
    memory: Arc<Memory>,
    blocking: Blocking,
    scorer: Option<Arc<Scorer>>,
}

impl Core {
    /// Compiles `rules`, taking what it can from `cache`. Persistent collections are kept in
    /// `store_file`; without one, they are shared with forked processes and end with them.
    pub fn new(
        rules: Arc<Rules>,
        cache: &Cache,
        store_file: Option<&Path>,
    ) -> Result<Self, CoreError> {
        Self::tuned(rules, cache, store_file, Tuning::default())
    }

    /// The same with a choice of shortcuts.
    pub fn tuned(
        rules: Arc<Rules>,
        cache: &Cache,
        store_file: Option<&Path>,
        tuning: Tuning,
    ) -> Result<Self, CoreError> {
        let runnable = Arc::new(Runnable::new(rules, store_file)?);
        let program = Arc::new(Program::tuned(&runnable.rules, cache, tuning));
        let memory = Arc::new(Memory::new(program.matcher.fingerprint(), tuning.worker_cache));
        Ok(Self { program, runnable, memory, blocking: tuning.blocking, scorer: None })
    }

    /// An engine for another site, which shares all that was compiled, and no cache or counter.
    /// Of persistent collections, it shares those in a file.
    pub fn sibling(&self) -> Result<Self, CoreError> {
        let runnable = match self.runnable.is_anonymous {
            true => Arc::new(Runnable::new(self.runnable.rules.clone(), None)?),
            false => self.runnable.clone(),
        };
        let (program, memory) = (self.program.clone(), Arc::new(self.memory.sibling()));
        Ok(Self { runnable, program, memory, blocking: self.blocking, scorer: self.scorer.clone() })
    }

    /// Gives it the attack score. If that lifts, matching is always complete: a block must not be
    /// judged by its first, harmless match.
    pub fn scoring(self, scorer: Option<Scorer>) -> Self {
        let lifts = scorer.as_ref().is_some_and(|it| it.settings.lift_threshold.is_some());
        let blocking = if lifts { Blocking::Complete } else { self.blocking };
        Self { scorer: scorer.map(Arc::new), blocking, ..self }
    }

    /// How each rule is run, in running order.
    pub fn summary(&self) -> Vec<Summary> {
        self.program.summary(&self.runnable.rules)
    }

    /// A transaction that measures the rules.
    pub fn profiler(&self) -> Profiler {
        Profiler::timing(self.runnable.clone(), self.program.clone())
    }

    /// For each phase from 1 to 4, how it can stop early or why it cannot.
    pub fn early_stopping(&self) -> Vec<(Phase, Result<EarlyStopping, String>)> {
        self.program.early_stopping()
    }
}

impl Engine for Core {
    fn transaction(&self) -> Box<dyn Transaction> {
        let schedule = TouchedRules {
            hits: Hits::new(self.program.clone(), Some(self.memory.clone())),
            visits: Visits::new(self.program.clone()),
            trials: Trials::default(),
            program: self.program.clone(),
            memory: self.memory.clone(),
            blocking: self.blocking,
            order: Vec::new(),
            hurries: None,
            is_partial: false,
        };
        let mut inspection = Box::new(Inspection::new(self.runnable.clone(), schedule));
        self.scorer.iter().for_each(|scorer| inspection.score_with(scorer, self.memory.clone()));
        inspection
    }

    fn pupil(&self) -> Option<Pupil> {
        Some(Pupil { matcher: self.program.matcher.clone(), memory: self.memory.clone() })
    }

    fn study(&self) -> Option<Study> {
        Some(Study::measuring(self.runnable.rules.clone(), self.program.clone()))
    }
}

struct TouchedRules {
    program: Arc<Program>,
    memory: Arc<Memory>,
    blocking: Blocking,
    hits: Hits,
    visits: Visits,
    trials: Trials,
    order: Vec<usize>,
    /// Whether this transaction is to stop early; decided as it begins.
    hurries: Option<bool>,
    is_partial: bool,
}

impl Schedule for TouchedRules {
    fn run(&mut self, phase: Phase, evaluator: &mut Evaluator<'_>) {
        let rules = self.visits.enter(phase, evaluator);
        if rules.is_empty() {
            return;
        }
        // Without the matcher, honest text too would take longer than that. In phase 5, no refusal
        // could make up for the rules that would go unrun.
        let is_rationed = self.program.matcher.banks() > 0 && phase != Phase::Logging;
        let _ration = is_rationed.then(|| Ration::open(evaluator.inputs.size()));
        let hurries = *self.hurries.get_or_insert_with(|| match self.blocking {
            Blocking::Adaptive => self.memory.is_flooded(),
            blocking => blocking == Blocking::Early,
        });
        if hurries && (phase != Phase::Logging || self.is_partial) {
            self.run_in_order(phase, rules, evaluator);
        } else {
            self.hits.match_new_values(&self.program, phase, evaluator.inputs);
            self.visits.sweep(rules, None, &self.hits, evaluator);
        }
        if evaluator.state.block.is_some() && phase != Phase::Logging {
            self.memory.note_block(self.is_partial);
        }
    }

    fn is_partial(&self) -> bool {
        self.is_partial
    }

    fn reset(&mut self) {
        self.hits.reset();
        self.visits.is_folded = true;
        (self.hurries, self.is_partial) = (None, false);
    }
}

impl TouchedRules {
    /// Does only the matching that this phase needs, in the learned order, and only until a trial
    /// shows that the request will be denied.
    fn run_in_order(
        &mut self,
        phase: Phase,
        rules: std::ops::Range<usize>,
        evaluator: &mut Evaluator<'_>,
    ) {
        let Self { program, memory, hits, visits, trials, order, .. } = self;
        let begun = trials.begin(program, phase, rules, hits, visits, evaluator);
        let Some(mut attempt) = begun else { return };
        let Some(stop) = attempt.stop.filter(|_| attempt.has_work()) else {
            return attempt.complete();
        };
        order.clear();
        memory.order(phase, order);
        let units = program.matcher.units();
        let mut ordered = order.iter().filter_map(|&unit| units.get(unit)).chain(units).peekable();
        self.is_partial = attempt.has_evidence() && attempt.is_denied(&[]);
        // Most requests pass, and tests are cheaper together, so each step takes twice the units.
        let mut step = 1;
        while !self.is_partial && attempt.has_work() {
            let Some(mut together) = ordered.find_map(|&unit| attempt.open_part(unit)) else {
                break;
            };
            let mut taken = 1;
            while taken < step
                && let Some(&unit) = ordered.next_if(|it| it.bank == together.bank)
            {
                taken += usize::from(attempt.open_part(unit).is_some());
                together.tests |= unit.tests & stop.deferred[unit.bank];
            }
            let is_decisive = !(attempt.run(together) & stop.decisive[together.bank]).is_empty();
            self.is_partial = is_decisive && attempt.has_work() && attempt.is_denied(&[]);
            step = step.saturating_mul(2);
        }
        if self.is_partial { attempt.abandon() } else { attempt.complete() }
    }
}
