//! Has questions about the archived requests answered, each by a process of its own.

use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, ensure};

use super::service;

/// The learner's job, if there is one. Its lock keeps previews to one at a time.
pub struct Previews(Mutex<Option<PathBuf>>);

impl Previews {
    pub fn new(job: Option<PathBuf>) -> Self {
        Self(Mutex::new(job))
    }

    pub fn ask(&self, question: &str) -> anyhow::Result<String> {
        let turn = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let job = turn.as_ref().context("this instance keeps no samples of its traffic")?;
        let mut command = service::command("preview")?;
        let mut child = command.arg(job).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        // If it has ended without reading, its output says why.
        let _ = child.stdin.take().context("no pipe")?.write_all(question.as_bytes());
        let output = child.wait_with_output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let complaint = complaint.trim().trim_start_matches("weir: ");
        ensure!(
            output.status.success() || !complaint.is_empty(),
            "the preview ended ({})",
            output.status
        );
        ensure!(output.status.success(), "{complaint}");
        Ok(String::from_utf8(output.stdout)?)
    }
}
