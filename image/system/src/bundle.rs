//! Unpacks an update's bundle: a tar with `SHA256SUMS.sig`, `SHA256SUMS`, and the files that it lists.
//!
//! No byte is written before the signature has been checked.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use ring::digest::{self, SHA256};
use ring::signature::{ED25519, UnparsedPublicKey};

const LARGEST_LIST: u64 = 1 << 16;
const DAMAGED: &str = "the bundle is damaged";

/// Puts its files into `folder`, once `admit` has agreed to its version, which is returned.
pub fn unpack(
    bundle: impl Read,
    public_key: &[u8],
    folder: &Path,
    admit: impl FnOnce(&str) -> anyhow::Result<()>,
) -> anyhow::Result<String> {
    let mut archive = tar::Archive::new(bundle);
    // Raw, so that no header's extension is read into memory.
    let mut entries = archive.entries()?.raw(true);
    let mut next = |name: &str| {
        let entry = entries.next()?.ok().filter(|it| *it.path_bytes() == *name.as_bytes())?;
        let mut content = Vec::new();
        entry.take(LARGEST_LIST).read_to_end(&mut content).ok().map(|_| content)
    };
    let (signature, list) = (next("SHA256SUMS.sig").zip(next("SHA256SUMS")))
        .context("this is no signed bundle: give the .update file that `make image` writes")?;
    (UnparsedPublicKey::new(&ED25519, public_key).verify(&list, &signature)).map_err(|_| {
        anyhow!("the bundle is not signed with the key that this image was built with")
    })?;

    let list = String::from_utf8(list)?;
    let sums = list.lines().filter_map(|line| line.split_once("  "));
    let mut due = BTreeMap::from_iter(sums.map(|(sum, name)| (name, sum)));
    let version = due.keys().find_map(|name| name.strip_prefix("weir_")?.strip_suffix(".efi"));
    let version = version.context("the bundle has no kernel")?;
    admit(version)?;

    for entry in entries {
        let entry = entry.context(DAMAGED)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let sum = due.remove(&*name).filter(|_| !name.contains('/'));
        let sum = sum.with_context(|| format!("{DAMAGED}: it has a file that it does not list"))?;
        let found =
            copy(entry, &folder.join(&name)).with_context(|| format!("cannot unpack {name}"))?;
        ensure!(found == sum, "{DAMAGED}: {name} is not as it was signed");
    }
    ensure!(due.is_empty(), "{DAMAGED}: it is cut short");
    Ok(version.to_owned())
}

/// Returns the content's SHA-256.
fn copy(content: impl Read, file: &Path) -> std::io::Result<String> {
    let (mut content, mut file) =
        (BufReader::with_capacity(1 << 20, content), File::create_new(file)?);
    let mut sum = digest::Context::new(&SHA256);
    while let piece @ [_, ..] = content.fill_buf()? {
        sum.update(piece);
        file.write_all(piece)?;
        let length = piece.len();
        content.consume(length);
    }
    Ok(hex::encode(sum.finish()))
}

#[cfg(test)]
mod tests {
    use ring::signature::{Ed25519KeyPair, KeyPair};

    use super::*;
    use crate::tools::names;

    const FILES: [(&str, &[u8]); 2] =
        [("weir_2.1.efi", b"kernel"), ("weir_2.1.0f.root.raw.gz", b"root")];

    fn key(seed: u8) -> Ed25519KeyPair {
        Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
    }

    /// It lists [`FILES`], and holds `files`.
    fn bundle(signer: u8, files: &[(&str, &[u8])]) -> Vec<u8> {
        let line = |(name, content)| {
            format!("{}  {name}\n", hex::encode(digest::digest(&SHA256, content)))
        };
        let list = FILES.map(line).concat();
        let signature = key(signer).sign(list.as_bytes());
        let head = [("SHA256SUMS.sig", signature.as_ref()), ("SHA256SUMS", list.as_bytes())];
        let mut archive = tar::Builder::new(Vec::new());
        for (name, content) in head.iter().chain(files) {
            let mut header = tar::Header::new_ustar();
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, name, *content).unwrap();
        }
        archive.into_inner().unwrap()
    }

    fn open(bundle: &[u8]) -> (String, usize) {
        let folder = tempfile::tempdir().unwrap();
        let outcome = unpack(bundle, key(1).public_key().as_ref(), folder.path(), |_| Ok(()));
        (outcome.unwrap_or_else(|error| error.to_string()), names(&folder).len())
    }

    #[test]
    fn a_signed_bundle_is_unpacked() {
        assert_eq!(open(&bundle(1, &FILES)), ("2.1".to_owned(), 2));
    }

    #[test]
    fn nothing_is_written_without_the_right_signature() {
        let unsigned = &bundle(1, &FILES)[1024..];
        for (bundle, cause) in
            [(&bundle(2, &FILES)[..], "not signed"), (unsigned, "no signed"), (b"", "no signed")]
        {
            let (error, written) = open(bundle);
            assert!(error.contains(cause) && written == 0, "{error}");
        }
    }

    #[test]
    fn a_changed_missing_or_further_file_is_damage() {
        let [kernel, root] = FILES;
        for files in [
            &[kernel, (root.0, b"boot")][..],
            &[kernel],
            &[kernel, root, ("more", b"")],
            &[kernel, kernel],
        ] {
            assert!(open(&bundle(1, files)).0.starts_with(DAMAGED), "{files:?}");
        }
    }
}
