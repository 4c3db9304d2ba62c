//! The shared memory behind a store: its layout, its file and its locks.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU32, Ordering};

use libc::c_int;
use tempfile::NamedTempFile;

use super::shard::{Digest, Shard};
use super::{SECOND, now};

/// The magic and the version. Any change to the layout or the encoding needs a new version.
const FORMAT: [u8; 16] = *b"weir-store 0001\n";
const SHARDS: usize = 512;
const SIZE: usize = size_of::<Layout>();

/// The locks lie together so that initialising them touches no page of a shard.
#[repr(C)]
struct Layout {
    header: Header,
    locks: [Lock; SHARDS],
    shards: [UnsafeCell<Shard>; SHARDS],
}

/// Written once, before anyone else can see the memory.
#[repr(C)]
struct Header {
    format: [u8; 16],
    secret: [u8; 32],
}

#[repr(C, align(64))]
struct Lock {
    mutex: UnsafeCell<libc::pthread_mutex_t>,
    /// Not zero while the shard is in use. Found so, it shows that the last user did not finish,
    /// even where the mutex has since been reset.
    busy: AtomicU32,
}

/// A shared mapping of one [`Layout`].
pub(super) struct Mapping {
    layout: NonNull<Layout>,
    /// Holds a shared `flock`, which tells other openers that the mutexes are in use.
    file: Option<File>,
}

// SAFETY: the header is constant, and each shard is reached only under its mutex.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub(super) fn anonymous() -> io::Result<Self> {
        let header = Header { format: FORMAT, secret: random_secret()? };
        let mapping = Self::map(None)?;
        // SAFETY: the memory is new, so nobody else uses it or refers to it.
        unsafe {
            (*mapping.layout.as_ptr()).header = header;
            mapping.reset_locks()?;
        }
        Ok(mapping)
    }

    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file = match open_existing(path) {
            Ok(Some(file)) => file,
            // Renaming leaves a process that has the old file mapped undisturbed.
            Ok(None) => create_beside(path)?.persist(path)?,
            Err(error) if error.kind() == ErrorKind::NotFound => {
                match create_beside(path)?.persist_noclobber(path) {
                    Err(race) if race.error.kind() == ErrorKind::AlreadyExists => {
                        open_existing(path)?.ok_or(race)?
                    }
                    created => created?,
                }
            }
            Err(error) => return Err(error),
        };
        // A copy of the file may have holes.
        reserve(&file)?;
        let mapping = Self::map(Some(file))?;
        // The kernel frees a robust mutex when its holder dies, but not when it dies itself.
        match mapping.flock(libc::LOCK_EX | libc::LOCK_NB) {
            // SAFETY: every user holds a shared `flock`, so there is none, and none can start.
            Ok(()) => unsafe { mapping.reset_locks()? },
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        mapping.flock(libc::LOCK_SH)?;
        Ok(mapping)
    }

    pub(super) fn secret(&self) -> &[u8; 32] {
        &self.layout().header.secret
    }

    /// Runs `action` alone on the shard of `digest`, unless its lock cannot be had in a second.
    pub(super) fn with_shard(&self, digest: Digest, action: impl FnOnce(&mut Shard)) {
        let index = usize::from(u16::from_le_bytes([digest[0], digest[1]])) % SHARDS;
        let lock = &self.layout().locks[index];
        let Some(_held) = lock.acquire() else { return };
        // SAFETY: the mutex is held until `_held` drops, and any bytes are a valid `Shard`.
        let shard = unsafe { &mut *self.layout().shards[index].get() };
        if lock.busy.swap(1, Ordering::SeqCst) != 0 || !shard.is_sound() {
            shard.clear();
        }
        action(shard);
        lock.busy.store(0, Ordering::Release);
    }

    fn map(file: Option<File>) -> io::Result<Self> {
        let (flags, fd) = match &file {
            Some(file) => (libc::MAP_SHARED, file.as_raw_fd()),
            None => (libc::MAP_SHARED | libc::MAP_ANONYMOUS, -1),
        };
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel picks the address, so no existing memory is affected.
        let address = unsafe { libc::mmap(ptr::null_mut(), SIZE, access, flags, fd, 0) };
        match NonNull::new(address.cast()) {
            Some(layout) if address != libc::MAP_FAILED => Ok(Self { layout, file }),
            _ => Err(io::Error::last_os_error()),
        }
    }

    fn layout(&self) -> &Layout {
        // SAFETY: the mapping is page-aligned, long enough and lives as long as `self`. Any bytes
        // are a valid `Layout`, and all that others change is in cells or atomic.
        unsafe { self.layout.as_ref() }
    }

    fn flock(&self, operation: c_int) -> io::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        // SAFETY: the descriptor is open.
        while unsafe { libc::flock(file.as_raw_fd(), operation) } != 0 {
            let error = io::Error::last_os_error();
            if error.kind() != ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// No other thread or process may be using the mutexes.
    unsafe fn reset_locks(&self) -> io::Result<()> {
        let mut attributes = MaybeUninit::uninit();
        let attributes = attributes.as_mut_ptr();
        // SAFETY: the attributes are initialised first, and the caller vouches for the mutexes.
        unsafe {
            check(libc::pthread_mutexattr_init(attributes))?;
            check(libc::pthread_mutexattr_setpshared(attributes, libc::PTHREAD_PROCESS_SHARED))?;
            check(libc::pthread_mutexattr_setrobust(attributes, libc::PTHREAD_MUTEX_ROBUST))?;
            for lock in &self.layout().locks {
                check(libc::pthread_mutex_init(lock.mutex.get(), attributes))?;
            }
            check(libc::pthread_mutexattr_destroy(attributes))
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `map` made, and every reference into it borrowed `self`.
        unsafe { libc::munmap(self.layout.as_ptr().cast(), SIZE) };
    }
}

/// A lock that this thread holds.
struct Held<'a>(&'a Lock);

impl Lock {
    fn acquire(&self) -> Option<Held<'_>> {
        let mutex = self.mutex.get();
        // SAFETY: the mutex was initialised before the mapping was handed out.
        unsafe {
            let mut status = libc::pthread_mutex_trylock(mutex);
            if status == libc::EBUSY {
                let deadline = now() + SECOND;
                let deadline = libc::timespec {
                    tv_sec: (deadline / SECOND) as _,
                    tv_nsec: (deadline % SECOND * 1000) as _,
                };
                status = libc::pthread_mutex_timedlock(mutex, &deadline);
            }
            if status == libc::EOWNERDEAD {
                status = libc::pthread_mutex_consistent(mutex);
            }
            (status == 0).then(|| Held(self))
        }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        // SAFETY: this thread locked the mutex.
        unsafe { libc::pthread_mutex_unlock(self.0.mutex.get()) };
    }
}

/// The file at `path`, or `None` if it is not a private store of this format.
fn open_existing(path: &Path) -> io::Result<Option<File>> {
    let file = File::options().read(true).write(true).custom_flags(libc::O_NOFOLLOW).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::new(ErrorKind::InvalidInput, "not a regular file"));
    }
    if metadata.len() != SIZE as u64 || metadata.mode() & 0o077 != 0 {
        return Ok(None);
    }
    let mut format = [0; FORMAT.len()];
    file.read_exact_at(&mut format, 0)?;
    Ok((format == FORMAT).then_some(file))
}

/// An empty store with mode 0600, under a temporary name in the directory of `path`.
fn create_beside(path: &Path) -> io::Result<NamedTempFile> {
    let file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    reserve(file.as_file())?;
    file.as_file().write_all_at(&[&FORMAT[..], &random_secret()?].concat(), 0)?;
    Ok(file)
}

/// Allocates every block now, so that a full disk is an error here and not SIGBUS in a worker.
fn reserve(file: &File) -> io::Result<()> {
    if file.metadata()?.blocks() * 512 >= SIZE as u64 {
        return Ok(());
    }
    // SAFETY: the descriptor is open.
    check(unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, SIZE as libc::off_t) })
}

/// It opens no device, so that it works in a sandbox.
fn random_secret() -> io::Result<[u8; 32]> {
    let mut secret = [0_u8; 32];
    // SAFETY: the buffer is live and has the length given.
    match unsafe { libc::getentropy(secret.as_mut_ptr().cast(), secret.len()) } {
        0 => Ok(secret),
        _ => Err(io::Error::last_os_error()),
    }
}

/// For functions that return the error's number.
fn check(status: c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(status)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIGEST: Digest = [7; 16];

    /// The record that [`fill`] wrote, or `None` if the lock could not be had.
    fn contents(mapping: &Mapping) -> Option<Vec<u8>> {
        let mut contents = None;
        mapping.with_shard(DIGEST, |shard| contents = Some(shard.touch(DIGEST, 0, 1).to_vec()));
        contents
    }

    fn fill(mapping: &Mapping) {
        mapping.with_shard(DIGEST, |shard| shard.put(DIGEST, b"record", 0, 1));
    }

    /// Forks a child that stops while it holds the lock, runs `meanwhile`, and kills the child.
    fn with_stopped_holder(mapping: &Mapping, meanwhile: impl FnOnce()) {
        // SAFETY: the child only takes the lock, raises a signal and exits.
        unsafe {
            let child = libc::fork();
            assert!(child >= 0);
            if child == 0 {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                mapping.with_shard(DIGEST, |_| _ = libc::raise(libc::SIGSTOP));
                libc::_exit(1);
            }
            let mut status = 0;
            libc::waitpid(child, &mut status, libc::WUNTRACED);
            assert!(libc::WIFSTOPPED(status));
            meanwhile();
            libc::kill(child, libc::SIGKILL);
            libc::waitpid(child, &mut status, 0);
        }
    }

    #[test]
    fn a_holder_that_is_stopped_or_killed_hangs_nobody() {
        let directory = tempfile::tempdir().unwrap();
        let (path, copy) = (directory.path().join("store"), directory.path().join("copy"));
        let mapping = Mapping::open(&path).unwrap();
        fill(&mapping);
        with_stopped_holder(&mapping, || {
            // A reload must leave the lock with its holder.
            assert_eq!(contents(&Mapping::open(&path).unwrap()), None);
            std::fs::copy(&path, &copy).unwrap();
        });
        // The copy is what a power failure leaves: locked, by a process that no kernel knows.
        for survivor in [mapping, Mapping::open(&copy).unwrap()] {
            assert_eq!(contents(&survivor).unwrap(), b"");
            fill(&survivor);
            assert_eq!(contents(&survivor).unwrap(), b"record");
        }
    }
}
