//! What one process keeps about one site from request to request.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use weir_seclang::Phase;

use super::recent::Recent;
use super::{Counters, Entry, Fingerprint, LONGEST_CACHED, Lesson, Tutor, order, table};
use crate::matcher::{Matches, TestSet};
use crate::scoring::{Model, Scores, Version};

/// Above this many blocks a second, adaptive blocking stops early.
const FLOOD: u32 = 100;
/// How many look-ups wait for memory together.
const OVERLAPPED: usize = 32;
/// A shorter value is scored sooner than it is looked up.
const SHORTEST_SCORE_CACHED: usize = 4;
const SECOND: Duration = Duration::from_secs(1);

/// How many sites this process has. Their caches divide one budget.
static SITES: AtomicUsize = AtomicUsize::new(0);

/// A worker has one thread, so the lock is there for other callers and never waited on in nginx.
pub struct Memory {
    matcher: Fingerprint,
    has_worker_cache: bool,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    /// Made at first use, which in nginx is after the fork.
    recent: Option<Recent>,
    tutor: Option<Box<dyn Tutor>>,
    counters: Counters,
    /// From the lesson, by query. It counts only once the lesson is known not to have changed.
    taught: Vec<(usize, Matches)>,
    /// When the present second began, and the blocks in it.
    blocks: Option<(Instant, u32)>,
    flooded_until: Option<Instant>,
}

/// A value to look up, and what the caches have for it.
#[derive(Clone, Copy)]
pub struct Query {
    pub bank: usize,
    pub wanted: TestSet,
    pub found: Matches,
}

impl Query {
    /// The wanted tests that no cache had a result for.
    pub fn missing(&self) -> TestSet {
        self.wanted - self.found.known
    }

    /// Whether every wanted test is known to miss, so that the value is of no more interest.
    pub fn is_harmless(&self) -> bool {
        (self.wanted - (self.found.known - self.found.hits)).is_empty()
    }
}

impl Memory {
    pub fn new(matcher: Fingerprint, has_worker_cache: bool) -> Self {
        SITES.fetch_add(1, Ordering::Relaxed);
        Self { matcher, has_worker_cache, inner: Mutex::default() }
    }

    /// An empty one for another site with the same matcher.
    pub fn sibling(&self) -> Self {
        Self::new(self.matcher, self.has_worker_cache)
    }

    /// A panic leaves nothing half done that matters: an entry is found only once it is whole.
    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_tutor(&self, tutor: Box<dyn Tutor>) {
        self.lock().tutor = Some(tutor);
    }

    pub fn counters(&self) -> Counters {
        self.lock().counters
    }

    /// Counts a transaction, and says whether to sample its values.
    pub fn begin(&self) -> bool {
        let mut inner = self.lock();
        inner.counters.requests += 1;
        inner.tutor.as_mut().is_some_and(|tutor| tutor.wants_values())
    }

    /// Fills in `queries` from the worker's cache. `value` gives the bytes of the one at an index.
    /// With `sample`, the learner gets each value.
    pub fn recall<'a>(
        &self,
        queries: &mut [Query],
        value: impl Fn(usize) -> &'a [u8],
        sample: bool,
    ) {
        let Inner { recent, tutor, counters, .. } = &mut *self.lock();
        let cacheable = |index| Some(value(index)).filter(|value| value.len() <= LONGEST_CACHED);
        counters.values += queries.len() as u64;
        if let Some(recent) = recent {
            for (number, queries) in queries.chunks_mut(OVERLAPPED).enumerate() {
                let mut keys = [None; OVERLAPPED];
                for (index, query) in queries.iter().enumerate() {
                    let value = cacheable(number * OVERLAPPED + index);
                    keys[index] = value.map(|value| (recent.hash(query.bank, value), value));
                }
                keys[..queries.len()].iter().flatten().for_each(|&(hash, _)| recent.approach(hash));
                for (query, key) in queries.iter_mut().zip(keys) {
                    let found = key.and_then(|(hash, value)| recent.find(hash, query.bank, value));
                    query.found = found.unwrap_or_default();
                    counters.worker_cache_hits += u64::from(query.missing().is_empty());
                }
            }
        }
        if let Some(tutor) = tutor.as_mut().filter(|_| sample) {
            for (index, query) in queries.iter().enumerate() {
                cacheable(index).inspect(|value| tutor.value(query.bank, query.wanted, value));
            }
        }
    }

    /// Adds what the learner's table knows to `queries`. `value` gives the bytes of the one at an
    /// index. The worker's cache takes over what is settled, for it is the nearer one.
    pub fn consult<'a>(&self, queries: &mut [Query], value: impl Fn(usize) -> &'a [u8]) {
        let Inner { recent, tutor: Some(tutor), counters, taught, .. } = &mut *self.lock() else {
            return;
        };
        taught.clear();
        let is_intact = self.read_lesson(&mut **tutor, |lesson| {
            for (index, query) in
                queries.iter().enumerate().filter(|(_, it)| !it.missing().is_empty())
            {
                let value = Some(value(index)).filter(|value| value.len() <= LONGEST_CACHED);
                let found = value.and_then(|value| table::find(lesson.table, query.bank, value));
                taught.extend(found.map(|found| (index, found)));
            }
        });
        for &(index, found) in taught.iter().filter(|_| is_intact) {
            let query = &mut queries[index];
            query.found = query.found | found;
            if query.missing().is_empty() {
                counters.snapshot_hits += 1;
                let entry = Entry { bank: query.bank, value: value(index), matches: query.found };
                recent.iter_mut().for_each(|recent| recent.insert(entry));
            }
        }
    }

    pub fn remember<'a>(&self, entries: impl Iterator<Item = Entry<'a>>) {
        let Inner { recent, .. } = &mut *self.lock();
        if recent.is_none() && self.has_worker_cache {
            *recent = Recent::one_of(SITES.load(Ordering::Relaxed));
        }
        if let Some(recent) = recent {
            entries.filter(|it| it.value.len() <= LONGEST_CACHED).for_each(|it| recent.insert(it));
        }
    }

    /// A value's scores. They lie among the match bits, as if the model were one more bank.
    #[inline]
    pub fn score(&self, model: &Model, value: &[u8]) -> Scores {
        if !(SHORTEST_SCORE_CACHED..=LONGEST_CACHED).contains(&value.len()) {
            return model.score(value);
        }
        let Some(recent) = &mut self.lock().recent else { return model.score(value) };
        let Version(version) = model.version();
        // The bank has room for only a part of the version, so the entry holds all of it.
        let bank = (version as u32 | 1 << 31) as usize;
        match recent.find(recent.hash(bank, value), bank, value).map(|found| found.hits.0) {
            Some([scores, of, ..]) if of == version => {
                Scores::from_array((scores as u32).to_le_bytes())
            }
            _ => {
                let scores = model.score(value);
                let hits = TestSet([u32::from_le_bytes(scores.to_array()).into(), version, 0, 0]);
                recent.insert(Entry { bank, value, matches: Matches { known: hits, hits } });
                scores
            }
        }
    }

    /// Appends the learned order of a phase's units to `units`. Any order is sound, even a torn one.
    pub fn order(&self, phase: Phase, units: &mut Vec<usize>) {
        if let Some(tutor) = &mut self.lock().tutor {
            self.read_lesson(&mut **tutor, |lesson| {
                units.extend(order::units(lesson.order, phase))
            });
        }
    }

    fn read_lesson(&self, tutor: &mut dyn Tutor, mut read: impl FnMut(Lesson<'_>)) -> bool {
        tutor.lesson(&mut |lesson| {
            if lesson.matcher == self.matcher {
                read(lesson);
            }
        })
    }

    pub fn note_block(&self, was_early: bool) {
        let (mut inner, now) = (self.lock(), Instant::now());
        inner.counters.early_stops += u64::from(was_early);
        let (since, count) =
            inner.blocks.filter(|(since, _)| now - *since < SECOND).unwrap_or((now, 0));
        inner.blocks = Some((since, count + 1));
        if count >= FLOOD {
            inner.flooded_until = Some(since + 2 * SECOND);
        }
    }

    /// Whether this second or the one before has had a flood of blocks.
    pub fn is_flooded(&self) -> bool {
        let mut inner = self.lock();
        inner.flooded_until.take_if(|until| *until <= Instant::now());
        inner.flooded_until.is_some()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        SITES.fetch_sub(1, Ordering::Relaxed);
    }
}
