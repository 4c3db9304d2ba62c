//! A worker's ring, and the bounds on what all its sites together put in it.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use weir_exchange::{Content, Message, Producer, Rings};

/// How often the quotas are renewed.
pub const TICK: Duration = Duration::from_millis(250);
/// The bytes of incidents in a tick. The first to come get them.
const INCIDENT_BYTES: usize = 64 << 10;

/// The master never touches it, so each worker starts with none.
static OUTBOX: Mutex<Option<Outbox>> = Mutex::new(None);

pub struct Outbox {
    producer: Producer,
    record: Vec<u8>,
    pub values: Quota,
    pub requests: Quota,
    pub incident_bytes_left: usize,
}

impl Outbox {
    /// Begins a tick. A worker that found every ring taken tries again.
    pub fn renew(rings: &Rings) {
        match &mut *OUTBOX.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(outbox) => {
                outbox.values.renew();
                outbox.requests.renew();
                outbox.incident_bytes_left = INCIDENT_BYTES;
            }
            none => {
                // Sampling costs by the message and by the byte, and these bound both. A tick's
                // worth fits in a ring.
                *none = rings.producer().ok().flatten().map(|producer| Self {
                    producer,
                    record: Vec::new(),
                    values: Quota::new(100, 192 << 10),
                    requests: Quota::new(25, 128 << 10),
                    incident_bytes_left: INCIDENT_BYTES,
                });
            }
        }
    }

    /// Gives up the ring.
    pub fn close() {
        *OUTBOX.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// Returns what `work` does, or false if this worker has no ring.
    pub fn with(work: impl FnOnce(&mut Self) -> bool) -> bool {
        OUTBOX.lock().unwrap_or_else(PoisonError::into_inner).as_mut().is_some_and(work)
    }

    /// Returns whether the quota and the ring had room.
    pub fn send(&mut self, message: &Message<'_>) -> bool {
        let bytes_left = match message.content {
            Content::Counters { .. } => &mut { usize::MAX },
            Content::Value { .. } => &mut self.values.bytes_left,
            Content::Request(_) => &mut self.requests.bytes_left,
            Content::Incident(..) => &mut self.incident_bytes_left,
        };
        if *bytes_left == 0 {
            return false;
        }
        message.encode(&mut self.record);
        *bytes_left = bytes_left.saturating_sub(self.record.len());
        self.producer.push(&self.record)
    }
}

/// Picks a bounded number of a tick's transactions, at random and spread over the whole tick.
pub struct Quota {
    picks: u32,
    bytes: usize,
    picks_left: u32,
    bytes_left: usize,
    offered: u32,
    /// One in this many is picked, which at the last tick's rate just uses up the picks.
    stride: u32,
    to_skip: u32,
    random: fastrand::Rng,
}

impl Quota {
    fn new(picks: u32, bytes: usize) -> Self {
        Self {
            picks,
            bytes,
            picks_left: picks,
            bytes_left: bytes,
            offered: 0,
            stride: 1,
            to_skip: 0,
            random: fastrand::Rng::new(),
        }
    }

    fn renew(&mut self) {
        self.stride = self.offered.div_ceil(self.picks).max(1);
        self.to_skip = self.random.u32(..self.stride);
        (self.picks_left, self.bytes_left, self.offered) = (self.picks, self.bytes, 0);
    }

    /// Whether to sample the transaction that is beginning.
    pub fn picks(&mut self) -> bool {
        self.offered = self.offered.saturating_add(1);
        if self.to_skip > 0 || self.picks_left == 0 || self.bytes_left == 0 {
            self.to_skip = self.to_skip.saturating_sub(1);
            return false;
        }
        self.picks_left -= 1;
        // A fixed gap would see only part of any traffic that comes in a cycle.
        self.to_skip = self.random.u32(..2 * self.stride - 1);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tick(quota: &mut Quota, transactions: u32) -> Vec<u32> {
        quota.renew();
        (0..transactions).filter(|_| quota.picks()).collect()
    }

    #[test]
    fn a_quota_takes_all_of_a_trickle_and_a_spread_of_a_flood() {
        let mut quota = Quota { random: fastrand::Rng::with_seed(1), ..Quota::new(100, 1) };
        assert_eq!(tick(&mut quota, 60).len(), 60);
        assert_eq!(tick(&mut quota, 10_000).len(), 100);

        let picked = tick(&mut quota, 10_000);
        assert!((80..=100).contains(&picked.len()) && picked[picked.len() - 1] > 8000);
        assert!(picked.iter().any(|n| n % 2 == 0) && picked.iter().any(|n| n % 2 == 1));
    }
}
