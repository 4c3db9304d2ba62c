//! Runs libmodsecurity once, and holds any number of engines to its results.

use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::num::NonZero;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use anyhow::ensure;
use weir_engine::{Deviations, Engine, LogEntry};
use weir_loader::{EngineKind, Options};
use weir_replay::{Comparer, Outcome, Record, Tally, play};

use crate::{Policy, Set};

const FAULTS_SHOWN: u64 = 10;

/// An engine that must give the library's results.
pub struct Candidate {
    /// What reports call it.
    pub name: &'static str,
    /// Loaded with the policy under test.
    pub engine: Arc<dyn Engine>,
    /// It plays no more than this many requests from the start of a set.
    pub limit: usize,
}

impl Candidate {
    /// Every engine of ours, on `policy`. Matchers are kept in `cache_dir`.
    pub fn all(policy: Policy, cache_dir: &Path) -> anyhow::Result<Vec<Self>> {
        // Of two tests that need the same matcher, the second then finds it in the cache.
        static COMPILING: Mutex<()> = Mutex::new(());
        let _alone = COMPILING.lock().unwrap_or_else(PoisonError::into_inner);

        std::fs::create_dir_all(cache_dir)?;
        let rules = policy.path()?;
        let options = Options { cache_dir: Some(cache_dir.to_owned()), ..Options::default() };
        let core = weir_loader::load(EngineKind::Core, &rules, &options)?.engine;
        let assisted = weir_loader::load(EngineKind::Assisted, &rules, &options)?.engine;
        let interpreter = weir_loader::interpreter(&rules, Deviations::NONE)?;
        Ok(vec![
            Self { name: "core", engine: core, limit: usize::MAX },
            Self { name: "assisted", engine: assisted, limit: usize::MAX },
            // It is slow, and serves no traffic. The limit takes in all the regression cases.
            Self { name: "interpreter", engine: interpreter, limit: 5000 },
        ])
    }
}

/// A set of requests, and what libmodsecurity makes of each under a policy.
pub struct Reference {
    pub(crate) title: String,
    pub(crate) records: Vec<Record>,
    outcomes: Vec<Outcome>,
    pub(crate) comparer: Comparer<weir_loader::Error>,
}

impl Reference {
    /// Plays `set` through the library, which reads the policy's original files.
    pub fn run(policy: Policy, set: Set) -> anyhow::Result<Self> {
        let (title, rules, records) = (format!("{policy}, {set}"), policy.path()?, set.records()?);
        let library = weir_loader::load(EngineKind::Modsecurity, &rules, &Options::default())?;
        let outcomes = play_all(&*library.engine, &records);
        // Engines that see nothing agree on everything.
        ensure!(outcomes.iter().any(|it| !it.rules.is_empty()), "{title}: no rule ever logged");
        let comparer = Comparer::new(move |undone| weir_loader::interpreter(&rules, undone));
        Ok(Self { title, records, outcomes, comparer })
    }

    /// The library's outcomes, in the order of the set.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    /// Prints how `candidate` compares, and returns its outcomes. Any difference that no deviation
    /// explains is an error.
    pub fn check(&self, candidate: &Candidate) -> anyhow::Result<Vec<Outcome>> {
        let records = &self.records[..self.records.len().min(candidate.limit)];
        let outcomes = play_all(&*candidate.engine, records);

        let (name, mut tally, mut faults) = (candidate.name, Tally::default(), String::new());
        for (index, record) in records.iter().enumerate() {
            let (ours, theirs) = (&outcomes[index], &self.outcomes[index]);
            let is_out_of_time = ours.log.iter().any(LogEntry::reports_spent_ration);
            ensure!(!is_out_of_time, "{}, line {}: {ours}", self.title, index + 1);
            let comparison = self.comparer.compare(record, ours, theirs)?;
            tally.add(&comparison);
            if let Some(fault) = comparison.fault().filter(|_| tally.unexplained <= FAULTS_SHOWN) {
                let Record { method, uri, .. } = record;
                write!(faults, "\nline {}, {method} {uri:.100}: {fault}", index + 1)?;
                write!(faults, "\n  {name}: {ours}\n  libmodsecurity: {theirs}")?;
            }
        }

        let blocked = outcomes.iter().filter(|outcome| outcome.blocked()).count();
        let summary = format!(
            "{}: {name} blocks {blocked} of {}; against libmodsecurity {}: {tally}",
            self.title,
            records.len(),
            weir_loader::modsecurity_version(),
        );
        ensure!(tally.unexplained == 0, "{summary}{faults}");
        // The test harness hides what `eprintln!` prints in a test that passes.
        io::stderr().write_all(format!("{summary}\n").as_bytes())?;
        Ok(outcomes)
    }
}

/// Plays the records on every core. Each thread reuses one transaction, as a worker does.
fn play_all(engine: &dyn Engine, records: &[Record]) -> Vec<Outcome> {
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    let play_share = |share: &[Record]| {
        let mut transaction = engine.transaction();
        share.iter().map(|record| play(&mut *transaction, record)).collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        let shares = records.chunks(records.len().div_ceil(threads));
        let running: Vec<_> = shares.map(|share| scope.spawn(|| play_share(share))).collect();
        running.into_iter().flat_map(|thread| thread.join().expect("an engine panicked")).collect()
    })
}
