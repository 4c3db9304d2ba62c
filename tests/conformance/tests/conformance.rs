//! Our engines give libmodsecurity's verdicts, statuses, rule ids and anomaly scores, except where
//! a named deviation is shown to be the cause. They still do while they learn.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Deserialize;
use weir_conformance::Crs::{Debian, Shared};
use weir_conformance::Level::{Pl1, Pl2, Suite};
use weir_conformance::{Candidate, Policy, Reference, Set, check_learning};
use weir_replay::Outcome;

const SYNTHETIC: Set = Set::Synthetic(20_000);

fn matchers() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("matchers")
}

fn candidates(policy: Policy) -> Result<Vec<Candidate>> {
    Candidate::all(policy, &matchers())
}

fn conforms(policy: Policy, set: Set) -> Result<()> {
    let needs_shared = policy.0 == Shared || !matches!(set, Set::OwnCases | Set::Synthetic(_));
    if needs_shared && weir_conformance::shared().is_none() {
        // The test harness hides what `eprintln!` prints in a test that passes.
        writeln!(io::stderr(), "SKIPPED for want of ../shared: {policy}, {set}")?;
        return Ok(());
    }
    let candidates = candidates(policy)?;
    let reference = Reference::run(policy, set)?;
    candidates.iter().try_for_each(|candidate| reference.check(candidate).map(drop))?;
    // Where nothing blocks, only the cache is at work, and the regression cases try it hardest.
    // The own cases are part of every course, and alone they would fit in the worker's cache.
    // Learning does not depend on the release, so Debian's takes the regression cases alone.
    if set == Set::CrsCases || policy.0 == Shared && policy.1 != Suite && set != Set::OwnCases {
        check_learning(policy, &reference, &matchers())?;
    }
    Ok(())
}

/// One test for each pair, so that any of them can be run by name.
macro_rules! conformance {
    ($($name:ident: $crs:ident $level:ident on $set:expr;)*) => {
        $(#[test] fn $name() -> Result<()> { conforms(Policy($crs, $level), $set) })*
    };
}

conformance! {
    crs4_suite_crs_cases: Shared Suite on Set::CrsCases;
    crs4_suite_own_cases: Shared Suite on Set::OwnCases;
    crs4_pl1_crs_cases: Shared Pl1 on Set::CrsCases;
    crs4_pl2_crs_cases: Shared Pl2 on Set::CrsCases;
    crs4_pl1_browsers: Shared Pl1 on Set::Browsers;
    crs4_pl2_browsers: Shared Pl2 on Set::Browsers;
    crs4_pl1_access_log: Shared Pl1 on Set::AccessLog;
    crs4_pl2_access_log: Shared Pl2 on Set::AccessLog;
    crs4_pl1_synthetic: Shared Pl1 on SYNTHETIC;
    crs4_pl2_synthetic: Shared Pl2 on SYNTHETIC;

    debian_pl2_own_cases: Debian Pl2 on Set::OwnCases;
    debian_suite_own_cases: Debian Suite on Set::OwnCases;
    debian_pl1_crs_cases: Debian Pl1 on Set::CrsCases;
    debian_suite_crs_cases: Debian Suite on Set::CrsCases;
    debian_pl1_browsers: Debian Pl1 on Set::Browsers;
    debian_pl2_browsers: Debian Pl2 on Set::Browsers;
    debian_pl1_access_log: Debian Pl1 on Set::AccessLog;
    debian_pl2_access_log: Debian Pl2 on Set::AccessLog;
    debian_pl1_synthetic: Debian Pl1 on SYNTHETIC;
    debian_pl2_synthetic: Debian Pl2 on SYNTHETIC;
}

/// The keys that `cases.jsonl` has beside those of a request.
#[derive(Deserialize)]
struct Case {
    name: String,
    /// The status that Debian's CRS blocks it with at PL1, if it does.
    expect_status: Option<u16>,
}

fn meets_expectations(engine: &str, outcomes: &[Outcome]) -> Result<()> {
    let cases = include_str!("../cases.jsonl").lines().map(serde_json::from_str);
    let cases: Vec<Case> = cases.collect::<Result<_, _>>()?;
    assert_eq!(cases.len(), outcomes.len());
    let wrong: Vec<_> = std::iter::zip(cases, outcomes)
        .filter(|(case, outcome)| case.expect_status != outcome.status)
        .map(|(case, outcome)| format!("{}: {outcome}", case.name))
        .collect();
    ensure!(wrong.is_empty(), "{engine} gives unexpected verdicts:\n{}", wrong.join("\n"));
    Ok(())
}

#[test]
fn debian_pl1_own_cases_get_their_expected_verdicts() -> Result<()> {
    let policy = Policy(Debian, Pl1);
    let reference = Reference::run(policy, Set::OwnCases)?;
    meets_expectations("libmodsecurity", reference.outcomes())?;
    for candidate in candidates(policy)? {
        meets_expectations(candidate.name, &reference.check(&candidate)?)?;
    }
    Ok(())
}

#[test]
fn an_engine_with_other_results_fails_the_check() -> Result<()> {
    let reference = Reference::run(Policy(Debian, Pl2), Set::OwnCases)?;
    for candidate in candidates(Policy(Debian, Pl1))? {
        let error = reference.check(&candidate).expect_err("PL1 passed for PL2").to_string();
        assert!(error.contains("\nline "), "{error}");
    }
    Ok(())
}
