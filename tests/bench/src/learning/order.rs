//! The order's gain under the RuleCache paper's four distributions of attacks. The caches are off,
//! and every request is an attack: ordering earns nothing on the others.

use std::collections::BTreeMap;

use anyhow::Context;
use fastrand::Rng;
use weir_conformance::{Policy, Set};
use weir_engine::learning::Blocking::{Complete, Early};
use weir_engine::learning::Profile;
use weir_learner::{Cost, Costs, Settings};
use weir_replay::{Record, play};

use super::{Stream, contender, core, row};
use crate::Setup;
use crate::race::{Pace, medians};

/// An order needs fewer requests to learn from than a table does.
const LESSON: usize = 2000;
/// Attacks of many kinds, percent-encoded. Each `#` becomes a random number.
const ATTACKS: [&str; 16] = [
    "#%00",
    "#%0d%0aSet-Cookie:+a=#",
    "../../../#/../../etc/passwd",
    "#/.git/config",
    "http://203.0.113.7/#.txt",
    "#;cat+/etc/hosts",
    "#%26%26+powershell.exe+-c+#",
    "%3C?php+echo+#;",
    "base64_decode(#)",
    "#.__proto__.admin",
    "%3Cscript%3Ealert(#)%3C/script%3E",
    "%3Cimg+src=#+onerror=alert(#)%3E",
    "#'+OR+'#'='#",
    "#+UNION+SELECT+name,#+FROM+users--",
    "document.cookie+#",
    "java.lang.ProcessBuilder+#",
];

pub fn run(setup: &Setup) -> anyhow::Result<()> {
    let policy = setup.policies[0];
    let mix = |count, attacks| Set::Mix { count, attacks, reuse: true }.records();
    let benign = mix(Stream::length(LESSON, setup.rounds), 0)?;
    let groups = groups(policy, &benign[0])?;
    let (first, last) = (&groups[..1], &groups[groups.len() - 1..]);
    let aimed_at = |groups: &[Vec<&str>]| {
        let mut rng = Rng::with_seed(1);
        let armed = |(carrier, group): (_, &Vec<&str>)| {
            armed(carrier, group[rng.usize(..group.len())], rng.u32(..1_000_000))
        };
        let records = benign.iter().zip(groups.iter().cycle()).map(armed).collect();
        Stream::new(LESSON, setup.rounds, |_| Ok(records))
    };
    let streams = [
        ("best: the last unit".to_owned(), aimed_at(last)?),
        ("worst: the first unit".to_owned(), aimed_at(first)?),
        (format!("even: {} units alike", groups.len()), aimed_at(&groups)?),
        (
            "real: traffic.py".to_owned(),
            Stream::new(LESSON, setup.rounds, |count| mix(count, 100))?,
        ),
    ];

    println!("\nOrder: {policy}, all attacks, no caches; CPU µs/req");
    row("", ["complete", "early, in file", "early, learned", "vs complete", "vs file order"]);
    let (complete, in_file) = (core(policy, Complete, false)?, core(policy, Early, false)?);
    let mut totals = Vec::new();
    for (name, stream) in &streams {
        let learned = core(policy, Early, false)?;
        let report = stream.teach(&learned, Settings { table_bytes: 0, ..Settings::default() })?;
        totals.push(report.order.context("the core has no order")?.total);
        let engines = [("complete", &complete), ("file order", &in_file), ("learned", &learned)];
        let mut contenders = engines.map(|(name, engine)| contender(name, Pace::Fast, engine));
        let cpu = medians(&mut contenders, &stream.rest)?;
        let gains = cpu[..2].iter().map(|other| format!("{:.2}x", other / cpu[2]));
        row(name, cpu.iter().map(|cpu| format!("{cpu:.1}")).chain(gains));
    }

    println!("  The learner's figures for the units alone, simulated (and the paper's expected):");
    row("", ["file order", "plain sort", "genetic"]);
    for ((name, _), Costs { file, sorted, genetic, .. }) in streams.iter().zip(totals) {
        let cell = |it: Cost| format!("{:.2} ({:.2})", it.simulated_ns / 1e3, it.expected_ns / 1e3);
        row(name, [file, sorted, genetic].map(cell));
    }
    Ok(())
}

/// The attacks, grouped by the unit at which they stop in file order, first to last. Those that
/// the rules do not block, or block without any unit, are left out.
fn groups(policy: Policy, carrier: &Record) -> anyhow::Result<Vec<Vec<&'static str>>> {
    let mut study = core(policy, Early, false)?.study().context("the core has no study")?;
    let stop = |profile: &Profile| {
        let unit = profile.stops.iter().map(|stop| stop.iter().copied().max()).min()??;
        Some((profile.phase, unit))
    };
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for attack in ATTACKS {
        play(&mut study, &armed(carrier, attack, 123_456));
        if let Some(stop) = study.take_profiles().iter().find_map(stop) {
            groups.entry(stop).or_default().push(attack);
        }
    }
    anyhow::ensure!(!groups.is_empty(), "these rules stop early on no attack");
    Ok(groups.into_values().collect())
}

/// `carrier` with the attack as a further argument.
fn armed(carrier: &Record, attack: &str, number: u32) -> Record {
    let separator = if carrier.uri.contains('?') { '&' } else { '?' };
    let uri = format!("{}{separator}ref={}", carrier.uri, attack.replace('#', &number.to_string()));
    Record { uri, ..carrier.clone() }
}
