//! The file of an audit log, which may be rotated at any time.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;

use super::{Sink, audit_record};
use crate::Event;

/// ModSecurity's serial audit log in JSON: one event on each line.
pub struct AuditFile {
    path: PathBuf,
    host_name: String,
    file: Option<File>,
}

impl AuditFile {
    /// It makes the file and its folder whenever they are missing.
    pub fn new(path: PathBuf, host_name: &str) -> Self {
        Self { path, host_name: host_name.to_owned(), file: None }
    }
}

impl Sink for AuditFile {
    fn prepare(&mut self) -> io::Result<bool> {
        let identity = |it: io::Result<fs::Metadata>| it.ok().map(|it| (it.dev(), it.ino()));
        let named = identity(fs::metadata(&self.path));
        self.file.take_if(|file| identity(file.metadata()) != named);
        if self.file.is_none() {
            if let Some(folder) = self.path.parent() {
                DirBuilder::new().recursive(true).mode(0o750).create(folder)?;
            }
            self.file =
                Some(File::options().append(true).create(true).mode(0o640).open(&self.path)?);
        }
        Ok(true)
    }

    fn send(&mut self, event: &Event) -> io::Result<()> {
        let mut file = self.file.as_ref().ok_or(io::ErrorKind::NotConnected)?;
        let line = format!("{}\n", audit_record::of(event, &self.host_name));
        let length = file.metadata()?.len();
        // Half a line would spoil the next one too.
        file.write_all(line.as_bytes()).inspect_err(|_| drop(file.set_len(length)))
    }
}
