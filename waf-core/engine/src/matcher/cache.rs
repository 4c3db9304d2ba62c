//! Keeps the costly parts of matchers on disk, each under a hash of all that it depends on.
//!
//! The cache is an optimisation only: a part that is missing, damaged or cannot be stored is built.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use super::Matcher;
use crate::Registry;
use crate::learning::Fingerprint;

/// Changes whenever a part is built or laid out differently.
const FORMAT: &str = "weir matcher part 1";
const EXTENSION: &str = "part";
/// A part that nothing has loaded for this long is deleted when another is stored.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// The matchers that are in use, each with the folder that has its parts.
pub type Matchers = Registry<(Fingerprint, Option<PathBuf>), Matcher>;

/// A folder of parts, or none; and a record of how it served.
#[derive(Default)]
pub struct Cache<'a> {
    folder: Option<&'a Path>,
    in_use: Option<&'a Matchers>,
    built: AtomicUsize,
    failure: OnceLock<io::Error>,
}

impl<'a> Cache<'a> {
    /// Uses `folder`, which is made when first needed. Without one, every part is built.
    pub fn new(folder: Option<&'a Path>) -> Self {
        Self { folder, ..Self::default() }
    }

    /// Also takes whole matchers from `in_use`, and lists there those that it builds.
    pub fn sharing(self, in_use: &'a Matchers) -> Self {
        Self { in_use: Some(in_use), ..self }
    }

    pub(super) fn matcher(
        &self,
        key: Fingerprint,
        build: impl FnOnce() -> Matcher,
    ) -> Arc<Matcher> {
        let Some(in_use) = self.in_use else { return Arc::new(build()) };
        let key = (key, self.folder.map(Path::to_owned));
        in_use.all(&key).pop().unwrap_or_else(|| in_use.add(key, build()))
    }

    /// How many parts had to be built.
    pub fn built(&self) -> usize {
        self.built.load(Ordering::Relaxed)
    }

    /// Why a part could not be stored, if one could not.
    pub fn failure(&self) -> Option<&io::Error> {
        self.failure.get()
    }

    pub(super) fn get_or_build(&self, key: &[u8], build: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
        let key = blake3::derive_key(FORMAT, key);
        let name = blake3::Hash::from_bytes(key).to_hex();
        let path = self.folder.map(|folder| folder.join(name.as_str()).with_extension(EXTENSION));
        if let Some(part) = path.as_deref().and_then(|path| read(path, &key)) {
            return part;
        }
        let part = build();
        self.built.fetch_add(1, Ordering::Relaxed);
        if let (Some(folder), Some(path)) = (self.folder, path)
            && let Err(error) = write(folder, &path, &key, &part)
        {
            _ = self.failure.set(error);
        }
        part
    }

    /// Deletes the parts that have gone out of use, if any was built.
    pub(super) fn tidy(&self) {
        let Some(Ok(entries)) = self.folder.filter(|_| self.built() > 0).map(fs::read_dir) else {
            return;
        };
        for path in entries.flatten().map(|entry| entry.path()) {
            let age = path.metadata().and_then(|file| file.modified()).map(|used| used.elapsed());
            if path.extension() == Some(EXTENSION.as_ref())
                && matches!(age, Ok(Ok(age)) if age > KEPT_FOR)
            {
                _ = fs::remove_file(path);
            }
        }
    }
}

/// A file is the part, then its hash under the key.
fn read(path: &Path, key: &[u8; 32]) -> Option<Vec<u8>> {
    let mut part = fs::read(path).ok()?;
    let checksum = part.split_off(part.len().checked_sub(blake3::OUT_LEN)?);
    _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    (blake3::keyed_hash(key, &part) == checksum[..]).then_some(part)
}

fn write(folder: &Path, path: &Path, key: &[u8; 32], part: &[u8]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // The folder says who may read it: on the appliance, nginx's user reads what the API's compiles.
    let (suffix, open) = (format!(".{EXTENSION}"), fs::Permissions::from_mode(0o644));
    let mut file =
        tempfile::Builder::new().suffix(&suffix).permissions(open).tempfile_in(folder)?;
    file.write_all(part)?;
    file.write_all(blake3::keyed_hash(key, part).as_bytes())?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
