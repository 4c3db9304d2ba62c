//! Climbs towards the recipe whose requests cost an engine most for each of their bytes.

use std::time::{Duration, Instant};

use fastrand::Rng;
use weir_engine::Transaction;
use weir_replay::Record;

use super::carrier::Carrier;
use super::recipe::{Family, Recipe, Salts};
use super::vocabulary::Vocabulary;
use crate::client;
use crate::race::{Run, Subject};

/// A recipe's cost is the least of this many, so that no interruption passes for a find.
const TRIALS: usize = 3;
/// A request that takes this long needs no further trial.
const BEYOND_DOUBT: Duration = Duration::from_millis(20);
/// One candidate in this many is new, and no variation of the best so far.
const NEW_EVERY: u8 = 4;

pub struct Search {
    engine: Box<dyn Transaction>,
    vocabulary: Vocabulary,
    rng: Rng,
    salts: Salts,
}

/// A request that was played.
pub struct Find {
    pub recipe: Recipe,
    pub record: Record,
    pub run: Run,
    pub nanos_per_byte: f64,
}

/// The CPU time of `run` for each byte that `records` have on the wire.
pub fn nanos_per_byte(run: &Run, records: &[Record]) -> f64 {
    let bytes: usize = records.iter().map(|record| client::encode(record).len()).sum();
    run.cpu.as_secs_f64() * 1e9 / bytes as f64
}

impl Search {
    /// The seed fixes the candidates' source. Which of them win also depends on the clock.
    pub fn new(engine: Box<dyn Transaction>, vocabulary: Vocabulary, seed: u64) -> Self {
        Self { engine, vocabulary, rng: Rng::with_seed(seed), salts: Salts::default() }
    }

    /// The worst request of each size, after searching for the time that goes with it. Each climb
    /// starts where the last one ended, for small requests are quicker to try.
    pub fn worst(
        &mut self,
        family: &'static Family,
        stages: &[(usize, Duration)],
    ) -> anyhow::Result<Vec<Find>> {
        let mut recipe = Recipe::random(family, &self.vocabulary, &mut self.rng);
        let climb = |&(size, time)| {
            if !recipe.carrier.can_hold(size) {
                recipe.carrier = Carrier::FormValues;
            }
            let find = self.climb(family, &recipe, size, Instant::now() + time)?;
            recipe = find.recipe.clone();
            Ok(find)
        };
        stages.iter().map(climb).collect()
    }

    fn climb(
        &mut self,
        family: &'static Family,
        start: &Recipe,
        size: usize,
        deadline: Instant,
    ) -> anyhow::Result<Find> {
        let mut best = self.cheapest(start, size, 0.0)?;
        while Instant::now() < deadline {
            let candidate = match self.rng.u8(..NEW_EVERY) {
                0 => Recipe::random(family, &self.vocabulary, &mut self.rng),
                _ => best.recipe.mutated(&self.vocabulary, &mut self.rng),
            };
            if candidate.carrier.can_hold(size) {
                let find = self.cheapest(&candidate, size, best.nanos_per_byte)?;
                if find.nanos_per_byte > best.nanos_per_byte {
                    best = find;
                }
            }
        }
        Ok(best)
    }

    /// The cheapest of the recipe's trials. They end as soon as one costs no more than `to_beat`.
    fn cheapest(&mut self, recipe: &Recipe, size: usize, to_beat: f64) -> anyhow::Result<Find> {
        let mut cheapest = self.play(recipe, size)?;
        for _ in 1..TRIALS {
            if cheapest.nanos_per_byte <= to_beat || cheapest.run.cpu > BEYOND_DOUBT {
                break;
            }
            let next = self.play(recipe, size)?;
            if next.nanos_per_byte < cheapest.nanos_per_byte {
                cheapest = next;
            }
        }
        Ok(cheapest)
    }

    fn play(&mut self, recipe: &Recipe, size: usize) -> anyhow::Result<Find> {
        let records = [recipe.request(size, &mut self.salts)?];
        let run = self.engine.run(&records)?;
        let nanos_per_byte = nanos_per_byte(&run, &records);
        let [record] = records;
        Ok(Find { recipe: recipe.clone(), record, run, nanos_per_byte })
    }
}
