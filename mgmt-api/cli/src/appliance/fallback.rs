//! Keeps a store that the other slot's version can read.
//!
//! When the version changes, the store is copied as the last one left it, before any migration. A
//! version that finds the store beyond it goes on from its own copy.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::Path;

use weir_store::{STORE_FILE, Store};

use crate::run::say;

const COPIES: &str = "versions";
/// In that folder, a link to the copy of the version that has last had the store.
const LAST: &str = "last";

/// A power cut at any point leaves what the next boot of either version needs.
pub fn open_store(state: &Path, version: &str) -> anyhow::Result<Store> {
    let copies = state.join(COPIES);
    take_over(state, &copies, version.as_ref())?;
    let own = copies.join(version);
    let store = match open(state) {
        Err(error) if own.join(STORE_FILE).exists() => {
            say(format_args!(
                "warning: going on from the store as version {version} left it: {error:#}"
            ));
            copy(&own, state)?;
            open(state)
        }
        outcome => outcome,
    }?;
    // From now on it is out of date.
    _ = fs::remove_dir_all(own);
    Ok(store)
}

/// If another version has last had the store, copies it for that one.
fn take_over(state: &Path, copies: &Path, version: &Path) -> io::Result<()> {
    let last = fs::read_link(copies.join(LAST)).ok();
    if last.as_deref() == Some(version) {
        return Ok(());
    }
    fs::create_dir_all(copies)?;
    for entry in fs::read_dir(copies)?.flatten() {
        if ![LAST.as_ref(), version].contains(&entry.file_name().as_ref()) {
            // What stays is in nobody's way.
            _ = fs::remove_dir_all(entry.path());
        }
    }
    last.iter().try_for_each(|last| copy(state, &copies.join(last)))?;
    let link = tempfile::Builder::new().make_in(copies, |it| symlink(version, it))?;
    link.persist(copies.join(LAST))?;
    File::open(copies)?.sync_all()
}

fn open(state: &Path) -> anyhow::Result<Store> {
    let store = Store::open(state)?;
    store.latest_revision()?.iter().try_for_each(|(_, config)| config.validate())?;
    Ok(store)
}

/// With the journal that a power cut may have left.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for name in [format!("{STORE_FILE}-journal"), STORE_FILE.to_owned()] {
        let fresh = tempfile::NamedTempFile::new_in(to)?;
        match fs::copy(from.join(&name), &fresh) {
            Ok(_) => fresh
                .as_file()
                .sync_all()
                .and_then(|()| Ok(fresh.persist(to.join(name)).map(drop)?))?,
            Err(error) if error.kind() == ErrorKind::NotFound => _ = fs::remove_file(to.join(name)),
            Err(error) => return Err(error),
        }
    }
    File::open(to)?.sync_all()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    fn boot(state: &Path, version: &str) -> Option<String> {
        let store = open_store(state, version).unwrap();
        let found = store.setting("writer").unwrap();
        store.set_setting("writer", version).unwrap();
        found
    }

    #[test]
    fn the_old_version_keeps_what_the_new_one_wrote_if_it_can_read_that() {
        let state = tempfile::tempdir().unwrap();
        let found = ["1", "2", "1", "3", "4"]
            .map(|version| boot(state.path(), version).unwrap_or_default());
        assert_eq!(found, ["", "1", "2", "1", "3"]);
        assert_eq!(fs::read_dir(state.path().join(COPIES)).unwrap().count(), 2);
    }

    #[test]
    fn it_goes_on_from_its_own_copy_if_it_cannot() {
        const USER_VERSION: u64 = 60;
        let state = tempfile::tempdir().unwrap();
        boot(state.path(), "1");
        boot(state.path(), "2");
        let file = File::options().write(true).open(state.path().join(STORE_FILE)).unwrap();
        file.write_all_at(&99_u32.to_be_bytes(), USER_VERSION).unwrap();
        assert_eq!(boot(state.path(), "1").as_deref(), Some("1"));
        assert!(state.path().join(COPIES).join("2").join(STORE_FILE).exists());
    }
}
