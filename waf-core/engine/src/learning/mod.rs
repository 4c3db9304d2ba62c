//! What the core offers a learner, and takes from one: sampled values and measured requests go
//! out; a table of results and an order of work come back.
//!
//! Nothing that comes back can change a verdict unless it is wrong about a value's match bits.

mod entry;
mod memory;
mod order;
mod recent;
mod table;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use weir_seclang::Phase;

pub use self::entry::Entry;
pub(crate) use self::memory::{Memory, Query};
pub use self::order::Order;
pub use self::table::{build_table, entry_size};
use crate::matcher::{Matcher, Matches, Scan, TestSet};
pub use crate::tuned::Study;

/// Longer values are never cached: they seldom repeat.
pub const LONGEST_CACHED: usize = 1024;

/// Identifies a matcher by its tests and transformations.
pub type Fingerprint = [u8; 32];

/// Whether matching goes on once a request is sure to be blocked. The verdict is the same.
#[derive(
    Clone, Copy, Debug, Default, Display, EnumString, Eq, PartialEq, Deserialize, Serialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Blocking {
    /// It does, so that every rule that matches is logged.
    Complete,
    /// It stops, where the compiler has proved that sound.
    Early,
    /// Complete, but early while this process blocks more than 100 requests a second.
    #[default]
    Adaptive,
}

/// A worker's link to the learner. No method may wait.
pub trait Tutor: Send {
    /// Calls `read` with the newest lesson, if there is one. Returns false if the lesson may have
    /// been overwritten meanwhile; what was read is then thrown away.
    fn lesson(&mut self, read: &mut dyn FnMut(Lesson<'_>)) -> bool;

    /// Whether to sample the values of the transaction that is beginning.
    fn wants_values(&mut self) -> bool;

    /// Takes a value of such a transaction, and the tests of a bank that it is for.
    fn value(&mut self, bank: usize, wanted: TestSet, value: &[u8]);
}

/// What was learned about one site in one window.
#[derive(Clone, Copy)]
pub struct Lesson<'a> {
    /// The matcher that it is for. Any other ignores it.
    pub matcher: Fingerprint,
    /// From [`build_table`], or empty.
    pub table: &'a [u8],
    /// From [`Order::to_bytes`], or empty.
    pub order: &'a [u8],
}

/// Totals since the engine was loaded.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Counters {
    /// Transactions that had values to match.
    pub requests: u64,
    /// Those values, each counted once for each bank that it was for.
    pub values: u64,
    /// The values that the worker's own cache settled.
    pub worker_cache_hits: u64,
    /// The values that a lesson's table settled.
    pub snapshot_hits: u64,
    /// The transactions that were blocked with work left undone.
    pub early_stops: u64,
}

/// What one phase of one request cost, and how soon it could have stopped.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Profile {
    /// The phase.
    pub phase: Phase,
    /// By unit, the nanoseconds that it took.
    pub costs: Vec<u32>,
    /// Sets of units after which the request is sure to be blocked. None if it passes.
    pub stops: Vec<Vec<u16>>,
}

/// The part of an engine that learns.
#[derive(Clone)]
pub struct Pupil {
    pub(crate) matcher: Arc<Matcher>,
    pub(crate) memory: Arc<Memory>,
}

impl Pupil {
    /// The matcher's identity.
    pub fn fingerprint(&self) -> Fingerprint {
        self.matcher.fingerprint()
    }

    /// Links this process to a learner.
    pub fn set_tutor(&self, tutor: Box<dyn Tutor>) {
        self.memory.set_tutor(tutor);
    }

    /// This process's totals.
    pub fn counters(&self) -> Counters {
        self.memory.counters()
    }

    /// Matches `value` afresh. None if there is no such bank.
    pub fn matches(&self, bank: usize, wanted: TestSet, value: &[u8]) -> Option<Matches> {
        thread_local!(static SCAN: std::cell::RefCell<Scan> = Default::default());
        let matcher = &self.matcher;
        let wanted = wanted & matcher.tests_in(bank)?;
        SCAN.with_borrow_mut(|scan| {
            scan.clear();
            let number = scan.add(matcher, bank, value, wanted);
            scan.finish(matcher);
            Some(scan.matches(number))
        })
    }

    /// The number of units of work that an [`Order`] arranges.
    pub fn units(&self) -> usize {
        self.matcher.units().len()
    }
}
