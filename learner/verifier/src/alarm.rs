//! Tells the operator of an unexplained difference, and keeps its reproducer.

use std::fs::{File, Permissions};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::json;
use weir_exchange::Sample;

use crate::{Difference, reproducer};

const QUIET: Duration = Duration::from_secs(10);
const MOST_LINES: usize = 100;
const MOST_BYTES: usize = 4 << 20;

/// The file of reproducers, which stays open so that it can be written from inside the sandbox.
pub struct Alarm {
    path: PathBuf,
    file: File,
    raised: Option<Instant>,
}

impl Alarm {
    /// Opens or creates the file, for its owner alone.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut options = File::options();
        options.read(true).append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
        let file = options.open(path)?;
        file.set_permissions(Permissions::from_mode(0o600))?;
        Ok(Self { path: path.to_owned(), file, raised: None })
    }

    /// Whether the file has been removed, so that nobody would find what is written to it.
    pub fn is_deleted(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
    }

    /// Saves the reproducer and returns the line to log, unless it has just done so for another.
    pub fn raise(
        &mut self,
        site: &str,
        sample: &Sample<'_>,
        difference: &Difference,
    ) -> Option<String> {
        if self.raised.is_some_and(|raised| raised.elapsed() < QUIET) {
            return None;
        }
        self.raised = Some(Instant::now());
        let mut record = reproducer::masked(sample);
        (record["site"], record["difference"]) = (json!(site), json!(difference));
        let (saved, path) = (self.append(&format!("{record}\n")), self.path.display());
        let place = match saved {
            Ok(line) => format!("the request is line {line} of {path}"),
            Err(error) => format!("cannot save the request in {path}: {error}"),
        };
        let Difference { worker, libmodsecurity, cause } = difference;
        let (worker, library) = (json!(worker), json!(libmodsecurity));
        Some(format!(
            "ALARM: site {site}: the worker decided {worker} and libmodsecurity {library}; \
             {cause}; {place}"
        ))
    }

    /// Returns the line's number.
    fn append(&self, line: &str) -> io::Result<usize> {
        let (mut file, mut kept) = (&self.file, Vec::new());
        file.rewind()?;
        file.take(MOST_BYTES as u64).read_to_end(&mut kept)?;
        let lines = memchr::memchr_iter(b'\n', &kept).count();
        if lines >= MOST_LINES || kept.len() + line.len() > MOST_BYTES {
            return Err(io::Error::other("it is full; delete it to make room"));
        }
        file.write_all(line.as_bytes())?;
        Ok(lines + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_is_bounded_across_restarts() {
        let dir = tempfile::tempdir().unwrap();
        let open = || Alarm::open(&dir.path().join("file")).unwrap();
        assert!(open().append(&"x".repeat(MOST_BYTES + 1)).is_err());
        for number in 1..=MOST_LINES {
            assert_eq!(open().append("{}\n").unwrap(), number);
        }
        let alarm = open();
        assert!(alarm.append("{}\n").is_err() && !alarm.is_deleted());
        dir.close().unwrap();
        assert!(alarm.is_deleted());
    }
}
