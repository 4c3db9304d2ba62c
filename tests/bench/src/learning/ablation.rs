//! The RuleCache paper's ablation: each stage is the one before it, and one thing more.

use weir_conformance::Set;
use weir_engine::learning::Blocking::{Complete, Early};
use weir_engine::{Deviations, Tuning};
use weir_learner::Settings;
use weir_loader::{EngineKind, Options};

use super::{LESSON, Stream, contender, core, row, table_alone, tuned};
use crate::Setup;
use crate::chart::{Bar, Chart, rounded};
use crate::race::{Pace, medians};

/// The shares of attacks, in percent.
const ATTACKS: [u8; 4] = [0, 10, 50, 100];
const STAGES: [(&str, Pace); 6] = [
    ("libmodsecurity", Pace::Slow),
    ("our interpreter", Pace::Slow),
    ("+ pruning", Pace::Slow),
    ("+ Hyperscan", Pace::Fast),
    ("+ cache", Pace::Fast),
    ("+ order", Pace::Fast),
];

pub fn run(setup: &Setup) -> anyhow::Result<()> {
    let policy = setup.policies[0];
    let rules = policy.path()?;
    println!("\nAblation: {policy}, traffic.py; CPU µs/req, and times as fast as libmodsecurity");

    let library = weir_loader::load(EngineKind::Modsecurity, &rules, &Options::default())?.engine;
    let interpreter = weir_loader::interpreter(&rules, Deviations::NONE)?;
    let pruned =
        tuned(policy, Tuning { matcher: false, worker_cache: false, ..Tuning::default() })?;
    let matching = core(policy, Complete, false)?;

    let mut columns = Vec::new();
    for attacks in ATTACKS {
        let mix = |count| Set::Mix { count, attacks, reuse: true }.records();
        let stream = Stream::new(LESSON, setup.rounds, mix)?;
        let (cached, ordered) = (core(policy, Complete, true)?, core(policy, Early, true)?);
        stream.teach(&cached, table_alone())?;
        stream.teach(&ordered, Settings::default())?;

        let engines = [&library, &interpreter, &pruned, &matching, &cached, &ordered];
        let stages = STAGES.into_iter().zip(engines);
        let mut contenders: Vec<_> =
            stages.map(|((name, pace), engine)| contender(name, pace, engine)).collect();
        columns.push((format!("{attacks}% attacks"), medians(&mut contenders, &stream.rest)?));
    }

    let names = STAGES.map(|(name, _)| name);
    row("", columns.iter().map(|(heading, _)| heading));
    for (stage, name) in names.iter().enumerate() {
        let cell = |cpu: &[f64]| format!("{:.1} {:>6.1}x", cpu[stage], cpu[0] / cpu[stage]);
        row(name, columns.iter().map(|(_, cpu)| cell(cpu)));
    }
    println!("  Each stage's gain over the one before:");
    for (stage, name) in names.iter().enumerate().skip(1) {
        row(name, columns.iter().map(|(_, cpu)| format!("{:.2}x", cpu[stage - 1] / cpu[stage])));
    }

    let bars = |cpu: &[f64]| {
        let bar = |&time: &f64| {
            let (gain, note) = (cpu[0] / time, format!("{} µs", rounded(time)));
            Bar { value: gain, label: format!("{}×", rounded(gain)), note }
        };
        cpu.iter().map(bar).collect()
    };
    let chart = Chart {
        title: format!("Times as fast as libmodsecurity, and CPU time per request: {policy}"),
        rows: &names,
        panels: columns.iter().map(|(heading, cpu)| (heading.clone(), bars(cpu))).collect(),
    };
    setup.save("ablation.svg", &chart)
}
