//! Reads files from an archive into memory. Nothing is written under a name that it gives.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;
use tar::EntryType;
use zip::ZipArchive;

use crate::Error;

/// The most bytes of a rule set's archive.
pub const LARGEST_ARCHIVE: usize = 64 << 20;
const MOST_ENTRIES: usize = 100_000;
const GZIP: &[u8] = b"\x1f\x8b";
const ZIP: &[u8] = b"PK\x03\x04";
const TAR_BLOCK: usize = 512;

/// Each file's content by its path. A link has none.
pub type Entries = BTreeMap<String, Option<Vec<u8>>>;

/// Whether `bytes` start as something that [`unpack`] takes.
pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(GZIP) || bytes.starts_with(ZIP) || is_tar(bytes)
}

fn is_tar(bytes: &[u8]) -> bool {
    bytes.get(257..).is_some_and(|rest| rest.starts_with(b"ustar"))
}

/// The files of a tar, tar.gz or zip archive whose names are `wanted`, but for hidden ones and
/// macOS's litter. A single gzipped file has the empty path. At most `most` bytes are unpacked.
pub fn unpack(archive: &[u8], most: usize, wanted: fn(&str) -> bool) -> Result<Entries, Error> {
    let mut unpacker = Unpacker { entries: Entries::new(), count: 0, room: most, most, wanted };
    if archive.starts_with(GZIP) {
        let inner = unpacker.read(MultiGzDecoder::new(archive))?;
        if !is_tar(&inner) {
            return Ok(Entries::from([(String::new(), Some(inner))]));
        }
        unpacker.room = most;
        unpacker.tar(&inner)?;
    } else if archive.starts_with(ZIP) {
        unpacker.zip(archive)?;
    } else if is_tar(archive) {
        unpacker.tar(archive)?;
    } else {
        return Err(not_an_archive(archive));
    }
    Ok(unpacker.entries)
}

fn not_an_archive(bytes: &[u8]) -> Error {
    let found = match bytes.trim_ascii_start() {
        [] => "empty",
        [b'<', ..] => "a web page",
        [b'-', b'-', ..] => "a form, or a signature",
        [b'B', b'Z', b'h', ..] => "compressed with bzip2",
        [0xfd, b'7', b'z', ..] => "compressed with xz",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "compressed with zstd",
        _ => "something else",
    };
    Error::unusable(format!("expected a tar.gz, tar or zip archive, and this is {found}"))
}

fn damaged(cause: impl ToString) -> Error {
    Error::unusable(format!("the archive is damaged or incomplete: {}", cause.to_string()))
}

struct Unpacker {
    entries: Entries,
    count: usize,
    /// How many of `most` bytes are left.
    room: usize,
    most: usize,
    wanted: fn(&str) -> bool,
}

impl Unpacker {
    fn tar(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let mut archive = tar::Archive::new(bytes);
        for entry in archive.entries().map_err(damaged)? {
            let entry = entry.map_err(damaged)?;
            let Some(path) = self.admit(&entry.path_bytes())? else { continue };
            let content = match entry.header().entry_type() {
                EntryType::Regular | EntryType::Continuous => Some(self.read(entry)?),
                EntryType::Directory => continue,
                _ => None,
            };
            self.entries.insert(path, content);
        }
        // It ends with two empty blocks. Cut off between files, it would only lack some rules.
        match archive.into_inner().len() >= TAR_BLOCK {
            true => Ok(()),
            false => Err(damaged(io::ErrorKind::UnexpectedEof)),
        }
    }

    fn zip(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        let names: Vec<_> = archive.file_names_raw().map(<[u8]>::to_vec).collect();
        for (index, name) in names.iter().enumerate() {
            let Some(path) = self.admit(name)? else { continue };
            let unreadable = |error| Error::unusable(format!("cannot unpack {path}: {error}"));
            let entry = archive.by_index(index).map_err(unreadable)?;
            let content = if entry.is_symlink() { None } else { Some(self.read(entry)?) };
            self.entries.insert(path, content);
        }
        Ok(())
    }

    /// The path in its plain form, if it is wanted. Windows' tools write backslashes.
    fn admit(&mut self, written: &[u8]) -> Result<Option<String>, Error> {
        self.count += 1;
        if self.count > MOST_ENTRIES {
            return Err(Error::unusable(format!("the archive has over {MOST_ENTRIES} entries")));
        }
        let written = String::from_utf8_lossy(written).replace('\\', "/");
        let parts: Vec<_> = written.split('/').filter(|it| !["", "."].contains(it)).collect();
        if written.starts_with('/') || parts.contains(&"..") {
            let path = written.escape_debug();
            return Err(Error::unusable(format!("the path `{path}` leads out of the archive")));
        }
        let is_wanted = !written.ends_with('/')
            && !parts.iter().copied().any(is_litter)
            && parts.last().is_some_and(|name| (self.wanted)(name));
        Ok(is_wanted.then(|| parts.join("/")))
    }

    /// The sizes that an archive states are not believed.
    fn read(&mut self, source: impl Read) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        source.take(self.room as u64 + 1).read_to_end(&mut bytes).map_err(damaged)?;
        self.room = self.room.checked_sub(bytes.len()).ok_or_else(|| {
            Error::unusable(format!("the archive unpacks to over {} MiB", self.most >> 20))
        })?;
        Ok(bytes)
    }
}

/// Whether a file or folder of this name is one that tools leave behind.
pub(crate) fn is_litter(name: &str) -> bool {
    name.starts_with('.') || name == "__MACOSX"
}
