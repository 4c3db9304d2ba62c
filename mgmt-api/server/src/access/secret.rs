//! Random secrets, and the files that hold them.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};
use tempfile::NamedTempFile;

/// The file, in the state folder, with the local operator's bearer token.
pub const ADMIN_TOKEN: &str = "admin.token";

/// Stands for a secret wherever one is kept or compared: the time that a comparison of hashes takes
/// tells nothing about the secret.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Hash(pub [u8; 32]);

impl Hash {
    pub fn of(secret: &str) -> Self {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(digest(&SHA256, secret.as_bytes()).as_ref());
        Self(bytes)
    }
}

/// 256 random bits, as text that needs no quoting.
pub fn random() -> io::Result<String> {
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random_bytes()?))
}

/// 80 random bits, in four groups of characters that look unlike each other.
pub fn legible() -> io::Result<String> {
    const SIGNS: &[u8; 32] = b"abcdefghijkmnpqrstuvwxyz23456789";
    let signs = random_bytes()?.map(|byte| SIGNS[usize::from(byte) % SIGNS.len()]);
    Ok(Vec::from_iter(signs[..16].chunks(4).map(String::from_utf8_lossy)).join("-"))
}

fn random_bytes() -> io::Result<[u8; 32]> {
    Ok(generate(&SystemRandom::new()).map_err(|_| io::Error::other("no random bytes"))?.expose())
}

/// The token in [`ADMIN_TOKEN`], which is made if there is none.
pub fn admin_token(state: &Path) -> io::Result<String> {
    kept_in(&state.join(ADMIN_TOKEN))
}

/// The secret in `file`, which is made if there is none.
pub fn kept_in(file: &Path) -> io::Result<String> {
    let text = fs::read_to_string(file).unwrap_or_default();
    let found = text.trim_start_matches('\u{feff}').trim();
    if !found.is_empty() {
        return Ok(found.to_owned());
    }
    let secret = random()?;
    write_private(file, &format!("{secret}\n"))?;
    Ok(secret)
}

/// Replaces `file` in one step, with mode 0600.
pub fn write_private(file: &Path, text: &str) -> io::Result<()> {
    let mut fresh = NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    fresh.write_all(text.as_bytes())?;
    fresh.as_file().sync_all()?;
    fresh.persist(file)?;
    Ok(())
}
