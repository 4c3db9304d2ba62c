//! Makes an archive of a folder, for those who have unpacked a rule set.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::archive::is_litter;
use crate::layout::is_wanted;

/// Below this lie only tests and tools. It also ends a loop of links.
const DEPTH: usize = 4;

/// A tar.gz with those files under `folder` that a rule set can use. Links are followed.
pub fn pack(folder: &Path) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    add(&mut archive, folder, Path::new(""))?;
    archive.into_inner()?.finish()
}

fn add(archive: &mut tar::Builder<impl Write>, folder: &Path, within: &Path) -> io::Result<()> {
    let naming = |path: &Path, error: io::Error| {
        io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display()))
    };
    for entry in fs::read_dir(folder).map_err(|error| naming(folder, error))? {
        let entry = entry?;
        let (path, packed) = (entry.path(), within.join(entry.file_name()));
        let name = entry.file_name().to_string_lossy().into_owned();
        if is_litter(&name) {
            continue;
        }
        if path.is_dir() {
            if packed.components().count() <= DEPTH {
                add(archive, &path, &packed)?;
            }
        } else if is_wanted(&name) {
            archive.append_path_with_name(&path, packed).map_err(|error| naming(&path, error))?;
        }
    }
    Ok(())
}
