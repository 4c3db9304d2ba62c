//! `tables.h` in Rust. That file says what each member means.
#![expect(missing_docs, reason = "tables.h has them")]

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumCount, VariantArray};

/// Part of the name of all that outlives a loader, so that no release takes another's for its own.
pub const LAYOUT: u32 = 1;

pub const ENDPOINTS: usize = 8;
pub const MOST_SPANS: usize = 1 << 23;
pub const SLOT_BITS: u32 = 18;
pub const SLOTS: usize = 1 << SLOT_BITS;
pub const BAN_PROBES: usize = 64;

#[derive(Clone, Copy, Debug, Eq, PartialEq, Display, EnumCount, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Passed,
    Allowed,
    Essential,
    Malformed,
    Denied,
    Country,
    Banned,
    SynRate,
    PacketRate,
}

impl Reason {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    /// Whether such a packet is dropped, unless the filter only detects.
    pub fn is_bad(self) -> bool {
        self as u8 >= Self::Malformed as u8
    }
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Address {
    pub high: u64,
    pub low: u64,
}

impl From<u128> for Address {
    fn from(bits: u128) -> Self {
        Self { high: (bits >> 64) as u64, low: bits as u64 }
    }
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Rate {
    pub cost: u64,
    pub credit: u64,
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Endpoint {
    pub address: Address,
    pub port: u64,
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Settings {
    pub detect: u64,
    pub spans: u64,
    pub stretch_shift: u64,
    pub syns: Rate,
    pub packets: Rate,
    pub endpoints: u64,
    pub management: [Endpoint; ENDPOINTS],
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    pub start: Address,
    pub reason: u64,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Stretch {
    pub first: u32,
    pub last: u32,
}

/// Packets by [`Reason`].
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Pod, Serialize, Zeroable)]
#[repr(C)]
pub struct Counters {
    /// Those that were passed or dropped, as their reason says.
    pub handled: [u64; Reason::COUNT],
    /// Those that were passed only because the filter detects.
    pub detected: [u64; Reason::COUNT],
}

impl Counters {
    /// Each counter combined with its like in `other`.
    pub fn zip(mut self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        let own = self.handled.iter_mut().chain(&mut self.detected);
        for (own, &other) in own.zip(other.handled.iter().chain(&other.detected)) {
            *own = combine(*own, other);
        }
        self
    }
}

impl std::iter::Sum for Counters {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, more| sum.zip(more, u64::saturating_add))
    }
}
