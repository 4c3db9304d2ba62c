//! Downloads an archive whose checksum the operator knows.

use std::time::Duration;

use ureq::Agent;

use crate::{Error, LARGEST_ARCHIVE};

const CONNECTING: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(180);

/// What is at `url`, if it has this checksum. No error shows anything of what was there.
pub fn fetch(url: &str, sha256: &str) -> Result<Vec<u8>, Error> {
    let expected = checksum(sha256)?;
    let url = url.trim();
    if !["https://", "http://"].iter().any(|scheme| url.starts_with(scheme)) {
        return Err(Error::unusable("url: it must start with https:// or http://"));
    }
    let bytes = (agent().get(url).call())
        .and_then(|it| it.into_body().with_config().limit(LARGEST_ARCHIVE as u64).read_to_vec())
        .map_err(|error| Error::unusable(format!("url: cannot download it: {error}")))?;
    match crate::sha256(&bytes) == expected {
        true => Ok(bytes),
        false => Err(Error::unusable("sha256: what is at that URL has another checksum")),
    }
}

/// The digits of a SHA-256, also as GitHub shows it or as `sha256sum` prints it.
pub fn checksum(text: &str) -> Result<String, Error> {
    let word = text.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
    let digits = word.trim_start_matches("sha256:");
    match digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        true => Ok(digits.to_owned()),
        false => Err(Error::unusable("sha256: expected 64 hexadecimal digits")),
    }
}

fn agent() -> Agent {
    let config = Agent::config_builder().tls_config(weir_tls::agent(None)).user_agent("weir");
    config.timeout_connect(Some(CONNECTING)).timeout_global(Some(PATIENCE)).build().into()
}

/// `url` without the parts that can hold a secret.
pub(crate) fn without_secrets(url: &str) -> String {
    let url = url.trim().split(['?', '#']).next().unwrap_or_default();
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let authority = &rest[..rest.find('/').unwrap_or(rest.len())];
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}
