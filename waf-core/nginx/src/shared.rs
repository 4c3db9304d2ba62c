//! Opens each set of rings once, however many sites name it.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use weir_exchange::Rings;

/// For the master: a worker's user may not be able to open them.
pub fn open(path: &Path) -> io::Result<Rings> {
    static OPEN: Mutex<BTreeMap<PathBuf, (u64, Rings)>> = Mutex::new(BTreeMap::new());
    // By the next reload, the path may lead to other rings.
    let inode = fs::metadata(path)?.ino();
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, rings)) = open.get(path).filter(|(known, _)| *known == inode) {
        return Ok(rings.clone());
    }
    let rings = Rings::open(path)?;
    open.insert(path.to_owned(), (inode, rings.clone()));
    Ok(rings)
}
