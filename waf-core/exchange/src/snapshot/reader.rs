//! The reading side of a snapshot.
#![allow(unsafe_code)]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{Ordering, fence};

use mmap_sync::synchronizer::SynchronizerError;
use weir_engine::learning::Lesson;

use super::{BUFFERS, Snapshot, Synchronizer, member};
use crate::SiteId;
use crate::area::check_private;

/// Reads one site's lessons, and never waits.
pub struct Reader {
    folder: PathBuf,
    link: PathBuf,
    open: Option<Open>,
}

impl Reader {
    /// It sees nothing before its first [`refresh`](Self::refresh).
    pub fn new(folder: &Path, site: SiteId) -> Self {
        Self { folder: folder.to_owned(), link: folder.join(site.to_string()), open: None }
    }

    /// Lets go of files that were deleted, and finds those that were made since. It takes two
    /// system calls: call it from a timer. A new lesson in the same files needs no refresh.
    pub fn refresh(&mut self) {
        let prefix = check_private(&self.folder).and_then(|()| fs::read_link(&self.link)).ok();
        if prefix.as_ref() != self.open.as_ref().map(|open| &open.prefix) {
            self.open = prefix.and_then(Open::new);
            // Maps the files now rather than during a request.
            self.lesson(&mut |_| ());
        }
    }

    /// Lets go of the files until the next refresh.
    pub fn close(&mut self) {
        self.open = None;
    }

    /// Calls `read` with the newest lesson, if there is one. Returns false if the lesson may have
    /// been overwritten meanwhile: whatever `read` copied out must then be thrown away.
    pub fn lesson(&mut self, read: &mut dyn FnMut(Lesson<'_>)) -> bool {
        let Some(open) = &mut self.open else { return true };
        open.lesson(read).unwrap_or_else(|_| {
            // Trying again would cost every request a system call.
            self.open = None;
            false
        })
    }
}

struct Open {
    prefix: PathBuf,
    capacity: usize,
    data: Synchronizer,
    /// Reads the version while `data` is borrowed.
    watch: Synchronizer,
}

impl Open {
    fn new(prefix: PathBuf) -> Option<Self> {
        let capacity = fs::metadata(member(&prefix, BUFFERS[0])).ok()?.len() as usize;
        let [data, watch] = [(); 2].map(|()| Synchronizer::with_params(prefix.as_os_str()));
        Some(Self { prefix, capacity, data, watch })
    }

    /// The publisher writes only to the buffer that is not current. So all that was read while the
    /// version stayed the same is whole, even if our guard has outlasted its grace.
    fn lesson(&mut self, read: &mut dyn FnMut(Lesson<'_>)) -> Result<bool, SynchronizerError> {
        let version = self.watch.version()?;
        let mut is_whole = || {
            fence(Ordering::Acquire);
            self.watch.version().is_ok_and(|now| now == version)
        };
        // SAFETY: the archive is validated. An overwrite could change the arrays' bounds after
        // that, so they are copied, and used only if `is_whole` shows that none had begun. One that
        // begins later changes only plain bytes within those bounds, and `read` takes any bytes.
        let snapshot = unsafe { self.data.read::<Snapshot>(true) }?;
        let lesson =
            Lesson { matcher: snapshot.matcher, table: &snapshot.table, order: &snapshot.order };
        if !is_whole() {
            return Ok(false);
        }
        if snapshot.is_switched() {
            keep_from_core_dumps(lesson.table.as_ptr(), self.capacity);
        }
        read(lesson);
        Ok(is_whole())
    }
}

/// By default the kernel leaves out shared files, but not once they have been deleted.
fn keep_from_core_dumps(buffer: *const u8, length: usize) {
    // SAFETY: this advice changes no memory, whatever the range.
    unsafe { libc::madvise(buffer.cast_mut().cast(), length, libc::MADV_DONTDUMP) };
}
