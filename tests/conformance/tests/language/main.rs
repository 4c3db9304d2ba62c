//! The rule language: the files that load, what is said about them, and ModSecurity's own tests.

mod deviations;
mod errors;
mod modsecurity_cases;
mod operator_vectors;
mod rule_files;
mod site;
mod warnings;

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;

/// Prints where the test harness does not hide it.
fn announce(text: &str) {
    io::stderr().write_all(format!("{text}\n").as_bytes()).unwrap();
}

/// A path in `../shared`; none, loudly, without that folder.
fn shared(name: &str) -> Option<PathBuf> {
    let path = weir_conformance::shared().map(|folder| folder.join(name));
    if path.is_none() {
        announce(&format!("SKIPPED for want of ../shared: {name}"));
    }
    path
}

/// The members of the list in each JSON file of `folder`.
fn json_lists<T: DeserializeOwned>(folder: &std::path::Path) -> Vec<T> {
    let mut files: Vec<_> = folder.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
    files.sort();
    let read = |file| serde_json::from_slice::<Vec<T>>(&fs::read(file).unwrap()).unwrap();
    files.iter().flat_map(read).collect()
}
