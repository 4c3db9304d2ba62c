//! The working folder of one `weir run`.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Context;
use rustix::fs::{FlockOperation, flock};
use rustix::io::{FdFlags, fcntl_setfd};
use tempfile::TempDir;
use weir_config::NGINX_CONF;
use weir_server::CURRENT;

const PREFIX: &str = "instance-";

/// Removed when dropped. If its owner is killed, the next one to start beside it removes it.
pub struct RunDir {
    dir: TempDir,
    /// Locked for as long as this process or any of nginx's, which inherit it, lives.
    handle: File,
}

impl RunDir {
    pub fn create(parent: &Path) -> anyhow::Result<Self> {
        create_private(parent)?;
        Self::create_in(parent).with_context(|| format!("cannot work in {}", parent.display()))
    }

    fn create_in(parent: &Path) -> io::Result<Self> {
        // One at a time, so that no folder is taken for abandoned before its owner has locked it.
        let turn = File::open(parent)?;
        flock(&turn, FlockOperation::LockExclusive)?;
        for entry in fs::read_dir(parent)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX)
                && is_abandoned(&entry.path())
            {
                // What cannot be removed is not in the way.
                let _ = fs::remove_dir_all(entry.path());
            }
        }

        let dir = TempDir::with_prefix_in(PREFIX, parent)?;
        fs::set_permissions(&dir, Permissions::from_mode(0o711))?;
        let handle = File::open(&dir)?;
        flock(&handle, FlockOperation::LockExclusive)?;
        fcntl_setfd(&handle, FdFlags::empty())?;
        Ok(Self { dir, handle })
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// The same folder, by way of the inherited handle. Under root, nginx's workers run as
    /// `nobody`, who may be unable to pass through the folders above it.
    pub fn short_path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.handle.as_raw_fd()).into()
    }

    /// Writes a file into the folder, and returns its path.
    pub fn write(&self, name: &str, text: &str) -> anyhow::Result<PathBuf> {
        let path = self.path().join(name);
        replace(&path, text.as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// Makes a folder in it that the workers can read.
    pub fn open_folder(&self, name: &str) -> io::Result<PathBuf> {
        let path = self.path().join(name);
        fs::create_dir(&path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o755))?;
        Ok(path)
    }

    /// What nginx reads, at its start and at each reload.
    pub fn nginx_conf(&self) -> PathBuf {
        self.path().join(CURRENT).join(NGINX_CONF)
    }

    /// The staged folder that [`nginx_conf`](Self::nginx_conf) is in.
    pub fn served(&self) -> io::Result<PathBuf> {
        fs::read_link(self.path().join(CURRENT))
    }

    /// The folders under `parent` whose instances run.
    pub fn all_in_use(parent: &Path) -> Vec<PathBuf> {
        let folders =
            fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path());
        folders.filter(|folder| !is_abandoned(folder)).collect()
    }
}

/// Makes a staged folder in `run_dir` the one that is served, in one step.
pub fn point_to(run_dir: &Path, staged: &Path) -> io::Result<()> {
    // A link this short takes no block, and so can be made on a full disk.
    let name = staged.file_name().unwrap_or_default();
    let link = tempfile::Builder::new().make_in(run_dir, |path| symlink(name, path))?;
    Ok(link.persist(run_dir.join(CURRENT))?)
}

/// Gives `file` this content in one step. If its folder passes on its group, that may read it.
pub fn replace(file: &Path, content: &[u8]) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    let mode =
        if folder.metadata()?.permissions().mode() & libc::S_ISGID == 0 { 0o600 } else { 0o640 };
    let mut fresh =
        tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    fresh.write_all(content)?;
    fresh.persist(file)?;
    Ok(())
}

fn is_abandoned(dir: &Path) -> bool {
    File::open(dir).is_ok_and(|dir| flock(dir, FlockOperation::NonBlockingLockExclusive).is_ok())
}

/// Creates `dir`, and any that are missing above it, for this user alone.
pub fn create_private(dir: &Path) -> anyhow::Result<()> {
    (DirBuilder::new().recursive(true).mode(0o700).create(dir))
        .with_context(|| format!("cannot create {}", dir.display()))
}
