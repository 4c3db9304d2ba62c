//! One set of a snapshot's files, with all its memory allocated in advance.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use memmap2::{Advice, MmapRaw};
use rustix::fs::{FallocateFlags, fallocate};
use serde::Serialize;

use super::{BUFFERS, STATE, member};
use crate::SiteId;
use crate::area::{check_private, is_shared, unique_name};

/// What kind of memory a snapshot is in.
#[derive(Clone, Debug, Default, Eq, PartialEq, Serialize)]
pub struct Placement {
    /// Whether it is on huge pages.
    pub huge_pages: bool,
    /// If it is not, why.
    pub why_no_huge_pages: Option<String>,
    /// Whether it is safe from being swapped out.
    pub locked: bool,
    /// If it is not, why.
    pub why_not_locked: Option<String>,
    /// What its two buffers take.
    pub bytes: usize,
}

/// Removes its files when dropped.
pub(super) struct Files {
    pub prefix: PathBuf,
    /// The bytes of each buffer.
    pub capacity: usize,
    pub placement: Placement,
    paths: Vec<PathBuf>,
    /// Pages stay locked for as long as a mapping that locked them lasts.
    locks: Vec<MmapRaw>,
}

impl Files {
    /// With the buffers on hugetlbfs. mmap-sync's state file cannot be there, and it wants all three
    /// files in one folder, so that folder gets links to the buffers.
    pub fn on_huge_pages(
        shared: &Path,
        huge: &Path,
        site: SiteId,
        capacity: usize,
    ) -> io::Result<Self> {
        check_private(huge)?;
        let mut files = Self::with_state(shared, site, capacity)?;
        for suffix in BUFFERS {
            let link = member(&files.prefix, suffix);
            let buffer = huge.join(link.file_name().unwrap_or_default());
            files.allocate(buffer.clone())?;
            symlink(buffer, &link)?;
            files.paths.push(link);
        }
        // The kernel never swaps huge pages.
        (files.placement.huge_pages, files.placement.locked) = (true, true);
        Ok(files)
    }

    /// With the buffers in ordinary shared memory.
    pub fn on_small_pages(shared: &Path, site: SiteId, capacity: usize) -> io::Result<Self> {
        let mut files = Self::with_state(shared, site, capacity)?;
        for suffix in BUFFERS {
            let map = MmapRaw::map_raw(&files.allocate(member(&files.prefix, suffix))?)?;
            map.advise(Advice::DontDump)?;
            files.locks.push(map);
        }
        let refusal = files.locks.iter().try_for_each(MmapRaw::lock).err();
        files.placement.locked = refusal.is_none();
        files.placement.why_not_locked =
            refusal.map(|error| format!("{error}; raise the limit on locked memory (ulimit -l)"));
        Ok(files)
    }

    fn with_state(shared: &Path, site: SiteId, capacity: usize) -> io::Result<Self> {
        check_private(shared)?;
        let mut files = Self {
            prefix: shared.join(format!("{site}.{}", unique_name())),
            capacity,
            placement: Placement { bytes: BUFFERS.len() * capacity, ..Placement::default() },
            paths: Vec::new(),
            locks: Vec::new(),
        };
        // Readers count themselves in it.
        files.create(member(&files.prefix, STATE), 0o060)?;
        Ok(files)
    }

    /// `for_readers` are the rights of the group, if the folder is shared with one.
    fn create(&mut self, path: PathBuf, for_readers: u32) -> io::Result<File> {
        let mode = if path.parent().is_some_and(is_shared) { 0o600 | for_readers } else { 0o600 };
        let file =
            File::options().read(true).write(true).create_new(true).mode(mode).open(&path)?;
        self.paths.push(path);
        Ok(file)
    }

    /// A lack of memory is an error here, where later it would be a SIGBUS.
    fn allocate(&mut self, path: PathBuf) -> io::Result<File> {
        let file = self.create(path, 0o040)?;
        fallocate(&file, FallocateFlags::empty(), 0, self.capacity as u64)?;
        Ok(file)
    }

    pub fn all_exist(&self) -> bool {
        self.paths.iter().all(|path| path.exists())
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        for path in &self.paths {
            // It may have been deleted already.
            let _ = fs::remove_file(path);
        }
    }
}
