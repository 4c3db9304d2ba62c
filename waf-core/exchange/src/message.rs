//! What a worker says through its ring.
//!
//! Nothing that holds a client's bytes implements `Debug`, so that none reaches a log.

use std::fmt;

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use weir_engine::learning::{Counters, Fingerprint};
use weir_engine::matcher::TestSet;

use crate::Sample;
use crate::report::EventId;

/// Stands for a site's name, in messages and in the names of files.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
pub struct SiteId([u8; 8]);

impl SiteId {
    /// The same for one name in every process. FNV-1a will do, since the operator picks the names.
    pub fn of(name: &[u8]) -> Self {
        let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Self(name.iter().fold(0xcbf2_9ce4_8422_2325, mix).to_be_bytes())
    }
}

impl fmt::Display for SiteId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:016x}", u64::from_be_bytes(self.0))
    }
}

/// The moment at which a process loaded its rules. It tells the workers from before a reload from
/// those after it, and tells a service whether its own rules are older than theirs.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
pub struct Generation(u64);

impl Generation {
    /// Later than any that a process of this machine has taken since it booted.
    pub fn now() -> Self {
        let time = clock_gettime(ClockId::Monotonic);
        Self(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }
}

/// One record of a ring.
#[derive(Deserialize, Serialize)]
pub struct Message<'a> {
    /// Whose traffic it is about.
    pub site: SiteId,
    /// Of the worker's rules.
    pub generation: Generation,
    /// A digest of those rules, which is the same wherever the same rules are loaded.
    pub rules: u64,
    /// What it says.
    #[serde(borrow)]
    pub content: Content<'a>,
}

/// The kinds of [`Message`].
#[derive(Deserialize, Serialize)]
pub enum Content<'a> {
    /// Sent several times a second, with traffic or without.
    Counters {
        /// The worker's matcher.
        matcher: Fingerprint,
        /// What the worker has counted since its last such message.
        #[serde(with = "CountersFields")]
        added: Counters,
    },
    /// A value of a sampled transaction.
    Value {
        /// The matcher's bank that it went to.
        bank: usize,
        /// The tests that were asked of it.
        #[serde(with = "TestSetFields")]
        wanted: TestSet,
        /// As the client sent it.
        #[serde(with = "serde_bytes")]
        value: &'a [u8],
    },
    /// A sampled request.
    #[serde(borrow)]
    Request(Sample<'a>),
    /// The request of an event. Such requests are not drawn at random, so they teach nothing.
    Incident(EventId, #[serde(borrow)] Sample<'a>),
}

#[derive(Deserialize, Serialize)]
#[serde(remote = "Counters")]
struct CountersFields {
    requests: u64,
    values: u64,
    worker_cache_hits: u64,
    snapshot_hits: u64,
    early_stops: u64,
}

#[derive(Deserialize, Serialize)]
#[serde(remote = "TestSet")]
struct TestSetFields([u64; 4]);

impl<'a> Message<'a> {
    /// Replaces what `record` holds with this message.
    pub fn encode(&self, record: &mut Vec<u8>) {
        record.clear();
        append(record, self);
    }

    /// None if `record` is not exactly one message. The numbers in one that is are still only what
    /// a worker claims.
    pub fn decode(record: &'a [u8]) -> Option<Self> {
        let (message, rest) = postcard::take_from_bytes(record).ok()?;
        rest.is_empty().then_some(message)
    }
}

pub(crate) fn append(bytes: &mut Vec<u8>, value: &impl Serialize) {
    // A vector takes every write, and all our sequences know their length.
    let _ = postcard::to_io(value, bytes);
}
