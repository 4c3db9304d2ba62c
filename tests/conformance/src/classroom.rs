//! An engine and its learner in one process, joined as shared memory joins them in a server.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use weir_engine::Engine;
use weir_engine::learning::{Counters, Lesson, Pupil, Tutor};
use weir_engine::matcher::TestSet;
use weir_learner::{Learned, Report, Settings, SiteLearner};
use weir_replay::{Outcome, Record, play};

/// Samples the requests that it plays, and hands what was learned to all of the engine's
/// transactions. The engine keeps the last lesson when this is dropped.
pub struct Classroom {
    engine: Arc<dyn Engine>,
    pupil: Pupil,
    learner: SiteLearner,
    board: Board,
}

/// What the two sides share.
#[derive(Clone, Default)]
struct Board(Arc<Mutex<Notes>>);

#[derive(Default)]
struct Notes {
    lesson: Option<Learned>,
    /// Present while a sampled request is being played.
    values: Option<Vec<(usize, TestSet, Vec<u8>)>>,
}

impl Classroom {
    /// Becomes the engine's tutor.
    pub fn new(engine: Arc<dyn Engine>, settings: Settings) -> anyhow::Result<Self> {
        let pair = engine.pupil().zip(SiteLearner::new(&*engine, settings));
        let (pupil, learner) = pair.context("the engine does not learn")?;
        let board = Board::default();
        pupil.set_tutor(Box::new(board.clone()));
        Ok(Self { engine, pupil, learner, board })
    }

    /// Plays `records` as a worker would, with every one of them sampled.
    pub fn play(&mut self, records: &[Record]) -> Vec<Outcome> {
        let mut transaction = self.engine.transaction();
        let sampled = |record| {
            self.board.notes().values = Some(Vec::new());
            let outcome = play(&mut *transaction, record);
            let values = self.board.notes().values.take();
            for (bank, wanted, value) in values.unwrap_or_default() {
                self.learner.value(bank, wanted, &value);
            }
            self.learner.request(|study| drop(play(study, record)));
            outcome
        };
        records.iter().map(sampled).collect()
    }

    /// Ends the window, and publishes its lesson.
    pub fn close_window(&mut self) -> Report {
        let learned = self.learner.close_window();
        let report = learned.report.clone();
        self.board.notes().lesson = Some(learned);
        report
    }

    /// The engine's totals.
    pub fn counters(&self) -> Counters {
        self.pupil.counters()
    }
}

impl Board {
    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tutor for Board {
    fn lesson(&mut self, read: &mut dyn FnMut(Lesson<'_>)) -> bool {
        if let Some(Learned { matcher, table, order, .. }) = &self.notes().lesson {
            read(Lesson { matcher: *matcher, table, order });
        }
        true
    }

    fn wants_values(&mut self) -> bool {
        self.notes().values.is_some()
    }

    fn value(&mut self, bank: usize, wanted: TestSet, value: &[u8]) {
        if let Some(values) = &mut self.notes().values {
            values.push((bank, wanted, value.to_vec()));
        }
    }
}
