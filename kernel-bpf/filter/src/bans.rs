//! `struct weir_bans`: the table of banned sources, in memory that its readers share.
//!
//! It has one writer. Each ban ends by the reader's own clock, so none lasts because the writer is
//! gone. All access is atomic, and every index is masked.
#![allow(unsafe_code)]

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::time::{ClockId, clock_gettime};

use crate::Source;
use crate::layout::{BAN_PROBES, SLOT_BITS, SLOTS};

/// With no more than these, a source finds a free slot among its probes but for a tiny chance.
pub const MOST_BANS: usize = 100_000;

#[repr(C)]
struct Slot {
    source: AtomicU64,
    until: AtomicU64,
}

#[repr(C)]
struct Memory {
    seed: AtomicU64,
    unused: [AtomicU64; 7],
    taken: [AtomicU64; SLOTS / 64],
    slots: [Slot; SLOTS],
}

/// So many sources found no free slot.
#[derive(Debug, thiserror::Error)]
#[error("the table of bans is full, and {0} are left out")]
pub struct Full(usize);

/// The banned sources.
pub struct BanTable {
    map: MmapRaw,
    file: File,
}

/// Nanoseconds on the clock of `bpf_ktime_get_coarse_ns`.
fn now() -> u64 {
    let time = clock_gettime(ClockId::MonotonicCoarse);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

impl BanTable {
    /// The size of one.
    pub const BYTES: usize = size_of::<Memory>();

    /// An empty one, which has no name in any file system.
    pub fn create() -> io::Result<Self> {
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let file = File::from(memfd_create("weir-bans", flags)?);
        file.set_len(Self::BYTES as u64)?;
        fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        Self::writable(&file)
    }

    /// The one in a file or a BPF map of [`BYTES`](Self::BYTES), which starts out as zeros.
    pub fn writable(memory: &impl AsFd) -> io::Result<Self> {
        let file = File::from(memory.as_fd().try_clone_to_owned()?);
        let table = Self { map: MmapOptions::new().len(Self::BYTES).map_raw(&file)?, file };
        let seed = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        _ = table.memory().seed.compare_exchange(0, seed | 1, Relaxed, Relaxed);
        Ok(table)
    }

    /// The one at another process's [`path`](Self::path).
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::writable(&Self::sized(File::options().read(true).write(true).open(path)?)?)
    }

    /// The same, mapped so that this process cannot change it. To try ends the process.
    pub fn watch(path: &Path) -> io::Result<Self> {
        let file = Self::sized(File::open(path)?)?;
        Ok(Self { map: MmapOptions::new().map_raw_read_only(&file)?, file })
    }

    fn sized(file: File) -> io::Result<File> {
        match file.metadata()?.len() == Self::BYTES as u64 {
            true => Ok(file),
            false => Err(io::Error::new(io::ErrorKind::InvalidData, "it is no table of bans")),
        }
    }

    /// Where this process's user can open it, for as long as this value lives.
    pub fn path(&self) -> io::Result<PathBuf> {
        Ok(fs::canonicalize("/proc/self")?.join(format!("fd/{}", self.file.as_raw_fd())))
    }

    /// How long `source` is still banned, if it is.
    pub fn remaining(&self, source: Source) -> Option<Duration> {
        let until = self.find(source)?.until.load(Relaxed);
        until.checked_sub(now()).filter(|&left| left > 0).map(Duration::from_nanos)
    }

    /// Bans `source` for `span` from now on. Zero lifts its ban.
    pub fn set(&self, source: Source, span: Duration) -> Result<(), Full> {
        let now = now();
        let until = if span.is_zero() { 0 } else { now.saturating_add(span.as_nanos() as u64) };
        if let Some(slot) = self.find(source) {
            slot.until.store(until, Relaxed);
        } else if until > 0 {
            let Memory { taken, slots, .. } = self.memory();
            let at = self
                .probes(source)
                .find(|&at| slots[at].until.load(Relaxed) <= now)
                .ok_or(Full(1))?;
            taken[at / 64].fetch_or(1 << (at % 64), Relaxed);
            slots[at].source.store(source.bits(), Relaxed);
            slots[at].until.store(until, Release);
        }
        Ok(())
    }

    /// [`set`](Self::set) for each, as far as there is room.
    pub fn set_all(&self, bans: &[(Source, Duration)]) -> Result<(), Full> {
        match bans.iter().filter(|&&(source, span)| self.set(source, span).is_err()).count() {
            0 => Ok(()),
            left => Err(Full(left)),
        }
    }

    /// The same, and lifts all other bans.
    pub fn replace_all(&self, bans: &[(Source, Duration)]) -> Result<(), Full> {
        let kept: HashSet<_> = bans.iter().map(|(source, _)| source.bits()).collect();
        for slot in &self.memory().slots {
            let source = slot.source.load(Relaxed);
            if source != 0 && !kept.contains(&source) {
                slot.until.store(0, Relaxed);
            }
        }
        self.set_all(bans)
    }

    /// Empties the slots of ended bans that no search has to pass. Returns how many bans last.
    pub fn sweep(&self) -> usize {
        let (Memory { taken, slots, .. }, now) = (self.memory(), now());
        let (mut lasting, mut is_next_empty) = (0, slots[0].source.load(Relaxed) == 0);
        for (at, slot) in slots.iter().enumerate().rev() {
            let (is_empty, lasts) =
                (slot.source.load(Relaxed) == 0, slot.until.load(Relaxed) > now);
            if !is_empty && !lasts && is_next_empty {
                slot.source.store(0, Relaxed);
                taken[at / 64].fetch_and(!(1 << (at % 64)), Relaxed);
            } else {
                is_next_empty = is_empty;
            }
            lasting += usize::from(lasts);
        }
        lasting
    }

    fn find(&self, source: Source) -> Option<&Slot> {
        let Memory { taken, slots, .. } = self.memory();
        let used =
            self.probes(source).take_while(|at| taken[at / 64].load(Relaxed) >> (at % 64) & 1 == 1);
        used.map(|at| &slots[at]).find(|slot| slot.source.load(Acquire) == source.bits())
    }

    /// As `weir_home` and `weir_is_banned` go through them.
    fn probes(&self, source: Source) -> impl Iterator<Item = usize> {
        let seed = &self.memory().seed;
        let mixed = (source.bits() ^ seed.load(Relaxed)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let home = (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> (64 - SLOT_BITS);
        (0..BAN_PROBES).map(move |probe| (home as usize + probe) % SLOTS)
    }

    fn memory(&self) -> &Memory {
        // SAFETY: the mapping is page-aligned, this long, and lives as long as `self`. It is nothing
        // but atomics, for which any bits are valid and which others may write at will.
        unsafe { &*self.map.as_ptr().cast() }
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn source(number: usize) -> Source {
        Source::of(Ipv4Addr::from_bits(number as u32).into()).unwrap()
    }

    #[test]
    fn bans_come_and_go_in_great_numbers_without_clogging_it() {
        let table = BanTable::create().unwrap();
        let reader = BanTable::watch(&table.path().unwrap()).unwrap();
        let is_banned = |number| reader.remaining(source(number)).is_some();
        for round in 0..8 {
            let all = round * MOST_BANS..(round + 1) * MOST_BANS;
            all.clone().for_each(|it| table.set(source(it), HOUR).unwrap());
            all.clone().step_by(2).for_each(|it| table.set(source(it), Duration::ZERO).unwrap());
            assert_eq!(table.sweep(), MOST_BANS / 2);
            assert!(all.clone().all(|it| is_banned(it) == (it % 2 == 1)));
            table.replace_all(&[(source(all.end - 1), HOUR)]).unwrap();
            assert_eq!(all.clone().filter(|&it| is_banned(it)).count(), 1);
            table.set(source(all.end - 1), Duration::ZERO).unwrap();
        }
        table.sweep();
        let used = table.memory().slots.iter().filter(|it| it.source.load(Relaxed) != 0);
        assert!(used.count() < 1000);
    }

    #[test]
    fn a_full_table_says_so_and_keeps_its_bans() {
        let table = BanTable::create().unwrap();
        let fitted = (0..).take_while(|&it| table.set(source(it), HOUR).is_ok()).count();
        assert!((MOST_BANS..=SLOTS).contains(&fitted));
        assert_eq!(table.sweep(), fitted);
    }
}
