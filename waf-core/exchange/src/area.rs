//! The folders in memory that hold one instance's snapshots.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock, statfs};
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};

use crate::snapshot::HUGE_PAGE;

const PREFIX: &str = "weir-snapshots-";

/// The user who publishes and reads the snapshots, where that is not the area's maker.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Owner {
    /// The user's id.
    pub user: u32,
    /// The id of the user's group.
    pub group: u32,
}

/// Where an [`Area`] is.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Folders {
    /// On tmpfs. Readers need to know only this one.
    pub shared: PathBuf,
    /// On hugetlbfs, or why there is none.
    pub huge: Result<PathBuf, String>,
}

/// Removes its folders when dropped. If its process is killed, the next area beside it does.
pub struct Area {
    shared: Folder,
    huge: Result<Folder, String>,
}

impl Area {
    /// Makes a private folder in `tmpfs`, and another on a hugetlbfs mount if one can be used.
    pub fn create(tmpfs: &Path, owner: Option<Owner>) -> io::Result<Self> {
        if statfs(tmpfs)?.f_type != libc::TMPFS_MAGIC {
            return Err(io::Error::other(
                "it is not a tmpfs, and cached values must stay off disk",
            ));
        }
        let name = format!("{PREFIX}{}", unique_name());
        let shared = Folder::create(tmpfs, &name, owner)?;
        let mut huge = Err("no hugetlbfs with 2 MiB pages is mounted".to_owned());
        for mount in huge_mounts() {
            if huge.is_ok() {
                remove_abandoned(&mount);
                continue;
            }
            huge = Folder::create(&mount, &name, owner)
                .map_err(|error| format!("cannot use {}: {error}", mount.display()));
        }
        Ok(Self { shared, huge })
    }

    /// They stay the same for the area's life.
    pub fn folders(&self) -> Folders {
        let huge = self.huge.as_ref().map(|folder| folder.path.clone()).map_err(String::clone);
        Folders { shared: self.shared.path.clone(), huge }
    }

    /// Makes again any folder that has been deleted. One that it cannot make is the publisher's to
    /// report.
    pub fn mend(&mut self) {
        for folder in self.huge.iter_mut().chain([&mut self.shared]) {
            if is_deleted(&folder.handle)
                && let Ok(handle) = make_locked(&folder.path, folder.owner)
            {
                folder.handle = handle;
            }
        }
    }
}

struct Folder {
    path: PathBuf,
    owner: Option<Owner>,
    /// Locked, which shows that the folder is not abandoned.
    handle: File,
}

impl Folder {
    fn create(parent: &Path, name: &str, owner: Option<Owner>) -> io::Result<Self> {
        remove_abandoned(parent);
        let path = parent.join(name);
        Ok(Self { handle: make_locked(&path, owner)?, path, owner })
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // What stays is removed by the next instance.
        let _ = fs::remove_dir_all(&self.path);
    }
}

fn make_locked(path: &Path, owner: Option<Owner>) -> io::Result<File> {
    // Until it is locked, another instance may take the folder for abandoned and remove it.
    loop {
        DirBuilder::new().mode(0o700).create(path)?;
        let handle = match open_folder(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            opened => opened?,
        };
        flock(&handle, FlockOperation::LockExclusive)?;
        if !is_deleted(&handle) {
            fchown(&handle, owner.map(|it| it.user), owner.map(|it| it.group))?;
            return Ok(handle);
        }
    }
}

fn open_folder(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW).open(path)
}

fn is_deleted(folder: &File) -> bool {
    folder.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
}

fn remove_abandoned(parent: &Path) {
    let is_ours = |name: &OsStr| name.as_encoded_bytes().starts_with(PREFIX.as_bytes());
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if is_ours(&entry.file_name())
            && let Ok(handle) = open_folder(&entry.path())
            && flock(&handle, FlockOperation::NonBlockingLockExclusive).is_ok()
        {
            // What cannot be removed is not in the way.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn huge_mounts() -> Vec<PathBuf> {
    let mounts = fs::read("/proc/self/mounts").unwrap_or_default();
    (String::from_utf8_lossy(&mounts).lines())
        .filter_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
            [_, path, "hugetlbfs", ..] => Some(PathBuf::from(path.replace("\\040", " "))),
            _ => None,
        })
        .filter(|path| statfs(path).is_ok_and(|it| it.f_bsize as usize == HUGE_PAGE))
        .collect()
}

/// Fails unless `folder` is this user's alone, or is shared. Once a folder has been deleted, anyone
/// can make one of its name, to read what is published there or to plant entries that hide an attack.
pub(crate) fn check_private(folder: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(folder)?;
    let is_own = metadata.uid() == geteuid().as_raw() && metadata.mode() & 0o077 == 0;
    if metadata.is_dir() && (is_own || is_shared(folder)) {
        return Ok(());
    }
    Err(io::Error::other("the folder is not private"))
}

/// Whether root has made `folder` for one user to publish in, and for its group to read.
pub(crate) fn is_shared(folder: &Path) -> bool {
    let only_root_adds = |it: fs::Metadata| it.uid() == 0 && it.mode() & 0o022 == 0;
    fs::symlink_metadata(folder).is_ok_and(|it| it.mode() & 0o7777 == 0o2750)
        && folder.parent().is_some_and(|it| fs::metadata(it).is_ok_and(only_root_adds))
}

pub(crate) fn unique_name() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}
