//! Recent requests, kept in memory so that other rules can be tried on them.
//!
//! The memory is cut into blocks, and a block holds records of one site, one after another. Each
//! record carries its checksum. So there is no index and no lock to share: a reader passes over
//! what is being overwritten, and a writer that is killed leaves nothing to repair.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use memmap2::{Advice, MmapMut};
use rustix::fs::{FlockOperation, MemfdFlags, SealFlags, fcntl_add_seals, flock, memfd_create};
use serde::{Deserialize, Serialize};

use crate::message::append;
use crate::report::EventId;
use crate::{LARGEST_SAMPLE, Sample, SiteId};

/// Room for the largest sample, with what is said about it.
const BLOCK: usize = LARGEST_SAMPLE + (8 << 10);
/// The blocks for incidents, and again those for samples: 16 MB each.
const SHELF: usize = 400;
/// A record's length and checksum. A length of zero ends a block.
const HEADER: usize = 8;

/// A request in the archive.
#[derive(Deserialize, Serialize)]
pub struct Archived<'a> {
    /// Whose request it was.
    pub site: SiteId,
    /// When it was archived, in milliseconds since 1970.
    pub time: u64,
    /// Its event; none for a request that was drawn at random.
    pub event: Option<EventId>,
    /// The request.
    #[serde(borrow)]
    pub sample: Sample<'a>,
}

/// It has no name in any file system, and goes with the last process that has it. It takes memory
/// only as it fills.
pub struct Archive(File);

impl Archive {
    /// Makes an empty archive.
    pub fn create() -> io::Result<Self> {
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let file = File::from(memfd_create("weir-archive", flags)?);
        file.set_len((2 * SHELF * BLOCK) as u64)?;
        fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        Ok(Self(file))
    }

    /// Opens the archive at another process's [`path`](Self::path), for reading.
    pub fn open(path: &Path) -> io::Result<Self> {
        File::open(path).map(Self)
    }

    /// Where this process's user can open the archive, for as long as this value lives.
    pub fn path(&self) -> io::Result<PathBuf> {
        Ok(fs::canonicalize("/proc/self")?.join(format!("fd/{}", self.0.as_raw_fd())))
    }

    /// Copies what it holds now.
    pub fn contents(&self) -> io::Result<Contents> {
        let (mut block, mut records) = (vec![0; BLOCK], Vec::new());
        for index in 0..2 * SHELF {
            self.0.read_exact_at(&mut block, (index * BLOCK) as u64)?;
            records.extend(whole_records(&block).map(Box::from));
        }
        Ok(Contents(records))
    }
}

/// A private copy of an archive.
pub struct Contents(Vec<Box<[u8]>>);

impl Contents {
    /// The newest first.
    pub fn requests(&self) -> Vec<Archived<'_>> {
        let mut requests: Vec<_> = self.0.iter().rev().filter_map(|it| decode(it)).collect();
        requests.sort_by_key(|request| std::cmp::Reverse(request.time));
        requests
    }

    /// The same, with a request that was drawn at random and also made an event only as the latter.
    pub fn distinct_requests(&self) -> Vec<Archived<'_>> {
        let (mut requests, mut incidents) = (self.requests(), HashMap::<_, usize>::new());
        for incident in requests.iter().filter(|request| request.event.is_some()) {
            *incidents.entry((incident.site, incident.sample.calls)).or_default() += 1;
        }
        requests.retain(|request| {
            let twins = incidents.get_mut(&(request.site, request.sample.calls));
            let twins = twins.filter(|twins| request.event.is_none() && **twins > 0);
            twins.map(|twins| *twins -= 1).is_none()
        });
        requests
    }
}

fn decode(record: &[u8]) -> Option<Archived<'_>> {
    postcard::from_bytes(record).ok()
}

fn whole_records(mut block: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = block.split_first_chunk()?;
        let (checksum, rest) = rest.split_first_chunk()?;
        let record;
        (record, block) = rest.split_at_checked(u32::from_ne_bytes(*length) as usize)?;
        let is_whole = crc32fast::hash(record) == u32::from_ne_bytes(*checksum);
        (is_whole && !record.is_empty()).then_some(record)
    })
}

/// The one writer of an archive. Incidents and samples have a shelf each, so that a flood of one
/// kind leaves the other.
pub struct Archivist {
    map: MmapMut,
    samples: Shelf,
    incidents: Shelf,
    record: Vec<u8>,
    _claim: File,
}

impl Archivist {
    /// Goes on where the last writer of the archive at `path` ended. Fails if that still lives.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        flock(&file, FlockOperation::NonBlockingLockExclusive)?;
        // SAFETY: the lock makes this the only writer, and the seals fix the file's length.
        let map = unsafe { MmapMut::map_mut(&file) }?;
        if map.len() != 2 * SHELF * BLOCK {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the file is no archive"));
        }
        map.advise(Advice::DontDump)?;
        let [samples, incidents] = [0..SHELF, SHELF..2 * SHELF].map(|it| Shelf::of(&map, it));
        Ok(Self { map, samples, incidents, record: Vec::new(), _claim: file })
    }

    /// Keeps the archive out of swap as it fills, for as long as this value lives.
    pub fn lock_in_memory(&self) -> io::Result<()> {
        // SAFETY: the range is mapped, and locking changes none of it.
        match unsafe { libc::mlock2(self.map.as_ptr().cast(), self.map.len(), libc::MLOCK_ONFAULT) }
        {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Adds a request. On a full shelf, the site that holds the most loses its oldest.
    pub fn keep(&mut self, request: &Archived<'_>) {
        self.record.clear();
        append(&mut self.record, request);
        let size = HEADER + self.record.len();
        if size > BLOCK {
            return;
        }
        let shelf = if request.event.is_some() { &mut self.incidents } else { &mut self.samples };
        let Some(block) = shelf.block_for(request.site, size) else { return };
        let room = &mut self.map[block.index * BLOCK..][block.used..BLOCK];
        block.used += size;

        let (place, rest) = room.split_at_mut(size);
        rest.iter_mut().take(HEADER).for_each(|byte| *byte = 0);
        place[..4].copy_from_slice(&(self.record.len() as u32).to_ne_bytes());
        place[4..HEADER].copy_from_slice(&crc32fast::hash(&self.record).to_ne_bytes());
        place[HEADER..].copy_from_slice(&self.record);
    }
}

struct Shelf {
    free: Range<usize>,
    /// Each site's blocks, the oldest first. No list is empty.
    sites: BTreeMap<SiteId, VecDeque<Block>>,
    /// Counts the blocks that have been begun.
    begun: usize,
}

struct Block {
    index: usize,
    used: usize,
    /// Its place among all that have been begun.
    serial: usize,
}

impl Shelf {
    /// Blocks are first taken in order, so the search ends at an empty one, and touches no more.
    fn of(memory: &[u8], blocks: Range<usize>) -> Self {
        let read = |index: usize| {
            let records = || whole_records(&memory[index * BLOCK..][..BLOCK]);
            let Archived { site, time, .. } = decode(records().next()?)?;
            Some((time, index, site, records().map(|record| HEADER + record.len()).sum()))
        };
        let mut found: Vec<_> = blocks.clone().map_while(read).collect();
        found.sort_unstable();
        let free = blocks.start + found.len()..blocks.end;
        let mut shelf = Self { free, sites: BTreeMap::new(), begun: found.len() };
        for (serial, (_, index, site, used)) in found.into_iter().enumerate() {
            shelf.sites.entry(site).or_default().push_back(Block { index, used, serial });
        }
        shelf
    }

    fn block_for(&mut self, site: SiteId, size: usize) -> Option<&mut Block> {
        let newest = self.sites.get(&site).and_then(VecDeque::back);
        if newest.is_none_or(|block| block.used + size > BLOCK) {
            let index = self.free.next().or_else(|| self.evict())?;
            let block = Block { index, used: 0, serial: self.begun };
            self.sites.entry(site).or_default().push_back(block);
            self.begun += 1;
        }
        self.sites.get_mut(&site)?.back_mut()
    }

    fn evict(&mut self) -> Option<usize> {
        let (_, blocks) = (self.sites.iter_mut())
            .max_by_key(|(_, blocks)| (blocks.len(), std::cmp::Reverse(blocks[0].serial)))?;
        let index = blocks.pop_front()?.index;
        self.sites.retain(|_, blocks| !blocks.is_empty());
        Some(index)
    }
}
