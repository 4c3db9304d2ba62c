//! What the caches earn as more values repeat, and what they cost when few do.

use anyhow::Context;
use fastrand::Rng;
use weir_conformance::{Policy, Set};
use weir_engine::learning::Blocking::Complete;
use weir_replay::Record;

use super::{Stream, contender, core, row, table_alone};
use crate::Setup;
use crate::race::{Pace, medians};

const LESSON: usize = 5000;
/// The shares of argument names and values that repeat, in percent.
const REPEATED: [u8; 5] = [0, 25, 50, 75, 100];
const ARGUMENTS: usize = 16;
/// How many names, and how many values, there are to repeat.
const NAMES: u64 = 200;
const VALUES: u64 = 5000;

pub fn run(setup: &Setup) -> anyhow::Result<()> {
    let headings = ["no cache", "worker's cache", "+ snapshot", "gain", "change", "values hit"];
    let policy = setup.policies[0];
    println!("\nCaches: {policy}, {ARGUMENTS} arguments of which a share repeats; CPU µs/req");
    row("", headings);
    for repeated in REPEATED {
        let mut rng = Rng::with_seed(1);
        let records = |count| (0..count).map(|_| request(repeated, &mut rng)).collect();
        let stream = Stream::new(LESSON, setup.rounds, records)?;
        row(&format!("{repeated}% repeated"), measure(policy, &stream)?);
    }

    println!("\nCaches: traffic.py --no-reuse; CPU µs/req");
    row("", headings);
    let mix = |count| Set::Mix { count, attacks: 10, reuse: false }.records();
    let stream = Stream::new(LESSON, setup.rounds, mix)?;
    for policy in setup.policies {
        row(&policy.to_string(), measure(policy, &stream)?);
    }
    Ok(())
}

fn measure(policy: Policy, stream: &Stream) -> anyhow::Result<Vec<String>> {
    let both = core(policy, Complete, true)?;
    stream.teach(&both, table_alone())?;
    let pupil = both.pupil().context("the core does not learn")?;
    let mut contenders = [
        contender("no cache", Pace::Fast, &core(policy, Complete, false)?),
        contender("worker's cache", Pace::Fast, &core(policy, Complete, true)?),
        contender("both caches", Pace::Fast, &both),
    ];

    let before = pupil.counters();
    let cpu = medians(&mut contenders, &stream.rest)?;
    let after = pupil.counters();
    let [hits_before, hits] = [before, after].map(|it| it.worker_cache_hits + it.snapshot_hits);
    let hit_share = (hits - hits_before) as f64 / (after.values - before.values) as f64;

    let mut cells: Vec<_> = cpu.iter().map(|cpu| format!("{cpu:.1}")).collect();
    cells.push(format!("{:.2}x", cpu[0] / cpu[2]));
    cells.push(format!("{:+.1}%", (cpu[2] / cpu[0] - 1.0) * 100.0));
    cells.push(format!("{:.0}%", hit_share * 100.0));
    Ok(cells)
}

/// A form with few headers, so that nearly all of its values are arguments.
fn request(repeated: u8, rng: &mut Rng) -> anyhow::Result<Record> {
    // The seed of a text: one of a few, or one that will not come again.
    let mut seed = |few| if rng.u8(..100) < repeated { rng.u64(..few) } else { rng.u64(few..) };
    let argument = |_| {
        let name = word(&mut Rng::with_seed(seed(NAMES)), 8);
        format!("{name}={}", value(&mut Rng::with_seed(seed(VALUES))))
    };
    let body = (0..ARGUMENTS).map(argument).collect::<Vec<_>>().join("&");
    crate::traffic::post("application/x-www-form-urlencoded", body.into_bytes())
}

/// A token, an address, a URL or a phrase, percent-encoded.
fn value(rng: &mut Rng) -> String {
    match rng.u8(..4) {
        0 => format!("{:032x}", rng.u128(..)),
        1 => format!("{}.{}%40example.test", word(rng, 5), word(rng, 7)),
        2 => format!("https://example.test/{}/{}", word(rng, 8), rng.u32(..)),
        _ => [7, 5, 6, 8, 5].map(|letters| word(rng, letters)).join("+") + ".",
    }
}

fn word(rng: &mut Rng, letters: usize) -> String {
    (0..letters).map(|_| rng.lowercase()).collect()
}
