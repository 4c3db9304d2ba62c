//! The section that counts the bytes that each tier of the matcher reads, with the caches off.

use std::sync::Arc;

use weir_conformance::Set;
use weir_engine::matcher::Tiers;
use weir_engine::{Deviations, Rules};
use weir_loader::Options;
use weir_replay::play;

use super::english::English;
use super::{INSPECT_PAGES, amended};
use crate::Setup;

pub fn run(setup: &Setup) -> anyhow::Result<()> {
    let mut english = English::read()?;
    let mut sets = vec![
        ("traffic.py", setup.lesson.clone()),
        ("English in one field", vec![english.form()?]),
        ("HTML in a response", vec![english.page("")?]),
    ];
    if weir_conformance::shared().is_some() {
        sets.push(("real browsers", Set::Browsers.records()?));
    }
    let options = Options { cache_dir: weir_loader::default_cache_dir(), ..Options::default() };
    for policy in setup.policies {
        let (document, _) = options.read(amended(policy, INSPECT_PAGES)?.path())?;
        let rules = Arc::new(Rules::compile(&document, Deviations::NONE)?);
        let core = weir_loader::core(rules, &options, &mut Vec::new())?;

        println!("\nBytes scanned: {policy}");
        row("", "a request", ["automata", "Hyperscan", "operators"].map(String::from));
        for (name, records) in &sets {
            let mut profiler = core.profiler();
            for record in records {
                play(&mut profiler, record);
            }
            let Tiers { automata, hyperscan, operators } = profiler.tiers();
            let all = automata + hyperscan + operators;
            let share = |bytes| format!("{:.0}%", 100.0 * bytes as f64 / all as f64);
            let each = all / records.len();
            row(name, &each.to_string(), [automata, hyperscan, operators].map(share));
        }
    }
    Ok(())
}

fn row(name: &str, bytes: &str, [automata, hyperscan, operators]: [String; 3]) {
    println!("  {name:<22}{bytes:>12}{automata:>11}{hyperscan:>11}{operators:>11}");
}
