//! What the packet filter is told, and the memory in which it finds that. nginx keeps its bans in a
//! table of the same kind.
//!
//! This crate must not know how the filter is loaded, or why anyone is banned.

mod bans;
pub mod layout;
pub mod list;
pub mod protocol;
mod ranges;
mod rules;
mod source;

pub use bans::{BanTable, Full, MOST_BANS};
pub use layout::{Counters, Reason};
pub use ranges::{Range, Ranges};
pub use rules::{Rules, Tables, TooLarge};
pub use source::{NoSource, Source};

/// With DPDK, the interface on which the kernel meets the outside port's traffic.
pub const KERNEL_PORT: &str = "weir0";
