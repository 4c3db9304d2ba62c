//! What one process keeps about one site from request to request.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use weir_seclang::Phase;

use super::recent::Recent;
use super::{Counters, Entry, Fingerprint, LONGEST_CACHED, Lesson, Tutor, order, table};
use crate::matcher::{Matches, TestSet};

/// Above this many blocks a second, adaptive blocking stops early.
const FLOOD: u32 = 100;
const SECOND: Duration = Duration::from_secs(1);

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
    /// From the lesson. It counts only once the lesson is known not to have changed.
    taught: Option<Matches>,
}

impl Query {
    pub fn new(bank: usize, wanted: TestSet) -> Self {
        Self { bank, wanted, found: Matches::default(), taught: None }
    }

    /// The wanted tests that no cache had a result for.
    pub fn missing(&self) -> TestSet {
        self.wanted - self.found.known
    }
}

impl Memory {
    pub fn new(matcher: Fingerprint, has_worker_cache: bool) -> Self {
        Self { matcher, has_worker_cache, inner: Mutex::default() }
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

    /// Fills in `queries` from the caches. `value` gives the bytes of the query at an index.
    pub fn recall<'a>(
        &self,
        queries: &mut [Query],
        value: impl Fn(usize) -> &'a [u8],
        sample: bool,
    ) {
        let Inner { recent, tutor, counters, .. } = &mut *self.lock();
        let cached = |index| Some(value(index)).filter(|value| value.len() <= LONGEST_CACHED);
        counters.values += queries.len() as u64;
        if let Some(recent) = recent {
            for (index, query) in queries.iter_mut().enumerate() {
                let found = cached(index).and_then(|value| recent.find(query.bank, value));
                query.found = found.unwrap_or_default();
                counters.worker_cache_hits += u64::from(query.missing().is_empty());
            }
        }

        let Some(tutor) = tutor else { return };
        let is_intact = self.read_lesson(&mut **tutor, |lesson| {
            for (index, query) in queries.iter_mut().enumerate() {
                let open = cached(index).filter(|_| !query.missing().is_empty());
                query.taught = open.and_then(|value| table::find(lesson.table, query.bank, value));
            }
        });
        for (index, query) in queries.iter_mut().enumerate() {
            if let Some(taught) = query.taught.take().filter(|_| is_intact) {
                query.found = query.found | taught;
                counters.snapshot_hits += u64::from(query.missing().is_empty());
            }
            if sample && let Some(value) = cached(index) {
                tutor.value(query.bank, query.wanted, value);
            }
        }
    }

    pub fn remember<'a>(&self, entries: impl Iterator<Item = Entry<'a>>) {
        if self.has_worker_cache {
            let mut inner = self.lock();
            let recent = inner.recent.get_or_insert_with(Recent::new);
            entries.filter(|it| it.value.len() <= LONGEST_CACHED).for_each(|it| recent.insert(it));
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
