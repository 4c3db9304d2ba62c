//! The section that measures the attack score: by the byte, and as a part of a worker's time.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use anyhow::ensure;
use weir_engine::scoring::ScoreMode;
use weir_loader::EngineKind;
use weir_replay::Record;
use weir_score::{Model, Plain, Scores};

use crate::engine::English;
use crate::learning::server::teach;
use crate::race::{Subject, spread};
use crate::traffic::Mix;
use crate::{Setup, nginx, proxy};

/// The two workers take turns this often, for the difference is less than the machine drifts.
const TURN: usize = 500;
const TURNS_PER_ROUND: usize = 20;

pub fn run(setup: &Setup) -> anyhow::Result<()> {
    let requests = &setup.lesson[..2000];
    let headers = requests.iter().flat_map(|it| &it.request.headers).map(|it| it.1.as_bytes());
    let parts = requests.iter().flat_map(|it| [it.uri.as_bytes(), &it.request.body]);
    let prose = English::read()?.prose();
    let random = Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(prose.len()));

    println!("\nScoring without a cache, µs for 1,000 bytes");
    println!("  {:<28}{:>8}{:>10}{:>8}", "", "Weir", "HashMap", "ratio");
    by_the_byte("traffic.py's headers", &Vec::from_iter(headers), setup.rounds)?;
    by_the_byte("its URIs and bodies", &Vec::from_iter(parts), setup.rounds)?;
    by_the_byte(
        "English, in values of 1 KB",
        &Vec::from_iter(prose.as_bytes().chunks(1000)),
        setup.rounds,
    )?;
    by_the_byte("random bytes, likewise", &Vec::from_iter(random.chunks(1000)), setup.rounds)?;

    println!("\nOne nginx worker's CPU time for a request, µs");
    println!("  {:<48}{:>10}{:>10}{:>8}", "", "score off", "logging", "added");
    for mix in [Mix::Default, Mix::NoReuse] {
        let (lesson, rest) = mix.after_lesson(setup.rounds * TURNS_PER_ROUND * TURN)?;
        for policy in setup.policies {
            let [off, on, ratio] = in_a_worker(&policy.path()?, &lesson, &rest)?;
            let (name, added) = (format!("{policy}, {}", mix.name()), 100.0 * (ratio - 1.0));
            println!("  {name:<48}{off:>10.1}{on:>10.1}{added:>7.1}%");
        }
    }
    Ok(())
}

fn by_the_byte(name: &str, values: &[&[u8]], rounds: usize) -> anyhow::Result<()> {
    let model = Model::built_in();
    let plain = Plain::new(&model);
    let bytes: usize = values.iter().map(|value| value.len()).sum();
    let time = |score: &dyn Fn(&[u8]) -> Scores| {
        let started = Instant::now();
        let scores = Vec::from_iter(values.iter().map(|value| score(black_box(value))));
        (started.elapsed().as_secs_f64() * 1e9 / bytes as f64, scores)
    };
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..rounds {
        // The other has just had the processor's caches to itself.
        time(&|it| model.score(it));
        let (fast, slow) = (time(&|it| model.score(it)), time(&|it| plain.score(it)));
        ensure!(fast.1 == slow.1, "{name}: the two implementations disagree");
        ours.push(fast.0);
        theirs.push(slow.0);
    }
    let (ours, theirs) = (spread(&ours)[1], spread(&theirs)[1]);
    println!("  {name:<28}{ours:>8.2}{theirs:>10.1}{:>7.0}x", theirs / ours);
    Ok(())
}

/// The medians of the time without the score, of that with it, and of their ratio in each turn.
fn in_a_worker(rules: &Path, lesson: &[Record], rest: &[Record]) -> anyhow::Result<[f64; 3]> {
    let origin = nginx::origin()?;
    let start = |mode| {
        let mut server = proxy::weir_scoring(origin.address, rules, EngineKind::Core, 1, mode)?;
        teach(&mut server, lesson).map(|()| server)
    };
    let mut servers = [start(ScoreMode::Off)?, start(ScoreMode::Log)?];
    let mut figures: [Vec<f64>; 3] = Default::default();
    for turn in rest.chunks_exact(TURN) {
        let [off, on] = servers.each_mut().map(|server| server.run(turn));
        let (off, on) = (off?, on?);
        ensure!(off.blocked == on.blocked, "logging the score has changed a verdict");
        let [off, on] = [off, on].map(|run| run.millis() * 1e3 / TURN as f64);
        figures.iter_mut().zip([off, on, on / off]).for_each(|(all, one)| all.push(one));
    }
    Ok(figures.map(|all| spread(&all)[1]))
}
