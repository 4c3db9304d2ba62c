//! On random rules and requests, the core gives exactly what the plain interpreter gives, and what
//! libmodsecurity gives except where a named deviation is shown to be the cause.
//!
//! `WEIR_SEEDS=1000..9000` replaces each test's own seeds.

mod early;
mod patterns;
mod requests;
mod rule_sets;

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::{env, fs, iter};

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use weir_conformance::{Candidate, Crs, Level, Policy, Set};
use weir_engine::{Deviations, Engine, LogEntry};
use weir_loader::{EngineKind, Options};
use weir_replay::{Comparer, Record, Tally, play};

use crate::rule_sets::Dialect;

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn seeds(usual: Range<u64>) -> Result<Range<u64>> {
    let Ok(text) = env::var("WEIR_SEEDS") else { return Ok(usual) };
    let (start, end) = text.split_once("..").context("WEIR_SEEDS must be like 0..1000")?;
    Ok(start.parse()?..end.parse()?)
}

/// What has been compared so far.
#[derive(Default)]
struct Trial {
    requests: usize,
    blocked: usize,
    entries: usize,
    against_library: Tally,
}

impl Trial {
    /// Plays `records` in order through one transaction of each engine, as a worker would.
    fn compare(
        &mut self,
        file: &Path,
        core: Arc<dyn Engine>,
        dialect: Dialect,
        records: &[Record],
    ) -> Result<()> {
        let mut core = core.transaction();
        let mut plain = weir_loader::interpreter(file, Deviations::NONE)?.transaction();
        let mut library = match dialect {
            Dialect::Core => None,
            Dialect::Library => Some(load(EngineKind::Modsecurity, file)?.transaction()),
        };
        let file = file.to_owned();
        let comparer = Comparer::new(move |undone| weir_loader::interpreter(&file, undone));
        for record in records {
            let (ours, twin) = (play(&mut *core, record), play(&mut *plain, record));
            // The matcher can rule out a value, or a part of one, on which a search would exhaust its budget.
            if ours.log != twin.log && twin.log.iter().any(LogEntry::reports_exhaustion) {
                continue;
            }
            ensure!(
                (ours.status, &ours.log) == (twin.status, &twin.log),
                "{}\n       core: {ours}\ninterpreter: {twin}\nfirst different entries: {:?}",
                requests::show(record),
                ours.log.iter().zip(&twin.log).find(|(one, other)| one != other),
            );
            self.requests += 1;
            self.blocked += usize::from(ours.blocked());
            self.entries += ours.log.len();
            let Some(library) = &mut library else { continue };
            let theirs = play(&mut **library, record);
            let comparison = comparer.compare(record, &ours, &theirs)?;
            if let Some(fault) = comparison.fault() {
                bail!("{}\n{fault}\n   core: {ours}\nlibrary: {theirs}", requests::show(record));
            }
            self.against_library.add(&comparison);
        }
        Ok(())
    }

    /// Compares the engines on `rules`. A failure shows the fewest of them that still fail.
    fn compare_text(
        &mut self,
        mut rules: Vec<String>,
        dialect: Dialect,
        records: &[Record],
    ) -> Result<()> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("random.conf");
        let attempt = |trial: &mut Self, rules: &[String]| {
            fs::write(&file, rules.join("\n") + "\n")?;
            trial.compare(&file, load(EngineKind::Core, &file)?, dialect, records)
        };
        let Err(mut error) = attempt(self, &rules) else { return Ok(()) };
        for index in (0..rules.len()).rev() {
            let left_out = rules.remove(index);
            match attempt(&mut Self::default(), &rules) {
                Err(still) => error = still,
                Ok(()) => rules.insert(index, left_out),
            }
        }
        bail!("{}\n{error:#}", rules.join("\n"))
    }

    /// Runs `case` for each seed, and checks that the cases were not all idle.
    fn run(
        title: &str,
        usual: Range<u64>,
        mut case: impl FnMut(&mut Self, &mut Rng) -> Result<()>,
    ) -> Result<()> {
        const MOST_FAILURES: usize = 12;
        let mut trial = Self::default();
        let failures = seeds(usual)?.filter_map(|seed| {
            let error = case(&mut trial, &mut Rng::with_seed(seed)).err()?;
            Some(format!("seed {seed}:\n{error:#}"))
        });
        let failures: Vec<_> = failures.take(MOST_FAILURES).collect();
        ensure!(failures.is_empty(), "{}", failures.join("\n\n"));

        let Self { requests, blocked, entries, against_library } = trial;
        ensure!(entries > requests && blocked < requests, "{title}: the cases exercise too little");
        // The test harness hides what `eprintln!` prints in a test that passes.
        Ok(writeln!(
            io::stderr(),
            "{title}: {requests} requests, {blocked} blocked, {entries} log entries; against \
             libmodsecurity {against_library}"
        )?)
    }
}

fn load(kind: EngineKind, file: &Path) -> Result<Arc<dyn Engine>> {
    Ok(weir_loader::load(kind, file, &Options::default())?.engine)
}

fn random_rule_sets(title: &str, dialect: Dialect) -> Result<()> {
    Trial::run(title, 0..400, |trial, rng| {
        let rules = rule_sets::rule_set(rng, dialect);
        let records: Vec<_> = (0..24).map(|_| requests::request(rng)).collect();
        trial.compare_text(rules, dialect, &records)
    })
}

#[test]
fn random_rules_run_as_in_libmodsecurity() -> Result<()> {
    random_rule_sets("random rules", Dialect::Library)
}

#[test]
fn random_rules_beyond_the_library_run_as_in_the_interpreter() -> Result<()> {
    random_rule_sets("random rules beyond the library", Dialect::Core)
}

#[test]
fn chains_that_screen_a_collection_run_as_in_the_interpreter() -> Result<()> {
    Trial::run("screening chains", 0..400, |trial, rng| {
        let rules = rule_sets::screening_rule_set(rng);
        let records: Vec<_> = (0..24).map(|_| requests::request(rng)).collect();
        trial.compare_text(rules, Dialect::Core, &records)
    })
}

#[test]
fn random_rules_run_on_the_assisted_engine_as_on_the_stock_one() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("random.conf");
    for seed in seeds(0..150)? {
        let rng = &mut Rng::with_seed(seed);
        let rules = rule_sets::rule_set(rng, Dialect::Library).join("\n") + "\n";
        fs::write(&file, &rules)?;
        let assisted = load(EngineKind::Assisted, &file).with_context(|| rules.clone())?;
        let stock = load(EngineKind::Modsecurity, &file)?;
        let (mut assisted, mut stock) = (assisted.transaction(), stock.transaction());
        for record in (0..24).map(|_| requests::request(rng)) {
            let (ours, theirs) = (play(&mut *assisted, &record), play(&mut *stock, &record));
            ensure!(
                ours.agrees_with(&theirs),
                "seed {seed}:\n{rules}{}\nassisted: {ours}\n   stock: {theirs}",
                requests::show(&record)
            );
        }
    }
    Ok(())
}

#[test]
fn the_matcher_loses_no_match_of_a_random_pattern() -> Result<()> {
    Trial::run("random patterns", 0..60, |trial, rng| {
        let patterns: Vec<_> = (0..24).map(|_| patterns::pattern(rng)).collect();
        let rules = patterns.iter().zip(1..).map(|(pattern, id)| {
            let negation = if rng.u8(..8) == 0 { "!" } else { "" };
            let step = pick(rng, &["none", "none", "lowercase", "urlDecode", "removeNulls"]);
            format!(r#"SecRule ARGS "{negation}@rx {}" "id:{id},t:{step},pass""#, pattern.text)
        });
        let rules = rules.collect();
        let values = (0..12).flat_map(|_| &patterns).map(|pattern| patterns::near(rng, pattern));
        let records: Vec<_> = values.map(|value| requests::with_argument(&value)).collect();
        trial.compare_text(rules, Dialect::Library, &records)
    })
}

fn mutated(policy: Policy, set: Set) -> Result<()> {
    let cache_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("matchers");
    let core = Candidate::all(policy, &cache_dir)?.remove(0).engine;
    let (file, originals) = (policy.path()?, set.records()?);
    Trial::run(&format!("{policy}, mutated {set}"), 0..1, |trial, rng| {
        let records: Vec<_> = iter::repeat_with(|| requests::mutant(rng, &originals))
            .filter(|record| !requests::has_unclosed_quote(record))
            .take(400)
            .collect();
        trial.compare(&file, core.clone(), Dialect::Library, &records)
    })
}

#[test]
fn mutated_attacks_get_the_librarys_results_from_debians_crs() -> Result<()> {
    mutated(Policy(Crs::Debian, Level::Suite), Set::OwnCases)
}

#[test]
fn mutated_attacks_get_the_librarys_results_from_crs_4() -> Result<()> {
    if weir_conformance::shared().is_none() {
        return Ok(writeln!(io::stderr(), "SKIPPED for want of ../shared: mutated CRS cases")?);
    }
    mutated(Policy(Crs::Shared, Level::Suite), Set::CrsCases)
}
