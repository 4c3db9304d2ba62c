//! A site's lesson in shared memory, through mmap-sync: two buffers, written in turn, and a state
//! file that says which one is current.
//!
//! The three files make a set, with a prefix that is never used again, and a link named after the
//! site points to that prefix. mmap-sync opens each file when it first needs it, so under one
//! lasting prefix a reader could pair an old state with a new buffer, and miss a write.

mod files;
mod publisher;
mod reader;

use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use mmap_sync::locks::LockDisabled;
use rkyv::with::Raw;
use weir_engine::learning::Fingerprint;

pub use self::files::Placement;
pub use self::publisher::Publisher;
pub use self::reader::Reader;

/// All but compact buffers are whole multiples of this, on any kind of page.
pub(crate) const HUGE_PAGE: usize = 2 << 20;

const STATE: &str = "_state";
const BUFFERS: [&str; 2] = ["_data_0", "_data_1"];
const SCRATCH_BYTES: usize = 1024;
const GRACE_POLL_NANOSECONDS: u64 = 1_000_000;

/// It needs no writer's lock, because only the publisher that made a set of files writes to it.
type Synchronizer = mmap_sync::synchronizer::Synchronizer<
    Serial,
    LockDisabled,
    SCRATCH_BYTES,
    GRACE_POLL_NANOSECONDS,
>;

/// Flat arrays, which are validated in constant time.
#[derive(rkyv::Archive, rkyv::Serialize)]
#[archive(check_bytes)]
struct Snapshot {
    /// First, so that it starts where its buffer does.
    #[with(Raw)]
    table: Vec<u8>,
    #[with(Raw)]
    order: Vec<u8>,
    matcher: Fingerprint,
}

/// Puts a serial number where mmap-sync's version has 24 bits of checksum, which two lessons could
/// share by chance. A reader that sees one version twice then knows that no write came between.
#[derive(Default)]
struct Serial;

impl Hasher for Serial {
    fn write(&mut self, _: &[u8]) {}

    fn finish(&self) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        NEXT.fetch_add(1, Ordering::Relaxed)
    }
}

/// A file of the set with this prefix, by mmap-sync's naming.
fn member(prefix: &Path, suffix: &str) -> PathBuf {
    let mut path = prefix.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}
