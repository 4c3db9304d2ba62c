//! The files beside `nginx.conf`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Names each file by a hash of its content, so that equal ones are one.
pub struct Folder<'a> {
    path: &'a Path,
    pub files: BTreeMap<String, String>,
}

impl<'a> Folder<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, files: BTreeMap::new() }
    }

    /// Adds a file whose name is `pattern` with the hash for its `*`, and returns its path.
    pub fn add(&mut self, pattern: &str, content: String) -> PathBuf {
        let name = pattern.replace('*', &blake3::hash(content.as_bytes()).to_hex()[..32]);
        let path = self.path.join(&name);
        self.files.insert(name, content);
        path
    }
}
