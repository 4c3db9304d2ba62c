//! Changes to the library. Each takes effect in one rename, after all is on the disk, so a crash or
//! a full disk leaves a rule set whole or absent.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use jiff::Timestamp;
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::{BUILT_IN, FORMAT, Library, MANIFEST, Manifest, absent_as_none, check_name};
use crate::fetch::without_secrets;
use crate::{Content, Error};

/// Where a rule set is before it counts, and after.
const SCRATCH: &str = ".scratch";

impl Library {
    /// Stores `content`, which came from `url` if from any, in place of whatever has this name.
    pub fn put(&self, name: &str, content: &Content, url: Option<&str>) -> Result<(), Error> {
        check_changeable(name)?;
        let manifest = Manifest {
            format: FORMAT,
            kind: content.kind,
            version: content.version.clone(),
            rules: content.rules,
            digest: content.digest(),
            imported: Timestamp::now(),
            url: url.map(without_secrets),
        };
        let manifest = serde_json::to_vec_pretty(&manifest).map_err(io::Error::from)?;
        let (scratch, folder) = (self.folder.join(SCRATCH), self.folder.join(name));
        self.change(|| {
            fs::create_dir_all(&scratch)?;
            let files = content.files.iter().map(|(name, bytes)| (name.as_str(), bytes));
            for (name, bytes) in files.chain([(MANIFEST, &manifest)]) {
                let mut file = File::create_new(scratch.join(name))?;
                file.write_all(bytes)?;
                file.sync_all()?;
            }
            move_to(&scratch, &folder)
        })
    }

    /// Moves a rule set here from `other`, which must be on the same disk and have passed
    /// [`check`](Self::check), in place of whatever has its name.
    pub fn take_from(&self, other: &Self, name: &str) -> Result<(), Error> {
        check_changeable(name)?;
        fs::create_dir_all(&self.folder)?;
        self.change(|| move_to(&other.folder.join(name), &self.folder.join(name)))
    }

    /// Returns whether there was one by this name.
    pub fn remove(&self, name: &str) -> Result<bool, Error> {
        if name != BUILT_IN && !self.imported()?.iter().any(|it| it == name) {
            return Ok(false);
        }
        check_changeable(name)?;
        self.change(|| fs::rename(self.folder.join(name), self.folder.join(SCRATCH)))?;
        Ok(true)
    }

    fn change(&self, make: impl FnOnce() -> io::Result<()>) -> Result<(), Error> {
        let clear = || absent_as_none(fs::remove_dir_all(self.folder.join(SCRATCH)));
        clear()?;
        let made = make().and_then(|()| File::open(&self.folder)?.sync_all());
        // What stays is in nobody's way, and goes with the next change.
        let _ = clear();
        Ok(made?)
    }
}

fn move_to(new: &Path, place: &Path) -> io::Result<()> {
    File::open(new)?.sync_all()?;
    let how = if place.exists() { RenameFlags::EXCHANGE } else { RenameFlags::empty() };
    Ok(renameat_with(CWD, new, CWD, place, how)?)
}

fn check_changeable(name: &str) -> Result<(), Error> {
    match name {
        BUILT_IN => Err(Error::unusable(format!("{BUILT_IN} is built in, and cannot be changed"))),
        _ => check_name(name),
    }
}
