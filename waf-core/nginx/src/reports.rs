//! A worker's ring to the management API.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use weir_exchange::report::Report;
use weir_exchange::{Producer, Rings};

/// Half a ring.
const MAX_WAITING_BYTES: usize = 256 << 10;

/// The master never touches it, so each worker starts without a ring.
static REPORTS: Mutex<Reports> = Mutex::new(Reports {
    producer: None,
    record: Vec::new(),
    waiting: VecDeque::new(),
    waiting_bytes: 0,
});

pub struct Reports {
    producer: Option<Producer>,
    record: Vec<u8>,
    /// The records of a worker that has no ring at the moment, oldest first.
    waiting: VecDeque<Vec<u8>>,
    waiting_bytes: usize,
}

impl Reports {
    /// A worker has one thread, so the lock is never waited for.
    pub fn lock() -> MutexGuard<'static, Self> {
        REPORTS.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns whether there was room.
    pub fn send(&mut self, report: &Report<'_>) -> bool {
        report.encode(&mut self.record);
        match &mut self.producer {
            Some(producer) if self.waiting.is_empty() => producer.push(&self.record),
            _ if self.waiting_bytes + self.record.len() > MAX_WAITING_BYTES => false,
            _ => {
                self.waiting_bytes += self.record.len();
                self.waiting.push_back(self.record.clone());
                true
            }
        }
    }

    /// Takes a ring if it has none and one is free, and moves what is waiting into it.
    pub fn connect(&mut self, rings: &Rings) {
        if self.producer.is_none() {
            self.producer = rings.producer().ok().flatten();
        }
        let Some(producer) = &mut self.producer else { return };
        while let Some(record) = self.waiting.front().filter(|record| producer.push(record)) {
            self.waiting_bytes -= record.len();
            self.waiting.pop_front();
        }
    }

    /// Gives up the ring.
    pub fn disconnect(&mut self) {
        self.producer = None;
    }
}

#[cfg(test)]
mod tests {
    use weir_exchange::SiteId;
    use weir_exchange::report::Traffic;

    use super::*;

    #[test]
    fn reports_wait_for_a_ring_in_bounded_memory() {
        let (rings, mut reports) = (Rings::create(1).unwrap(), Reports::lock());
        let predecessor = rings.producer().unwrap();
        reports.connect(&rings);
        let origins = vec![Default::default(); 100];
        let report = Report::Traffic(SiteId::of(b"a"), Traffic { origins, ..Traffic::default() });
        let kept = (0..10_000).filter(|_| reports.send(&report)).count();
        assert!((1..1000).contains(&kept));

        drop(predecessor);
        reports.connect(&rings);
        let mut received = 0;
        rings.consumer().unwrap().unwrap().drain(|_| received += 1);
        assert_eq!(received, kept);
    }
}
