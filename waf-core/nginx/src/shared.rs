//! Opens each piece of shared memory once, however many sites name it. That is for the master: a
//! worker's user may not be able to.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, io};

use weir_exchange::Rings;
use weir_filter::BanTable;

/// By path, with the file's inode.
type Known<T> = Mutex<BTreeMap<PathBuf, (u64, T)>>;

pub fn rings(path: &Path) -> io::Result<Rings> {
    static KNOWN: Known<Rings> = Mutex::new(BTreeMap::new());
    once(&KNOWN, path, Rings::open)
}

pub fn bans(path: &Path) -> io::Result<Arc<BanTable>> {
    static KNOWN: Known<Arc<BanTable>> = Mutex::new(BTreeMap::new());
    once(&KNOWN, path, |path| BanTable::watch(path).map(Arc::new))
}

fn once<T: Clone>(
    known: &Known<T>,
    path: &Path,
    open: fn(&Path) -> io::Result<T>,
) -> io::Result<T> {
    // By the next reload, the path may lead to another file.
    let inode = fs::metadata(path)?.ino();
    let mut known = known.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, memory)) = known.get(path).filter(|(known, _)| *known == inode) {
        return Ok(memory.clone());
    }
    let memory = open(path)?;
    known.insert(path.to_owned(), (inode, memory.clone()));
    Ok(memory)
}
