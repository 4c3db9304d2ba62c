//! Bounded rings of records in shared memory, each with one producer and one consumer.
//!
//! Each side moves one counter, with one store, after it has copied a whole record. So a side that
//! is killed leaves nothing half done, and its successor goes on from the same counter. Who has a
//! side is settled by a file lock, which the kernel frees when its holder dies.
//!
//! All access is atomic and every index is masked: no content of the memory can do more harm than
//! to lose or garble records.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use memmap2::{Advice, MmapRaw};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

const WORD: usize = size_of::<u64>();
/// The room in one ring: 512 KiB. A power of two, so that positions may overflow.
const WORDS: u64 = 1 << 16;
/// The byte of the file that the consumer locks. The producer of ring `n` locks byte `n + 1`.
const CONSUMER_LOCK: usize = 0;

#[repr(C, align(64))]
struct Counter(AtomicU64);

/// A record is its length in bytes, in one word, and then its bytes, padded to whole words.
#[repr(C)]
struct Ring {
    /// Words ever written.
    written: Counter,
    /// Words ever read.
    read: Counter,
    /// Records that found no room since the consumer last asked.
    dropped: Counter,
    words: [AtomicU64; WORDS as usize],
}

impl Ring {
    fn word(&self, start: u64, offset: u64) -> &AtomicU64 {
        &self.words[(start.wrapping_add(offset) % WORDS) as usize]
    }

    fn push(&self, record: &[u8]) -> bool {
        let start = self.written.0.load(Relaxed);
        let used = start.wrapping_sub(self.read.0.load(Acquire));
        let size = words_for(record.len() as u64);
        if size > WORDS.saturating_sub(used) {
            self.dropped.0.fetch_add(1, Relaxed);
            return false;
        }
        self.word(start, 0).store(record.len() as u64, Relaxed);
        let (whole, rest) = record.as_chunks::<WORD>();
        for (offset, bytes) in (1..).zip(whole) {
            self.word(start, offset).store(u64::from_ne_bytes(*bytes), Relaxed);
        }
        if !rest.is_empty() {
            let mut last = [0; WORD];
            last[..rest.len()].copy_from_slice(rest);
            self.word(start, size - 1).store(u64::from_ne_bytes(last), Relaxed);
        }
        self.written.0.store(start.wrapping_add(size), Release);
        true
    }

    /// Reads up to where the producer was at the start, so that it cannot keep us here.
    fn drain(&self, record: &mut Vec<u8>, take: &mut impl FnMut(&[u8])) {
        let end = self.written.0.load(Acquire);
        let mut start = self.read.0.load(Relaxed);
        while start != end {
            let left = end.wrapping_sub(start);
            let length = self.word(start, 0).load(Relaxed);
            let size = words_for(length);
            if left > WORDS || size > left {
                self.dropped.0.fetch_add(1, Relaxed);
                return self.read.0.store(end, Release);
            }
            record.clear();
            for offset in 1..size {
                record.extend_from_slice(&self.word(start, offset).load(Relaxed).to_ne_bytes());
            }
            start = start.wrapping_add(size);
            self.read.0.store(start, Release);
            take(&record[..length as usize]);
        }
    }
}

fn words_for(length: u64) -> u64 {
    1 + length.div_ceil(WORD as u64)
}

/// A set of rings. It has no name in any file system, and goes with the last process that has it.
#[derive(Clone)]
pub struct Rings(Arc<Memory>);

struct Memory {
    file: File,
    map: MmapRaw,
}

impl Rings {
    /// The length of a file with `count` rings. One that is all zeroes has empty ones.
    pub const fn bytes(count: usize) -> usize {
        count * size_of::<Ring>()
    }

    /// Makes `count` empty rings.
    pub fn create(count: usize) -> io::Result<Self> {
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let file = File::from(memfd_create("weir-rings", flags)?);
        file.set_len(Self::bytes(count) as u64)?;
        // Whoever could shrink the file could crash all who have it mapped.
        fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        Self::map(file)
    }

    /// Opens the rings at another process's [`path`](Self::path).
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::map(File::options().read(true).write(true).open(path)?)
    }

    fn map(file: File) -> io::Result<Self> {
        let map = MmapRaw::map_raw(&file)?;
        if map.len() % size_of::<Ring>() != 0 {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the file holds no rings"));
        }
        map.advise(Advice::DontDump)?;
        Ok(Self(Arc::new(Memory { file, map })))
    }

    /// Where this process's user can open the rings, for as long as this value lives.
    pub fn path(&self) -> io::Result<PathBuf> {
        let process = fs::canonicalize("/proc/self")?;
        Ok(process.join(format!("fd/{}", self.0.file.as_raw_fd())))
    }

    /// Keeps the rings out of swap, for as long as this process has them.
    pub fn lock_in_memory(&self) -> io::Result<()> {
        self.0.map.lock()
    }

    /// Takes the first ring that has no producer, if there is one. Call it after any `fork`.
    pub fn producer(&self) -> io::Result<Option<Producer>> {
        let claim = self.reopen()?;
        for index in 0..self.rings().len() {
            if try_lock(&claim, index + 1)? {
                return Ok(Some(Producer { rings: self.clone(), index, _claim: claim }));
            }
        }
        Ok(None)
    }

    /// Takes the reading side of all the rings, unless another consumer has it.
    pub fn consumer(&self) -> io::Result<Option<Consumer>> {
        let claim = self.reopen()?;
        let free = try_lock(&claim, CONSUMER_LOCK)?;
        Ok(free.then(|| Consumer { rings: self.clone(), record: Vec::new(), _claim: claim }))
    }

    /// A lock belongs to one opening of a file, and `fork` shares that opening.
    fn reopen(&self) -> io::Result<File> {
        File::options().write(true).open(format!("/proc/self/fd/{}", self.0.file.as_raw_fd()))
    }

    fn rings(&self) -> &[Ring] {
        let map = &self.0.map;
        // SAFETY: the mapping is page-aligned, this long, and lives as long as `self`. A `Ring` is
        // nothing but atomics, for which any bits are valid and which others may write at will.
        unsafe { std::slice::from_raw_parts(map.as_ptr().cast(), map.len() / size_of::<Ring>()) }
    }
}

fn try_lock(file: &File, byte: usize) -> io::Result<bool> {
    let range = libc::flock {
        l_type: libc::F_WRLCK as _,
        l_whence: libc::SEEK_SET as _,
        l_start: byte as _,
        l_len: 1,
        l_pid: 0,
    };
    // SAFETY: the descriptor is open, and this command reads one `flock`.
    if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &range) } == 0 {
        return Ok(true);
    }
    let error = io::Error::last_os_error();
    if error.kind() == io::ErrorKind::WouldBlock { Ok(false) } else { Err(error) }
}

/// The writing side of one ring.
pub struct Producer {
    rings: Rings,
    index: usize,
    _claim: File,
}

impl Producer {
    /// Never waits. If the ring is too full, counts the record as dropped and returns false.
    pub fn push(&mut self, record: &[u8]) -> bool {
        self.rings.rings()[self.index].push(record)
    }
}

/// The reading side of a set of rings.
pub struct Consumer {
    rings: Rings,
    record: Vec<u8>,
    _claim: File,
}

impl Consumer {
    /// Hands `take` a private copy of each waiting record, a ring's oldest first. Returns how many
    /// were dropped since the last call.
    pub fn drain(&mut self, mut take: impl FnMut(&[u8])) -> u64 {
        self.rings.rings().iter().fold(0, |dropped: u64, ring| {
            ring.drain(&mut self.record, &mut take);
            dropped.saturating_add(ring.dropped.0.swap(0, Relaxed))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_ring_recovers_from_any_content(
            read in prop_oneof![any::<u64>(), u64::MAX - 9..],
            waiting in prop_oneof![any::<u64>(), 0..40_u64],
            words in prop::collection::vec(prop_oneof![any::<u64>(), 0..99_u64], 0..40),
        ) {
            let rings = Rings::create(1).unwrap();
            let ring = &rings.rings()[0];
            ring.read.0.store(read, Relaxed);
            ring.written.0.store(read.wrapping_add(waiting), Relaxed);
            (0..).zip(words).for_each(|(at, word)| ring.word(read, at).store(word, Relaxed));
            ring.push(b"into the rubble");
            ring.drain(&mut Vec::new(), &mut |_| ());

            prop_assert!(ring.push(b"afterwards"));
            let mut records = Vec::new();
            ring.drain(&mut Vec::new(), &mut |record| records.push(record.to_vec()));
            prop_assert_eq!(records, [b"afterwards"]);
        }
    }
}
