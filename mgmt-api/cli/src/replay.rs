//! `weir replay`: plays recorded traffic through a rule file, without a server.

mod scores;

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::{Context, ensure};
use clap::ValueEnum;
use serde::Serialize;
use weir_engine::Transaction;
use weir_loader::{EngineKind, Options};
use weir_replay::{Comparer, Comparison, Outcome, Place, Tally, Traffic, play};

/// How many unexplained differences are pointed out on standard error. The output has them all.
const FAULTS_SHOWN: u64 = 10;

#[derive(clap::Args)]
pub struct Args {
    /// The SecLang configuration
    #[arg(long, value_name = "FILE")]
    rules: PathBuf,
    /// core, assisted, modsecurity, or both to compare the default choice with modsecurity
    #[arg(long, default_value = "core")]
    engine: Engines,
    /// When a request that will be blocked stops being evaluated
    #[arg(long, value_enum, default_value_t = Blocking::Complete)]
    blocking: Blocking,
    #[command(flatten)]
    pruning: crate::pruning::Args,
    #[command(flatten)]
    scoring: scores::Args,
    /// JSON Lines, a HAR file or a combined access log, plain or gzipped; - for standard input
    traffic: PathBuf,
}

#[derive(Clone, Copy)]
enum Engines {
    One(EngineKind),
    Both,
}

impl FromStr for Engines {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "both" => Ok(Self::Both),
            _ => name.parse().map(Self::One).map_err(|error| format!("{error}, or both")),
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Blocking {
    /// At the rule that blocks it, so that every rule before it can log
    Complete,
    /// As soon as the verdict is certain
    Early,
}

/// A line of output.
#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    outcome: Outcome,
    #[serde(flatten)]
    scores: Option<scores::Fields>,
    #[serde(flatten)]
    difference: Option<Difference>,
}

#[derive(Serialize)]
struct Difference {
    modsecurity: Outcome,
    /// Empty if the difference is unexplained.
    deviations: Vec<String>,
}

/// The second half of `--engine both`.
struct Reference {
    library: Box<dyn Transaction>,
    /// None for rules that the interpreter cannot run, so that no difference can be explained.
    comparer: Option<Comparer<weir_loader::Error>>,
    tally: Tally,
}

impl Reference {
    fn load(args: &Args, compared: EngineKind) -> anyhow::Result<Self> {
        let (library, _) = load(EngineKind::Modsecurity, args).context("libmodsecurity")?;
        let rules = args.rules.clone();
        let comparer = Comparer::new(move |undone| weir_loader::interpreter(&rules, undone));
        let comparer = (compared == EngineKind::Core).then_some(comparer);
        Ok(Self { library, comparer, tally: Tally::default() })
    }

    fn compare(
        &mut self,
        place: Place,
        record: &weir_replay::Record,
        core: &Outcome,
    ) -> anyhow::Result<Option<Difference>> {
        let modsecurity = play(&mut *self.library, record);
        let comparison = match &self.comparer {
            Some(comparer) => comparer.compare(record, core, &modsecurity)?,
            None if core.agrees_with(&modsecurity) => Comparison::Same,
            None => Comparison::NoDeviationFits,
        };
        self.tally.add(&comparison);
        if let Some(fault) = comparison.fault().filter(|_| self.tally.unexplained <= FAULTS_SHOWN) {
            note(format_args!("{place}: the engines differ, and {fault}"));
        }
        let deviations = match comparison {
            Comparison::Same => return Ok(None),
            Comparison::Explained(causes) => causes.iter().map(ToString::to_string).collect(),
            Comparison::DiffersFromInterpreter | Comparison::NoDeviationFits => Vec::new(),
        };
        Ok(Some(Difference { modsecurity, deviations }))
    }
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    // A mistyped name should not cost the time that rules take to compile.
    let mut traffic = Traffic::open(&args.traffic)?;
    let (mut engine, mut reference) = match args.engine {
        Engines::One(kind) => (load(kind, &args)?.0, None),
        Engines::Both => {
            ensure!(
                args.scoring.lift.is_none(),
                "--engine both compares the rules' own verdicts, so it takes no --lift"
            );
            let (engine, chosen) = load(EngineKind::Core, &args)?;
            if chosen == EngineKind::Assisted {
                note("note: comparing the assisted engine; any difference counts as unexplained");
            }
            (engine, Some(Reference::load(&args, chosen)?))
        }
    };

    let (mut requests, mut blocked, mut flagged) = (0_u64, 0_u64, 0_u64);
    let mut heard = true;
    while heard && let Some(record) = traffic.next().transpose()? {
        let outcome = play(&mut *engine, &record);
        requests += 1;
        blocked += u64::from(outcome.blocked());
        let difference = match &mut reference {
            Some(reference) => reference.compare(traffic.place(), &record, &outcome)?,
            None => None,
        };
        flagged += u64::from(outcome.assessment.is_some_and(|it| it.opinion.is_flagged));
        heard = print(&Line { scores: outcome.assessment.map(Into::into), outcome, difference })?;
    }

    if heard {
        let noun = if requests == 1 { "request" } else { "requests" };
        note(format_args!("{requests} {noun}: {blocked} blocked, {} passed", requests - blocked));
        if args.scoring.scores {
            note(format_args!("flagged by the attack score: {flagged}"));
        }
        if traffic.skipped() > 0 {
            note(format_args!("left out, as no HTTP request: {}", traffic.skipped()));
        }
        if let Some(Reference { tally, .. }) = &reference {
            note(format_args!("libmodsecurity {}: {tally}", weir_loader::modsecurity_version()));
        }
    }
    let unexplained = reference.is_some_and(|reference| reference.tally.unexplained > 0);
    Ok(if unexplained { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Also gives the engine that was chosen.
fn load(kind: EngineKind, args: &Args) -> anyhow::Result<(Box<dyn Transaction>, EngineKind)> {
    let blocking = match args.blocking {
        Blocking::Complete => weir_loader::Blocking::Complete,
        Blocking::Early => weir_loader::Blocking::Early,
    };
    let is_reference = matches!(args.engine, Engines::Both) && kind == EngineKind::Modsecurity;
    let scoring = if is_reference { Default::default() } else { args.scoring.scoring() };
    let options = Options { blocking, scoring, ..args.pruning.options()? };
    let loaded = weir_loader::load(kind, &args.rules, &options)?;
    let can_score = loaded.kind == EngineKind::Core || is_reference;
    ensure!(
        can_score || !args.scoring.scores,
        "--scores needs the core, not the {} engine",
        loaded.kind
    );
    for warning in &loaded.warnings {
        note(format_args!("warning: {warning}"));
    }
    Ok((loaded.engine.transaction(), loaded.kind))
}

/// False once the reader has gone, as `head` does.
fn print(line: &Line) -> anyhow::Result<bool> {
    let mut text = serde_json::to_vec(line)?;
    text.push(b'\n');
    match io::stdout().write_all(&text) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(error).context("cannot write the results"),
    }
}

/// Unlike `eprintln!`, does not panic when standard error is a closed pipe.
fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}
