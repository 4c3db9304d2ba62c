//! Judges one site's samples.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_engine::{
    CoreError, Deviation, Deviations, Engine, Interpreter, Overlay, Rules, Transaction,
};
use weir_exchange::{Decision, Sample};
use weir_modsecurity::Stock;
use weir_replay::{Comparer, Comparison, Outcome};
use weir_seclang::{Diagnostic, Document};

use crate::child::{self, Failure};
use crate::inert::Inert;

/// The processor time that the library gets for one sample.
const LIBRARY_LIMIT: Duration = Duration::from_secs(2);
/// Each is a compiled rule set. This leaves room for one with each deviation undone.
const KEPT_INTERPRETERS: usize = 32;

/// What came of a sample.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Finding {
    /// The library decides as the worker did.
    Agreed,
    /// It does not, and these deviations are the cause.
    Explained(Vec<Deviation>),
    /// It does not, and nothing excuses that.
    Unexplained(Difference),
    /// There was no comparison.
    Skipped(Skip),
}

/// Two decisions about one request that should have been the same.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
pub struct Difference {
    /// What really happened.
    pub worker: Decision,
    /// What should have.
    pub libmodsecurity: Decision,
    /// What the search for a deviation showed.
    pub cause: &'static str,
}

/// Why a sample was not compared.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// A rule read the clock, `DURATION` or `UNIQUE_ID`.
    Time,
    /// A rule found something in a persistent collection.
    PersistentState,
    /// A rule asked a blocklist or read the environment.
    Outside,
    /// The site's rules are [`Unverifiable`].
    UnverifiableRules,
    /// The worker has other rules than the verifier.
    OtherRules,
    /// Other sites' rules were loaded.
    OutOfTurn,
    /// The budget was spent.
    OverBudget,
    /// The library ran out of time.
    TooSlow,
    /// The library crashed, or a process or an interpreter could not be made.
    Failed,
    /// No worker can have sent it.
    Malformed,
}

/// Why none of a site's requests can be verified.
#[derive(Debug, thiserror::Error)]
pub enum Unverifiable {
    /// The rules need the assisted engine.
    #[error(transparent)]
    Core(#[from] CoreError),
    /// They do not compile, or the library cannot be told what they mean.
    #[error(transparent)]
    Rules(#[from] Diagnostic),
    /// Their data files could not be copied.
    #[error("cannot copy a data file: {0}")]
    Data(#[from] io::Error),
}

/// One rule set, in the library and in the plain interpreter. Once made, it opens no file on disk.
pub struct Reference {
    library: Stock,
    interpreter: Interpreter,
    comparer: Comparer<Unverifiable>,
    exclusions: Option<Arc<Overlay>>,
}

impl Reference {
    /// `document` must be what the workers run, pruned as theirs is, and `exclusions` what they lay over it.
    pub fn new(document: Document, exclusions: Option<Arc<Overlay>>) -> Result<Self, Unverifiable> {
        if let Some(first) = Rules::compile(&document, Deviations::NONE)?.beyond_core().first() {
            return Err(CoreError::Unsupported(first.clone()).into());
        }
        let inert = Arc::new(Inert::new(document)?);
        let rules = Rules::compile(&inert.document, Deviations::NONE)?;
        Ok(Self {
            library: Stock::translate(&inert.document, &rules)?,
            interpreter: Interpreter::new(Arc::new(rules))?,
            comparer: Comparer::new(move |undone| {
                let rules = Rules::compile(&inert.document, undone)?;
                Ok(Arc::new(Interpreter::new(Arc::new(rules))?))
            }),
            exclusions,
        })
    }

    /// Compares the worker's decision with the library's. Call it on the thread that made this.
    pub fn verify(&self, sample: &Sample<'_>) -> Finding {
        self.compare(sample).unwrap_or_else(Finding::Skipped)
    }

    fn compare(&self, sample: &Sample<'_>) -> Result<Finding, Skip> {
        self.check_repeatable(sample)?;
        let library =
            child::run(LIBRARY_LIMIT, || self.play(sample, &mut *self.library.transaction()));
        let library = match library {
            Ok(decision) => decision.ok_or(Skip::Malformed)?,
            Err(Failure::TooSlow) => return Err(Skip::TooSlow),
            Err(Failure::Broken) => return Err(Skip::Failed),
        };
        let play = |it: &mut dyn Transaction| outcome(&self.play(sample, it).unwrap_or_default());
        let comparison =
            self.comparer.compare_by(&play, &outcome(&sample.decision), &outcome(&library));
        self.comparer.keep_at_most(KEPT_INTERPRETERS);
        Ok(match comparison.map_err(|_| Skip::Failed)? {
            Comparison::Same => Finding::Agreed,
            Comparison::Explained(deviations) => Finding::Explained(deviations),
            unexplained => Finding::Unexplained(Difference {
                worker: sample.decision.clone(),
                libmodsecurity: library,
                cause: unexplained.fault().unwrap_or_default(),
            }),
        })
    }

    fn play(&self, sample: &Sample<'_>, transaction: &mut dyn Transaction) -> Option<Decision> {
        self.exclusions.iter().for_each(|overlay| transaction.exclude(overlay));
        sample.play(transaction)
    }

    /// Up to the first read of anything besides the request, the interpreter takes the path that
    /// the worker should have. So if it makes no such read, there is only one right outcome.
    fn check_repeatable(&self, sample: &Sample<'_>) -> Result<(), Skip> {
        let mut transaction = self.interpreter.transaction();
        self.play(sample, &mut *transaction).ok_or(Skip::Malformed)?;
        match transaction.influences().unwrap_or_default() {
            // Our collections are empty, so they stand for any in which the worker found nothing.
            read if read.collection && !sample.is_stateless => Err(Skip::PersistentState),
            read if read.time || sample.is_timed => Err(Skip::Time),
            read if read.environment => Err(Skip::Outside),
            _ => Ok(()),
        }
    }
}

fn outcome(decision: &Decision) -> Outcome {
    let Decision { blocked, rules, partial } = decision.clone();
    Outcome { status: blocked, rules, log: Vec::new(), partial, assessment: None }
}
