//! The section that searches for the requests that cost the core most CPU time for each byte. The
//! caches are on, but no value comes twice. What it finds is a lower bound on the worst there is.

mod carrier;
mod recipe;
mod search;
mod vocabulary;

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use weir_conformance::Policy;
use weir_loader::EngineKind;

use self::recipe::FAMILIES;
use self::search::{Find, Search, nanos_per_byte};
use self::vocabulary::Vocabulary;
use crate::race::Subject;
use crate::{Setup, engine, library, traffic};

/// Each size in bytes, and the time for which each family is searched at it.
const STAGES: [(usize, Duration); 4] = [
    (1 << 10, Duration::from_millis(2500)),
    (4 << 10, Duration::from_millis(1500)),
    (16 << 10, Duration::from_millis(1000)),
    (64 << 10, Duration::from_millis(500)),
];
/// For libmodsecurity, on one request.
const PATIENCE: Duration = Duration::from_secs(3);

/// Writes each family's worst request of each size to `file`, as traffic.
pub fn run(setup: &Setup, seed: u64, file: Option<&Path>) -> anyhow::Result<()> {
    let mut lines = String::new();
    for policy in setup.policies {
        let rules = policy.path()?;
        let mut core = engine::transaction(EngineKind::Core, &rules, engine::Caches::On)?;
        let (warm_up, measured) = setup.lesson.split_at(setup.lesson.len() / 2);
        core.run(warm_up)?;
        let ordinary = nanos_per_byte(&core.run(measured)?, measured);

        println!(
            "\nHostile requests: {policy}, engine alone; traffic.py costs {ordinary:.1} ns a byte"
        );
        let sizes = STAGES.map(|(size, _)| format!("{} KB, ns/B", size >> 10));
        row("", sizes, ["worst in", "vs traffic.py", "core, ms", "ModSec, ms", "verdict"]);
        let mut search = Search::new(core, Vocabulary::of(&rules)?, seed);
        for family in &FAMILIES {
            let finds = search.worst(family, &STAGES)?;
            report(family.name, &finds, ordinary, &rules)?;
            lines.extend(finds.iter().map(|find| line(find, family.name, policy)));
        }
    }
    let Some(file) = file else { return Ok(()) };
    std::fs::write(file, lines).with_context(|| format!("cannot write {}", file.display()))
}

fn report(family: &str, finds: &[Find], ordinary: f64, rules: &Path) -> anyhow::Result<()> {
    let worst = finds.iter().max_by(|a, b| a.nanos_per_byte.total_cmp(&b.nanos_per_byte));
    let worst = worst.context("no size was searched")?;
    let theirs = match library::time(rules, &worst.record, PATIENCE)? {
        Some(run) => format!("{:.1}", run.millis()),
        None => format!("over {}", PATIENCE.as_millis()),
    };
    let costs = finds.iter().map(|find| format!("{:.0}", find.nanos_per_byte));
    let ratio = format!("{:.0}x", worst.nanos_per_byte / ordinary);
    let ours = format!("{:.1}", worst.run.millis());
    let verdict = if worst.run.blocked == [true] { "blocked" } else { "passed" };
    row(family, costs, [worst.recipe.carrier.name(), &ratio, &ours, &theirs, verdict]);
    Ok(())
}

fn row(name: &str, by_size: impl IntoIterator<Item = String>, of_worst: [&str; 5]) {
    let by_size: String = by_size.into_iter().map(|cell| format!("{cell:>13}")).collect();
    let [carrier, ratio, ours, theirs, verdict] = of_worst;
    println!("  {name:<15}{by_size}{carrier:>14}{ratio:>15}{ours:>10}{theirs:>12}{verdict:>9}");
}

fn line(find: &Find, family: &str, policy: Policy) -> String {
    let mut line = traffic::request_line(&find.record);
    line["note"] = format!("{family}, {policy}: {:.0} ns a byte", find.nanos_per_byte).into();
    format!("{line}\n")
}
