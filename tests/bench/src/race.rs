//! Runs contenders in turn, round after round, and prints their medians side by side. Taking turns
//! spreads the machine's slow spells over all of them.

use std::time::Duration;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use weir_replay::Record;

/// Something that requests can be put through.
pub trait Subject {
    fn run(&mut self, records: &[Record]) -> anyhow::Result<Run>;
}

/// What one batch of requests cost.
#[derive(Deserialize, Serialize)]
pub struct Run {
    pub cpu: Duration,
    pub elapsed: Duration,
    /// For each request, in order.
    pub blocked: Vec<bool>,
}

impl Run {
    /// The CPU time in milliseconds.
    pub fn millis(&self) -> f64 {
        self.cpu.as_secs_f64() * 1e3
    }
}

pub struct Contender {
    pub name: String,
    pub pace: Pace,
    pub subject: Box<dyn Subject>,
}

impl Contender {
    pub fn new(name: &str, pace: Pace, subject: impl Subject + 'static) -> Self {
        Self { name: name.to_owned(), pace, subject: Box::new(subject) }
    }
}

/// No one size of round is both long enough to time in microseconds and bearable in milliseconds.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Pace {
    /// Plays whole rounds.
    Fast,
    /// Plays only the start of each round.
    Slow,
}

/// The requests of a race.
pub struct Workload {
    warm_up: Vec<Record>,
    rounds: Vec<Vec<Record>>,
    /// How many at the start of each round every contender plays. Blocks are counted on these.
    common: usize,
}

impl Workload {
    const ROUND: usize = 5000;
    const COMMON: usize = 300;

    /// How many records [`fresh`](Self::fresh) needs for this many rounds.
    pub fn records_needed(rounds: usize) -> usize {
        (1 + rounds) * Self::ROUND
    }

    /// Cuts `records` into a warm-up and rounds, so that no contender gets any of them twice.
    pub fn fresh(records: &[Record]) -> Self {
        Self::cut(records, Self::ROUND, Self::COMMON)
    }

    /// The same with rounds of another length, of which slow contenders play `common`.
    pub fn cut(records: &[Record], round: usize, common: usize) -> Self {
        let mut batches = records.chunks_exact(round).map(<[Record]>::to_vec);
        let warm_up = batches.next().unwrap_or_default();
        Self { warm_up, rounds: batches.collect(), common }
    }

    /// For a set too small to cut: everyone plays all of it in each round.
    pub fn repeated(records: Vec<Record>, rounds: usize) -> Self {
        let warm_up = records[..records.len() / 10].to_vec();
        Self { warm_up, common: records.len(), rounds: vec![records; rounds] }
    }

    pub fn rounds(&self) -> usize {
        self.rounds.len()
    }

    fn share<'a>(&self, batch: &'a [Record], pace: Pace) -> &'a [Record] {
        match pace {
            Pace::Fast => batch,
            Pace::Slow => &batch[..self.common.min(batch.len())],
        }
    }
}

/// One contender's figures, a value for each round.
#[derive(Default)]
pub struct Score {
    cpu_micros: Vec<f64>,
    per_second: Vec<f64>,
    blocked: usize,
}

impl Score {
    /// The median CPU time for a request, in microseconds.
    pub fn cpu(&self) -> f64 {
        spread(&self.cpu_micros)[1]
    }

    /// The median of the requests in a second.
    pub fn rate(&self) -> f64 {
        spread(&self.per_second)[1]
    }

    fn add(&mut self, run: &Run, common: usize) -> anyhow::Result<()> {
        ensure!(!run.cpu.is_zero(), "the kernel reports no CPU time");
        let requests = run.blocked.len() as f64;
        self.cpu_micros.push(run.cpu.as_secs_f64() * 1e6 / requests);
        self.per_second.push(requests / run.elapsed.as_secs_f64());
        self.blocked += run.blocked.iter().take(common).filter(|&&blocked| blocked).count();
        Ok(())
    }
}

/// The least, the median and the greatest.
pub fn spread(values: &[f64]) -> [f64; 3] {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len() - 1;
    [sorted[0], f64::midpoint(sorted[last / 2], sorted[last.div_ceil(2)]), sorted[last]]
}

/// Runs the race and prints its table. Ratios are to the first contender, which is ModSecurity.
pub fn race(
    title: &str,
    contenders: &mut [Contender],
    workload: &Workload,
) -> anyhow::Result<Standings> {
    println!("\n{title}");
    let scores = scores(contenders, workload)?;
    print_table(contenders, &scores, workload);
    let cpu = |(it, score): (&Contender, &Score)| (it.name.clone(), score.cpu());
    Ok(Standings(contenders.iter().zip(&scores).map(cpu).collect()))
}

/// Each contender's name, and its median CPU time for a request in microseconds.
pub struct Standings(Vec<(String, f64)>);

impl Standings {
    /// None if it did not take part.
    pub fn cpu(&self, name: &str) -> Option<f64> {
        self.0.iter().find(|it| it.0 == name).map(|it| it.1)
    }
}

/// Runs a race between forms of one engine, and returns each one's median CPU time for a request,
/// in microseconds. The fast ones must block alike: a form that is wrong must not pass for quick.
pub fn medians(contenders: &mut [Contender], workload: &Workload) -> anyhow::Result<Vec<f64>> {
    let scores = scores(contenders, workload)?;
    let fast = contenders.iter().zip(&scores).filter(|(it, _)| it.pace == Pace::Fast);
    let blocked: Vec<_> = fast.map(|(it, score)| (&it.name, score.blocked)).collect();
    ensure!(blocked.iter().all(|it| it.1 == blocked[0].1), "unequal blocks: {blocked:?}");
    Ok(scores.iter().map(Score::cpu).collect())
}

/// Runs the race, and prints nothing.
pub fn scores(contenders: &mut [Contender], workload: &Workload) -> anyhow::Result<Vec<Score>> {
    let run = |Contender { name, pace, subject }: &mut Contender, batch| {
        subject.run(workload.share(batch, *pace)).with_context(|| name.clone())
    };
    for contender in &mut *contenders {
        run(contender, &workload.warm_up)?;
    }
    let mut scores: Vec<_> = contenders.iter().map(|_| Score::default()).collect();
    for round in &workload.rounds {
        for (contender, score) in contenders.iter_mut().zip(&mut scores) {
            score.add(&run(contender, round)?, workload.common)?;
        }
    }
    Ok(scores)
}

fn print_table(contenders: &[Contender], scores: &[Score], workload: &Workload) {
    let row = |cells: [&str; 7]| {
        let [name, cpu, range, cpu_ratio, rate, rate_ratio, blocked] = cells;
        println!(
            "  {name:<22}{cpu:>12}{range:>22}{cpu_ratio:>11}{rate:>12}{rate_ratio:>11}{blocked:>17}"
        );
    };
    let blocked = format!("blocked of {}", workload.common * workload.rounds());
    let range = format!("range, {} rounds", workload.rounds());
    row(["", "CPU µs/req", &range, "vs ModSec", "requests/s", "vs ModSec", &blocked]);

    let medians = |score: &Score| (score.cpu(), score.rate());
    let (their_cpu, their_rate) = medians(&scores[0]);
    for (contender, score) in contenders.iter().zip(scores) {
        let ([least, _, greatest], (cpu, rate)) = (spread(&score.cpu_micros), medians(score));
        row([
            &contender.name,
            &format!("{cpu:.1}"),
            &format!("{least:.1} to {greatest:.1}"),
            &format!("1/{:.1}", their_cpu / cpu),
            &format!("{rate:.0}"),
            &format!("{:.1}x", rate / their_rate),
            &score.blocked.to_string(),
        ]);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_median_is_the_middle() {
        assert_eq!(spread(&[9.0, 1.0, 2.0]), [1.0, 2.0, 9.0]);
        assert_eq!(spread(&[9.0, 1.0, 2.0, 4.0]), [1.0, 3.0, 9.0]);
    }

    #[test]
    fn a_fresh_workload_repeats_no_record() {
        let record = |n| format!(r#"{{"method": "GET", "uri": "/{n}", "headers": []}}"#);
        let records = (0..Workload::records_needed(2)).map(|n| Record::parse(&record(n)).unwrap());
        let workload = Workload::fresh(&records.collect::<Vec<_>>());
        assert_eq!(workload.rounds(), 2);
        let mut seen = HashSet::new();
        let mut played = workload.rounds.iter().flatten().chain(&workload.warm_up);
        assert!(played.all(|record| seen.insert(&record.uri)));
    }
}
