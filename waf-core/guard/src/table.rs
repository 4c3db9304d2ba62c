//! The counts of all rate limits, in memory of a fixed size that the workers share.
//!
//! A count is one number: the time at which its whole allowance is back (the generic cell rate
//! algorithm). So it changes with one atomic step. No process waits for another, and one that is
//! killed leaves nothing half done. A count whose time has passed is as good as a free slot.
#![allow(unsafe_code)]

use std::fs::File;
use std::hash::RandomState;
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use memmap2::{MmapOptions, MmapRaw};

/// 8 MiB, for half a million counts.
const BUCKETS: usize = 1 << 16;

/// The slots in which one key may be.
type Bucket = [Slot; 8];

#[repr(C)]
struct Slot {
    key: AtomicU64,
    /// When the whole allowance is back, by [`Table::now`].
    rested: AtomicU64,
}

/// In nanoseconds.
#[derive(Clone, Copy)]
pub struct Rate {
    /// What one request adds to a count.
    cost: u64,
    /// How far a count may be ahead of the clock.
    credit: u64,
}

impl Rate {
    /// None if either is zero.
    pub fn new(requests: u32, span: Duration) -> Option<Self> {
        let cost = (span.checked_div(requests)?.as_nanos() as u64).max(1);
        (!span.is_zero()).then_some(Self { cost, credit: cost * u64::from(requests) })
    }
}

pub struct Table {
    map: MmapRaw,
    hasher: RandomState,
    start: Instant,
}

impl Table {
    /// The one of this process, and of those forked from it later. nginx's master outlives each of
    /// its configurations, and so do the counts.
    pub fn shared() -> io::Result<&'static Self> {
        static TABLE: OnceLock<Table> = OnceLock::new();
        match TABLE.get() {
            Some(table) => Ok(table),
            None => Self::new(BUCKETS).map(|table| TABLE.get_or_init(|| table)),
        }
    }

    fn new(buckets: usize) -> io::Result<Self> {
        // Unlike memmap2's anonymous mappings, this one stays shared across a fork.
        let zero = File::options().read(true).write(true).open("/dev/zero")?;
        let map = MmapOptions::new().len(buckets * size_of::<Bucket>()).map_raw(&zero)?;
        Ok(Self { map, hasher: RandomState::new(), start: Instant::now() })
    }

    /// For keys. Its secret keeps a client from aiming at another's count.
    pub fn hasher(&self) -> &RandomState {
        &self.hasher
    }

    /// Nanoseconds, the same in every process.
    pub fn now(&self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }

    /// Counts a request, or says how long it is until one would fit.
    pub fn take(&self, key: u64, rate: Rate, now: u64) -> Result<(), Duration> {
        let excess = |rested: u64| (rested.max(now) + rate.cost).saturating_sub(now + rate.credit);
        let add = |rested: u64| (excess(rested) == 0).then(|| rested.max(now) + rate.cost);
        let counted = self.slot(key, now).rested.fetch_update(Relaxed, Relaxed, add);
        counted.map(drop).map_err(|rested| Duration::from_nanos(excess(rested)))
    }

    /// Undoes a [`take`](Self::take).
    pub fn give_back(&self, key: u64, rate: Rate) {
        if let Some(slot) = self.find(key) {
            _ = slot.rested.fetch_update(Relaxed, Relaxed, |rested| rested.checked_sub(rate.cost));
        }
    }

    /// Gives a key its whole allowance back.
    pub fn forget(&self, key: u64) {
        self.find(key).iter().for_each(|slot| slot.rested.store(0, Relaxed));
    }

    fn find(&self, key: u64) -> Option<&Slot> {
        self.bucket(key).iter().find(|slot| slot.key.load(Relaxed) == key)
    }

    /// A new key takes the place of the count that would end soonest. The clients who are furthest
    /// over a limit are thus the last to be forgotten.
    fn slot(&self, key: u64, now: u64) -> &Slot {
        // A round is repeated only if another process has succeeded meanwhile.
        loop {
            let read = |slot: &Slot| (slot.key.load(Relaxed), slot.rested.load(Relaxed));
            let bucket = self.bucket(key);
            let seen = bucket.each_ref().map(read);
            if let Some(index) = seen.iter().position(|&(found, _)| found == key) {
                return &bucket[index];
            }
            let index = (0..seen.len()).min_by_key(|&index| seen[index].1).unwrap_or_default();
            let (slot, (old_key, rested)) = (&bucket[index], seen[index]);
            if slot.key.compare_exchange(old_key, key, Relaxed, Relaxed).is_ok() {
                if rested > now {
                    _ = slot.rested.compare_exchange(rested, 0, Relaxed, Relaxed);
                }
                return slot;
            }
        }
    }

    fn bucket(&self, key: u64) -> &Bucket {
        let count = self.map.len() / size_of::<Bucket>();
        // SAFETY: the mapping is page-aligned, this long, and lives as long as `self`. A bucket is
        // nothing but atomics, for which any bits are valid and which others may write at will.
        let buckets = unsafe { std::slice::from_raw_parts(self.map.as_ptr().cast(), count) };
        &buckets[key as usize % count]
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    const SECOND: u64 = 1_000_000_000;

    fn per_minute(requests: u32) -> Rate {
        Rate::new(requests, Duration::from_secs(60)).unwrap()
    }

    #[test]
    fn an_allowance_goes_at_once_and_comes_back_evenly() {
        let (table, rate) = (Table::new(1).unwrap(), per_minute(3));
        let passing = |at| (0..9).filter(|_| table.take(1, rate, at * SECOND).is_ok()).count();
        assert_eq!(passing(0), 3);
        assert_eq!(table.take(1, rate, 5 * SECOND), Err(Duration::from_secs(15)));
        assert_eq!([19, 20, 60, 1000].map(passing), [0, 1, 2, 3]);
    }

    #[test]
    fn a_full_table_admits_newcomers_and_remembers_the_worst() {
        let (table, rate) = (Table::new(1).unwrap(), per_minute(2));
        assert!(table.take(1, rate, 0).is_ok() && table.take(1, rate, 0).is_ok());
        assert!((2..1000).all(|key| table.take(key, rate, 0).is_ok()));
        assert!(table.take(1, rate, 0).is_err());
    }

    #[test]
    fn racing_workers_share_one_allowance() {
        let (table, rate) = (Table::new(1).unwrap(), per_minute(30_000));
        let work = || (0..20_000).filter(|_| table.take(1, rate, 0).is_ok()).count();
        let passed = thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(work)).map(|worker| worker.join().unwrap())
        });
        assert_eq!(passed.iter().sum::<usize>(), 30_000);
    }
}
