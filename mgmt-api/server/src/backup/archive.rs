//! A backup's file: a folder as a tar.gz, encrypted with a passphrase in the format of age.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Component, Path};

use age::secrecy::SecretString;
use age::{DecryptError, Decryptor, Encryptor, scrypt};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tar::EntryType;

use crate::Problem;

/// scrypt's cost, as a power of two: 256 MiB, which is what the `age` program takes.
const WORK: u8 = 18;
const MOST_WORK: u8 = 20;

/// Writes `files`, each of which is a file or a folder, under their own names.
pub fn write(files: &[&Path], passphrase: SecretString, out: &File) -> io::Result<()> {
    let mut recipient = scrypt::Recipient::new(passphrase);
    recipient.set_work_factor(WORK);
    let encryptor = Encryptor::with_recipients([&recipient as _].into_iter());
    let encrypted = encryptor.map_err(io::Error::other)?.wrap_output(BufWriter::new(out))?;
    let mut archive = tar::Builder::new(GzEncoder::new(encrypted, Compression::fast()));
    for path in files.iter().filter(|path| path.exists()) {
        let name = path.file_name().unwrap_or_default();
        match path.is_dir() {
            true => archive.append_dir_all(name, path)?,
            false => archive.append_path_with_name(path, name)?,
        }
    }
    archive.into_inner()?.finish()?.finish()?.flush()
}

/// Unpacks a backup into `folder`, which must be empty. It holds nothing but plain files then.
pub fn read(backup: &File, passphrase: SecretString, folder: &Path) -> Result<(), Problem> {
    let mut identity = scrypt::Identity::new(passphrase);
    identity.set_max_work_factor(MOST_WORK);
    let decryptor = Decryptor::new_buffered(BufReader::new(backup));
    let decryptor = decryptor.map_err(|_| Problem::unusable("this is no backup of Weir's"))?;
    let plain = decryptor.decrypt([&identity as _].into_iter()).map_err(|error| match error {
        DecryptError::DecryptionFailed => Problem::unusable("the passphrase is wrong"),
        other => damaged(other),
    })?;
    unpack(GzDecoder::new(plain), folder).map_err(|error| match error.raw_os_error() {
        Some(_) if error.kind() == io::ErrorKind::StorageFull => error.into(),
        _ => damaged(error),
    })
}

pub fn damaged(cause: impl std::fmt::Display) -> Problem {
    Problem::unusable(format!("the backup is damaged or incomplete: {cause}"))
}

fn unpack(source: impl Read, folder: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(source);
    for entry in archive.entries()? {
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        let stays =
            name.components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
        match entry.header().entry_type() {
            EntryType::Directory => {}
            EntryType::Regular | EntryType::GNUSparse if stays => {
                let path = folder.join(name);
                fs::create_dir_all(path.parent().unwrap_or(folder))?;
                let mut file = File::create_new(path)?;
                io::copy(&mut entry, &mut file)?;
                file.sync_all()?;
            }
            _ => return Err(io::Error::other(format!("{name:?} is no plain file inside it"))),
        }
    }
    // Only the last piece proves that nothing was cut off.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_written_outside_the_folder() {
        let outside = tempfile::tempdir().unwrap();
        let (folder, absolute) = (outside.path().join("in"), outside.path().join("x"));
        for (kind, name) in [
            (EntryType::Regular, "../x"),
            (EntryType::Regular, absolute.to_str().unwrap()),
            (EntryType::Symlink, "x"),
        ] {
            let (mut header, mut archive) = (tar::Header::new_old(), tar::Builder::new(Vec::new()));
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(kind);
            header.set_size(0);
            header.set_cksum();
            archive.append(&header, io::empty()).unwrap();
            let error = unpack(&archive.into_inner().unwrap()[..], &folder).unwrap_err();
            assert!(error.to_string().contains("no plain file"), "{error}");
        }
        assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);
    }
}
