//! The files that rules name, in forms and under names that the library can read.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{self, Path, PathBuf};

use tempfile::TempDir;
use weir_seclang::{Diagnostic, Position, list_entries, locate};

use super::Result;

/// A private folder for files that the library reads while it loads rules, and never again.
#[derive(Default)]
pub struct Files {
    /// Made when it is first needed.
    folder: Option<TempDir>,
    count: usize,
}

impl Files {
    /// Another name for the file that `path` means at `at`.
    pub fn link(&mut self, path: &Path, at: &Position) -> Result<PathBuf> {
        let file = absolute(path, at)?;
        self.add(at, |link| symlink(&file, link))
    }

    /// One file with the entries of all `lists`, as `tidy` leaves each.
    pub fn join(
        &mut self,
        lists: &[PathBuf],
        tidy: fn(&[u8]) -> Vec<u8>,
        at: &Position,
    ) -> Result<PathBuf> {
        let mut entries = Vec::new();
        for list in lists {
            let bytes = fs::read(list).map_err(|error| unreadable(list, &error, at))?;
            entries.extend(list_entries(&bytes).iter().map(|(_, entry)| tidy(entry)));
        }
        self.list(entries, at)
    }

    /// A file with one of `entries` to a line.
    pub fn list(&mut self, entries: Vec<Vec<u8>>, at: &Position) -> Result<PathBuf> {
        self.add(at, |file| fs::write(file, entries.join(&b'\n')))
    }

    fn add(&mut self, at: &Position, make: impl Fn(&Path) -> io::Result<()>) -> Result<PathBuf> {
        let failed = |error| at.report(format!("cannot make a temporary file: {error}"));
        let folder = match &mut self.folder {
            Some(folder) => folder,
            absent => absent.insert(private_folder().map_err(failed)?),
        };
        self.count += 1;
        let file = folder.path().join(self.count.to_string());
        make(&file).map_err(failed)?;
        Ok(file)
    }
}

/// The full name of the file that `path` means at `at`, which must exist.
pub fn absolute(path: &Path, at: &Position) -> Result<PathBuf> {
    let file = locate(path, at);
    file.metadata()
        .and_then(|_| path::absolute(&file))
        .map_err(|error| unreadable(&file, &error, at))
}

fn unreadable(file: &Path, error: &io::Error, at: &Position) -> Diagnostic {
    at.report(format!("cannot read {}: {error}", file.display()))
}

fn private_folder() -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("weir-").permissions(Permissions::from_mode(0o700)).tempdir()
}
