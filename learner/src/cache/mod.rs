//! Fills the result cache with the values of greatest weight: frequency × processing time.
//!
//! Workers send values, never results. Every entry is computed here, so a worker cannot plant one.

mod census;

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use weir_engine::learning::{Entry, LONGEST_CACHED, Pupil, build_table, entry_size};
use weir_engine::matcher::{Matches, TestSet};

use self::census::{Census, Tracked};
use crate::{CacheReport, Settings};

/// The census has room for several values for each that the table has.
const CENSUS_TO_TABLE: usize = 8;

pub struct CacheLearner {
    census: Census<Knowledge>,
    table_bytes: usize,
    table_time: Duration,
}

/// What is known about a value, beside its frequency.
#[derive(Default)]
struct Knowledge {
    /// Every test that a worker has wanted on it, under whichever target.
    wanted: TestSet,
    /// Its entry for all of `wanted`.
    computed: Option<Computed>,
}

#[derive(Clone, Copy)]
struct Computed {
    matches: Matches,
    time: Duration,
}

/// An entry that may go into the table.
struct Candidate<'a> {
    entry: Entry<'a>,
    frequency: f64,
    weight: f64,
}

impl CacheLearner {
    pub fn new(settings: &Settings) -> Self {
        let Settings { table_bytes, table_time, .. } = *settings;
        let census = Census::new(table_bytes.saturating_mul(CENSUS_TO_TABLE));
        Self { census, table_bytes, table_time }
    }

    pub fn set_bounds(&mut self, settings: &Settings) {
        (self.table_bytes, self.table_time) = (settings.table_bytes, settings.table_time);
        self.census.resize(self.table_bytes.saturating_mul(CENSUS_TO_TABLE));
    }

    pub fn value(&mut self, bank: usize, wanted: TestSet, value: &[u8]) {
        if value.len() > LONGEST_CACHED || wanted.is_empty() {
            return;
        }
        self.census.count(bank, value, |knowledge| {
            if !(wanted - knowledge.wanted).is_empty() {
                *knowledge = Knowledge { wanted: knowledge.wanted | wanted, computed: None };
            }
        });
    }

    pub fn close_window(&mut self, pupil: &Pupil) -> (Vec<u8>, CacheReport) {
        let waiting_values = self.compute_new_entries(pupil);
        let (sampled_values, total) = (self.census.in_window(), self.census.total().max(1.0));
        let tracked_values = self.census.iter_mut().count();

        let candidates = self.census.iter_mut().filter_map(|it| Candidate::of(it)).collect();
        let room = self.table_bytes.saturating_sub(build_table(&[], 0).len());
        let chosen = heaviest(candidates, room);
        let coverage = chosen.iter().fold(0.0, |sum, it| sum + it.frequency) / total;
        let saved_ns_per_value = chosen.iter().fold(0.0, |sum, it| sum + it.weight) / total;
        let entries: Vec<_> = chosen.into_iter().map(|it| it.entry).collect();
        let table = build_table(&entries, RandomState::new().hash_one(()));

        let report = CacheReport {
            sampled_values,
            tracked_values,
            waiting_values,
            entries: entries.len(),
            bytes: table.len(),
            coverage,
            saved_ns_per_value,
        };
        self.census.close_window();
        (table, report)
    }

    /// Takes the most frequent values first, and returns how many there was no time for.
    fn compute_new_entries(&mut self, pupil: &Pupil) -> usize {
        let started = Instant::now();
        let mut new: Vec<_> =
            self.census.iter_mut().filter(|it| it.data.computed.is_none()).collect();
        new.sort_unstable_by(|a, b| a.frequency.total_cmp(&b.frequency));
        while started.elapsed() < self.table_time
            && let Some(tracked) = new.pop()
        {
            tracked.data.computed = Some(compute(pupil, tracked));
        }
        new.len()
    }
}

/// Takes the quicker of two runs, for either may have been interrupted. Nothing is known about a
/// value in a bank that does not exist.
fn compute(pupil: &Pupil, tracked: &Tracked<Knowledge>) -> Computed {
    let run = || {
        let started = Instant::now();
        let matches = pupil.matches(tracked.bank, tracked.data.wanted, &tracked.value);
        Computed { time: started.elapsed(), matches: matches.unwrap_or_default() }
    };
    std::cmp::min_by_key(run(), run(), |it| it.time)
}

impl<'a> Candidate<'a> {
    fn of(tracked: &'a Tracked<Knowledge>) -> Option<Self> {
        let Computed { matches, time } = tracked.data.computed?;
        (!matches.known.is_empty()).then_some(Self {
            entry: Entry { bank: tracked.bank, value: &tracked.value, matches },
            frequency: tracked.frequency,
            weight: tracked.frequency * time.as_nanos() as f64,
        })
    }
}

/// Goes from the heaviest down, and takes each that still fits in `room` bytes.
fn heaviest(mut candidates: Vec<Candidate<'_>>, mut room: usize) -> Vec<Candidate<'_>> {
    candidates.sort_unstable_by(|a, b| b.weight.total_cmp(&a.weight));
    candidates.retain(|candidate| {
        let left = room.checked_sub(entry_size(candidate.entry.value.len()));
        room = left.unwrap_or(room);
        left.is_some()
    });
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_takes_the_heaviest_that_fit() {
        let mut census = Census::<Knowledge>::new(1 << 20);
        let long = "long".repeat(100);
        let matches = Matches { known: TestSet::ALL, hits: TestSet::EMPTY };
        // Neither the most frequent nor the slowest is among the heaviest.
        for (value, frequency, nanos) in
            [("common", 90, 1), ("slow", 2, 60), ("both", 20, 20), (&long, 10, 30), ("fair", 9, 20)]
        {
            let computed = Some(Computed { matches, time: Duration::from_nanos(nanos) });
            for _ in 0..frequency {
                census.count(0, value.as_bytes(), |it| it.computed = computed);
            }
        }
        let mut chosen = |room| {
            let candidates = census.iter_mut().filter_map(|it| Candidate::of(it)).collect();
            let chosen = heaviest(candidates, room).into_iter();
            chosen
                .map(|it| String::from_utf8_lossy(it.entry.value).into_owned())
                .collect::<Vec<_>>()
        };
        assert_eq!(chosen(usize::MAX), ["both", &long, "fair", "slow", "common"]);
        assert_eq!(chosen(2 * entry_size(4)), ["both", "fair"]);
        assert!(chosen(entry_size(4) - 1).is_empty());
    }
}
