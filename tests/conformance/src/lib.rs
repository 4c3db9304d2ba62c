//! The yardsticks: fixed policies and sets of traffic, and the check that an engine gives
//! libmodsecurity's results on them. The benchmark uses the same policies and sets.
//!
//! This crate must know only the public interfaces of the engines.

mod check;
mod classroom;
mod course;
mod policy;
mod set;

use std::path::{Path, PathBuf};

pub use check::{Candidate, Reference};
pub use classroom::Classroom;
pub use course::check_learning;
pub use policy::{Crs, Level, Policy};
pub use set::Set;

/// A file of this crate's folder.
fn own_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// The folder of public rules and traffic beside the checkout, if it is there.
pub fn shared() -> Option<PathBuf> {
    own_file("../../../shared").canonicalize().ok().filter(|folder| folder.join("data").is_dir())
}

fn shared_file(name: &str) -> anyhow::Result<PathBuf> {
    let folder = shared().ok_or_else(|| anyhow::anyhow!("{name} needs the folder ../shared"))?;
    Ok(folder.join(name))
}
