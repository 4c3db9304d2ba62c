//! Imports rule sets, confines rules to their own files, and describes rules.
//!
//! This crate must not know HTTP routes or users.

mod archive;
mod catalogue;
mod confine;
mod content;
mod fetch;
mod layout;
mod library;
mod pack;

use std::io;

use weir_seclang::Diagnostic;

pub use archive::{LARGEST_ARCHIVE, is_archive, unpack};
pub use catalogue::{Catalogue, RuleInfo};
pub use confine::{Reader, confine};
pub use content::Content;
pub use fetch::{checksum, fetch};
pub use library::{BUILT_IN, FOLDER, Files, Library, RuleSet, RuleSetKind, check_name};
pub use pack::pack;

/// Why a rule set could not be read or kept.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What was given cannot be used.
    #[error("{0}")]
    Unusable(String),
    /// A rule does not parse, or reaches beyond its rule set.
    #[error(transparent)]
    Rules(#[from] Diagnostic),
    /// The system's.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    fn unusable(cause: impl ToString) -> Self {
        Self::Unusable(cause.to_string())
    }
}

/// The SHA-256 of `bytes`, in hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
