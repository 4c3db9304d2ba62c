//! Compares the core with libmodsecurity, and finds the cause of each difference by experiment.
//!
//! A set of deviations explains a difference when the plain interpreter gives the core's outcome
//! with nothing undone, and the library's outcome with that set undone. Nothing else excuses one
//! but a refusal for want of time, which no experiment can repeat.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use strum::IntoEnumIterator;
use weir_engine::{Deviation, Deviations, Engine, LogEntry, Transaction};

use crate::{Outcome, Record, play};

/// How an engine's outcome stands to libmodsecurity's.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Comparison {
    /// They agree.
    Same,
    /// These deviations together cause the difference, and none of them can be left out.
    Explained(Vec<Deviation>),
    /// The engine differs from the plain interpreter too, so one of its fast paths is wrong.
    DiffersFromInterpreter,
    /// No set of deviations that was tried gives the library's outcome.
    NoDeviationFits,
}

impl Comparison {
    /// Why the difference is not excused, if it is not.
    pub fn fault(&self) -> Option<&'static str> {
        match self {
            Self::Same | Self::Explained(_) => None,
            Self::DiffersFromInterpreter => Some("the plain interpreter differs from the core too"),
            Self::NoDeviationFits => Some("no named deviation causes it"),
        }
    }
}

type Load<E> = dyn Fn(Deviations) -> Result<Arc<dyn Engine>, E> + Send + Sync;
type Play<'a> = &'a dyn Fn(&mut dyn Transaction) -> Outcome;

/// Explains differences on one rule set. Threads can share it.
pub struct Comparer<E> {
    load: Box<Load<E>>,
    interpreters: Mutex<Vec<(Deviations, Arc<dyn Engine>)>>,
}

impl<E> Comparer<E> {
    /// `load` gives the plain interpreter with some deviations undone. It is called when a set is
    /// first needed, and only then.
    pub fn new(
        load: impl Fn(Deviations) -> Result<Arc<dyn Engine>, E> + Send + Sync + 'static,
    ) -> Self {
        Self { load: Box::new(load), interpreters: Mutex::default() }
    }

    /// Compares what the core and the library made of `record`.
    pub fn compare(
        &self,
        record: &Record,
        core: &Outcome,
        library: &Outcome,
    ) -> Result<Comparison, E> {
        self.compare_by(&|transaction| play(transaction, record), core, library)
    }

    /// The same for a request in any other form, which `play` takes through a transaction.
    pub fn compare_by(
        &self,
        play: Play<'_>,
        core: &Outcome,
        library: &Outcome,
    ) -> Result<Comparison, E> {
        if core.agrees_with(library) {
            return Ok(Comparison::Same);
        }
        if !self.interpret(play, &[])?.agrees_with(core) {
            let has_run_out = core.blocked() && core.log.iter().any(LogEntry::reports_spent_ration);
            return Ok(match has_run_out {
                true => Comparison::Explained(vec![Deviation::BacktrackingBudget]),
                false => Comparison::DiffersFromInterpreter,
            });
        }

        let mut acting = Vec::new();
        for deviation in Deviation::iter() {
            let outcome = self.interpret(play, &[deviation])?;
            if outcome.agrees_with(library) {
                return Ok(Comparison::Explained(vec![deviation]));
            } else if !outcome.agrees_with(core) {
                acting.push(deviation);
            }
        }

        // Undoing all of them can overshoot, because some describe another release than the one
        // installed. Then the set is among those that change this outcome, less one at most.
        let mut starts = vec![Deviation::iter().collect(), acting.clone()];
        starts.extend(acting.iter().map(|&deviation| without(&acting, deviation)));
        for start in starts {
            if self.interpret(play, &start)?.agrees_with(library) {
                return self.shrink(start, play, library).map(Comparison::Explained);
            }
        }
        Ok(Comparison::NoDeviationFits)
    }

    /// Frees all but the first `count` interpreters that were loaded.
    pub fn keep_at_most(&self, count: usize) {
        self.interpreters.lock().unwrap_or_else(PoisonError::into_inner).truncate(count);
    }

    /// Drops deviations from `undone` for as long as the rest still give the library's outcome.
    fn shrink(
        &self,
        mut undone: Vec<Deviation>,
        play: Play<'_>,
        library: &Outcome,
    ) -> Result<Vec<Deviation>, E> {
        loop {
            let before = undone.clone();
            for &deviation in &before {
                let rest = without(&undone, deviation);
                if self.interpret(play, &rest)?.agrees_with(library) {
                    undone = rest;
                }
            }
            if undone == before {
                return Ok(undone);
            }
        }
    }

    fn interpret(&self, play: Play<'_>, undone: &[Deviation]) -> Result<Outcome, E> {
        let interpreter = self.interpreter(undone.iter().copied().collect())?;
        Ok(play(&mut *interpreter.transaction()))
    }

    fn interpreter(&self, undone: Deviations) -> Result<Arc<dyn Engine>, E> {
        let mut loaded = self.interpreters.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, interpreter)) = loaded.iter().find(|(set, _)| *set == undone) {
            return Ok(Arc::clone(interpreter));
        }
        let interpreter = (self.load)(undone)?;
        loaded.push((undone, Arc::clone(&interpreter)));
        Ok(interpreter)
    }
}

fn without(set: &[Deviation], left_out: Deviation) -> Vec<Deviation> {
    set.iter().copied().filter(|&deviation| deviation != left_out).collect()
}

/// Counts of comparisons.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// Requests on which the engines agree.
    pub same: u64,
    /// Requests on which deviations explain the difference.
    pub explained: u64,
    /// The remaining requests.
    pub unexplained: u64,
    /// For each deviation, the requests that it explains, alone or with others.
    pub deviations: BTreeMap<Deviation, u64>,
}

impl Tally {
    /// Counts one request.
    pub fn add(&mut self, comparison: &Comparison) {
        match comparison {
            Comparison::Same => self.same += 1,
            Comparison::Explained(deviations) => {
                self.explained += 1;
                for &deviation in deviations {
                    *self.deviations.entry(deviation).or_default() += 1;
                }
            }
            Comparison::DiffersFromInterpreter | Comparison::NoDeviationFits => {
                self.unexplained += 1;
            }
        }
    }
}

/// Such as `97 agree, 3 explained (collection-order 2, body-limit 1), 0 unexplained`.
impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} agree, {} explained", self.same, self.explained)?;
        if !self.deviations.is_empty() {
            let counts = self.deviations.iter().map(|(name, count)| format!("{name} {count}"));
            write!(out, " ({})", counts.collect::<Vec<_>>().join(", "))?;
        }
        write!(out, ", {} unexplained", self.unexplained)
    }
}
