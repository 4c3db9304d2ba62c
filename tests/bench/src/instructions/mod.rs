//! The guard against slowdowns. Times on a shared machine cannot show one of a tenth, so it counts
//! the core's instructions for a request, and holds them to the budgets in `instructions.json`.

mod callgrind;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::process::Command;

use anyhow::{Context, ensure};
use weir_conformance::{Crs, Level, Policy, Set};
use weir_loader::EngineKind;
use weir_replay::play;

use crate::engine::{self, Caches};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/instructions.json");
/// With this variable set, the test writes the budgets that it would check.
const REWRITE: &str = "WEIR_REWRITE_BUDGETS";
/// In percent of a budget. A gain has to be written down, or it could be lost again unseen.
const ALLOWED: RangeInclusive<u64> = 85..=110;
const WARM_UP: usize = 1000;
const COUNTED: usize = 300;
/// Each with its share of attacks, in percent.
const CASES: [(&str, Caches, u8); 3] =
    [("caches on", Caches::On, 10), ("caches off", Caches::Off, 10), ("attacks", Caches::On, 100)];

/// Instructions for a request, by case.
type Counts = BTreeMap<String, u64>;

#[test]
fn the_core_keeps_to_its_budgets() -> anyhow::Result<()> {
    if callgrind::is_running() {
        return play_cases();
    }
    let (profile, mut all) = (weir_e2e::profile(), read_budgets()?);
    let setting = format!("CRS {}, profile {profile}", crs_release()?);
    let command = format!("{REWRITE}=1 cargo test --profile {profile} -p weir-bench instructions");

    if std::env::var_os(REWRITE).is_some() {
        all.insert(setting, count()?);
        std::fs::write(FILE, serde_json::to_string_pretty(&all)? + "\n")?;
    } else if let Some(budgets) = all.get(&setting) {
        let misses = misses(&count()?, budgets).join("\n");
        ensure!(misses.is_empty(), "{setting}:\n{misses}\nIf that is meant, run: {command}");
    } else {
        weir_e2e::skip("instruction counts", &format!("budgets for {setting} ({command})"));
    }
    Ok(())
}

/// Runs the present test again, under callgrind.
fn count() -> anyhow::Result<Counts> {
    // Hyperscan compiles for the processor that valgrind presents. The rest is quicker done here.
    engine::transaction(EngineKind::Core, &Policy(Crs::Debian, Level::Pl1).path()?, Caches::On)?;
    let test = std::thread::current();
    let mut counts =
        callgrind::run_again(&["--exact", test.name().context("the test has no name")?])?;
    ensure!(counts.len() == CASES.len(), "callgrind has counted only {counts:?}");
    counts.values_mut().for_each(|count| *count /= COUNTED as u64);
    Ok(counts)
}

fn play_cases() -> anyhow::Result<()> {
    let rules = Policy(Crs::Debian, Level::Pl1).path()?;
    for (name, caches, attacks) in CASES {
        let mut core = engine::transaction(EngineKind::Core, &rules, caches)?;
        let records = Set::Mix { count: WARM_UP + COUNTED, attacks, reuse: true }.records()?;
        let mut blocks =
            |records: &[_]| records.iter().filter(|it| play(&mut *core, it).blocked()).count();
        blocks(&records[..WARM_UP]);
        let blocked = callgrind::count(name, || blocks(&records[WARM_UP..]))?;
        // An engine that does not inspect must not pass for a frugal one.
        ensure!(200 * blocked >= COUNTED * usize::from(attacks), "{name}: only {blocked} blocks");
    }
    Ok(())
}

/// A line for each count that is too far from its budget.
fn misses(counts: &Counts, budgets: &Counts) -> Vec<String> {
    let miss = |(case, &count): (&String, &u64)| match budgets.get(case) {
        Some(&budget) if ALLOWED.contains(&(100 * count).div_ceil(budget)) => None,
        Some(budget) => Some(format!("{case}: {count} instructions a request, not about {budget}")),
        None => Some(format!("{case}: there is no budget")),
    };
    counts.iter().filter_map(miss).collect()
}

/// By all that they depend on besides the code.
fn read_budgets() -> anyhow::Result<BTreeMap<String, Counts>> {
    Ok(serde_json::from_slice(&std::fs::read(FILE).context(FILE)?)?)
}

/// Such as `3.3.4`.
fn crs_release() -> anyhow::Result<String> {
    let query = ["--show", "--showformat=${source:Upstream-Version}", "modsecurity-crs"];
    let output = Command::new("dpkg-query").args(query).output()?;
    ensure!(output.status.success(), "the package modsecurity-crs is not installed");
    Ok(String::from_utf8(output.stdout)?)
}

#[test]
fn a_count_may_be_neither_far_above_its_budget_nor_far_below() {
    let of = |count| Counts::from([("case".to_owned(), count)]);
    let is_missed = |count| !misses(&of(count), &of(1000)).is_empty();
    assert_eq!([800, 900, 1100, 1101].map(is_missed), [true, false, false, true]);
    assert_eq!(misses(&of(1000), &Counts::new()), ["case: there is no budget"]);
}
