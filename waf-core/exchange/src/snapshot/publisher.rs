//! The writing side of a snapshot.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::Duration;

use weir_engine::learning::Lesson;

use super::files::{Files, Placement};
use super::{HUGE_PAGE, Snapshot, Synchronizer, member};
use crate::area::check_private;
use crate::{Folders, SiteId};

/// How long a write waits for a reader of the buffer that it needs. One that takes longer is
/// probably dead, and otherwise finds out that it was overtaken.
const GRACE: Duration = Duration::from_millis(100);
/// More than rkyv adds to the arrays.
const OVERHEAD: usize = 128;
const SMALL_PAGE: usize = 4096;

/// Publishes one site's lessons. A site has one publisher at a time.
///
/// Its own mappings are not kept from core dumps: a process that makes lessons holds their values
/// all over its memory, and must not be dumpable at all.
pub struct Publisher {
    folders: Folders,
    site: SiteId,
    current: Option<(Files, Synchronizer)>,
    is_compact: bool,
}

impl Publisher {
    /// What an earlier publisher left stays in use until the first lesson.
    pub fn new(folders: Folders, site: SiteId) -> Self {
        Self { folders, site, current: None, is_compact: false }
    }

    /// Whether lessons get no more memory than they need, and so no huge pages.
    pub fn set_compact(&mut self, is_compact: bool) {
        self.is_compact = is_compact;
    }

    /// Removes the lessons of all other sites than these.
    pub fn withdraw_all_but(folders: &Folders, sites: &[SiteId]) -> io::Result<()> {
        let sites: Vec<_> = sites.iter().map(ToString::to_string).collect();
        remove_files(folders, |name| !sites.iter().any(|site| name.starts_with(site.as_bytes())))
    }

    /// Makes `lesson` the one that readers see. It moves to new files if the old ones are deleted
    /// or too small, or if huge pages have become free.
    pub fn publish(&mut self, lesson: Lesson<'_>) -> io::Result<Placement> {
        let (table, order) = (lesson.table.to_vec(), lesson.order.to_vec());
        let size = table.len() + order.len() + OVERHEAD;
        let (files, mut synchronizer) = match self.is_compact {
            true => self.compact_files_for(size.next_power_of_two().max(SMALL_PAGE))?,
            false => self.files_for(size.next_multiple_of(HUGE_PAGE))?,
        };
        let snapshot = Snapshot { table, order, matcher: lesson.matcher };
        synchronizer.write(&snapshot, GRACE).map_err(io::Error::other)?;

        if fs::read_link(self.link()).ok().as_ref() != Some(&files.prefix) {
            let fresh = member(&files.prefix, "_link");
            symlink(&files.prefix, &fresh)?;
            fs::rename(fresh, self.link())?;
        }
        Ok(self.current.insert((files, synchronizer)).0.placement.clone())
    }

    fn link(&self) -> PathBuf {
        self.folders.shared.join(self.site.to_string())
    }

    fn compact_files_for(&mut self, capacity: usize) -> io::Result<(Files, Synchronizer)> {
        let is_fit = |files: &Files| {
            (capacity..=2 * capacity).contains(&files.capacity)
                && !files.placement.huge_pages
                && files.all_exist()
        };
        if let Some(current) = self.current.take().filter(|(files, _)| is_fit(files)) {
            return Ok(current);
        }
        self.remove_leftovers()?;
        let mut files = Files::on_small_pages(&self.folders.shared, self.site, capacity)?;
        files.placement.why_no_huge_pages = Some("its share of the cache is small".to_owned());
        Ok(open(files))
    }

    fn files_for(&mut self, capacity: usize) -> io::Result<(Files, Synchronizer)> {
        let is_fit = |files: &Files| files.capacity >= capacity && files.all_exist();
        let fit = match self.current.take().filter(|(files, _)| is_fit(files)) {
            Some(current) if current.0.placement.huge_pages => return Ok(current),
            Some(current) => Some(current),
            None => self.remove_leftovers().map(|()| None)?,
        };
        let reason = match self.huge_files(capacity) {
            Ok(files) => return Ok(open(files)),
            Err(reason) => reason,
        };
        let mut small = match fit {
            Some(current) => current,
            None => open(Files::on_small_pages(&self.folders.shared, self.site, capacity)?),
        };
        small.0.placement.why_no_huge_pages = Some(reason);
        Ok(small)
    }

    fn huge_files(&self, capacity: usize) -> Result<Files, String> {
        let huge = self.folders.huge.as_ref()?;
        Files::on_huge_pages(&self.folders.shared, huge, self.site, capacity).map_err(|error| {
            if error.kind() == ErrorKind::StorageFull {
                format!("fewer than {} huge pages are free", 2 * capacity / HUGE_PAGE)
            } else {
                format!("cannot use {}: {error}", huge.display())
            }
        })
    }

    /// Removes the site's files, which a publisher that was killed leaves behind.
    fn remove_leftovers(&self) -> io::Result<()> {
        let site = self.site.to_string();
        remove_files(&self.folders, |name| name.starts_with(site.as_bytes()))
    }
}

fn open(files: Files) -> (Files, Synchronizer) {
    let synchronizer = Synchronizer::with_params(files.prefix.as_os_str());
    (files, synchronizer)
}

fn remove_files(folders: &Folders, is_doomed: impl Fn(&[u8]) -> bool) -> io::Result<()> {
    check_private(&folders.shared)?;
    for folder in folders.huge.iter().chain([&folders.shared]) {
        let entries = check_private(folder).and_then(|()| fs::read_dir(folder));
        for entry in entries.into_iter().flatten().flatten() {
            if is_doomed(entry.file_name().as_encoded_bytes()) {
                // It may have just been deleted.
                let _ = fs::remove_file(entry.path());
            }
        }
    }
    Ok(())
}
