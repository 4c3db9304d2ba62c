//! `weir check --profile`: the rules that cost most on some traffic.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::ensure;
use weir_engine::matcher::Tiers;
use weir_engine::{Core, RuleCost};
use weir_replay::{Traffic, play};

const LISTED: usize = 20;

/// Plays `traffic` through `core`, and describes where the time went.
pub fn report(core: &Core, traffic: &Path) -> anyhow::Result<String> {
    let (mut profiler, mut requests) = (core.profiler(), 0u32);
    for record in Traffic::open(traffic)? {
        play(&mut profiler, &record?);
        requests += 1;
    }
    ensure!(requests > 0, "{} holds no request", traffic.display());

    let costs = profiler.costs();
    let total: Duration = costs.iter().map(|cost| cost.time).sum();
    let mut out = format!("The costliest rules over {requests} requests, with the caches off:\n");
    for RuleCost { rule, time, advice } in costs.iter().take(LISTED) {
        let micros = time.as_secs_f64() * 1e6 / f64::from(requests);
        let share = 100.0 * time.div_duration_f64(total);
        writeln!(out, "{}: rule {}: {micros:.2} µs a request, {share:.1}%", rule.at, rule.id)?;
        advice.iter().try_for_each(|advice| writeln!(out, "    {advice}"))?;
    }
    let Tiers { automata, hyperscan, operators } = profiler.tiers();
    let all = automata + hyperscan + operators;
    let [automata, hyperscan, operators] =
        [automata, hyperscan, operators].map(|bytes| 100.0 * bytes as f64 / all.max(1) as f64);
    writeln!(
        out,
        "bytes scanned: {} a request; {automata:.0}% by automata, {hyperscan:.0}% by Hyperscan, \
         {operators:.0}% by operators",
        all / requests as usize
    )?;
    Ok(out)
}
