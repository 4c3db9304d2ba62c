//! Takes the API's calls, each on a thread of its own. Only a change of what is served goes to the
//! supervisor.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use weir_config::NGINX_CONF;
use weir_server::{Host, HostStatus, ProcessStatus};

use super::nginx::Program;
use super::run_dir::RunDir;
use super::service;
use super::supervisor::Mail;
use crate::control;

pub struct Switchboard {
    /// Where this process's children reach it.
    pub socket: PathBuf,
    nginx: Program,
    /// The learner's job, if there is one. Its lock keeps previews to one at a time.
    job: Mutex<Option<PathBuf>>,
    supervisor: Sender<Mail>,
    status: Mutex<HostStatus>,
}

impl Switchboard {
    pub fn open(
        run_dir: &RunDir,
        nginx: Program,
        job: Option<PathBuf>,
        supervisor: Sender<Mail>,
    ) -> anyhow::Result<Arc<Self>> {
        // A socket's path can have only 107 bytes.
        let socket = run_dir.short_path().join("control");
        let listener = UnixListener::bind(&socket).context("cannot open the control socket")?;
        fs::set_permissions(&socket, Permissions::from_mode(0o600))?;
        let status = Mutex::new(HostStatus { since: Timestamp::now(), processes: BTreeMap::new() });
        let switchboard =
            Arc::new(Self { socket, nginx, job: Mutex::new(job), supervisor, status });
        let host = switchboard.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let host = host.clone();
                // Either way the caller finds its connection closed, and reports that.
                let _ = thread::Builder::new().spawn(move || control::answer(&stream, &*host));
            }
        });
        Ok(switchboard)
    }

    pub fn set_processes(&self, processes: BTreeMap<String, ProcessStatus>) {
        self.status.lock().unwrap_or_else(PoisonError::into_inner).processes = processes;
    }

    fn ask(&self, question: &str) -> anyhow::Result<String> {
        let turn = self.job.lock().unwrap_or_else(PoisonError::into_inner);
        let job = turn.as_ref().context("this instance keeps no samples of its traffic")?;
        let mut command = service::command("preview")?;
        let mut child = command.arg(job).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut input = child.stdin.take().ok_or_else(|| io::Error::other("no pipe"))?;
        // If it has ended without reading, its output says why.
        let _ = input.write_all(question.as_bytes());
        drop(input);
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

impl Host for Switchboard {
    fn test(&self, folder: &Path) -> Result<(), String> {
        self.nginx.test(&folder.join(NGINX_CONF)).map_err(in_words)
    }

    fn activate(&self, folder: &Path) -> Result<(), String> {
        let (reply, outcome) = channel();
        let sent = self.supervisor.send(Mail::Activate(folder.to_owned(), reply));
        sent.ok()
            .and_then(|()| outcome.recv().ok())
            .ok_or("weir run is stopping")?
            .map_err(in_words)
    }

    fn preview(&self, question: String) -> Result<String, String> {
        self.ask(&question).map_err(in_words)
    }

    fn status(&self) -> Result<HostStatus, String> {
        Ok(self.status.lock().unwrap_or_else(PoisonError::into_inner).clone())
    }
}

fn in_words(error: anyhow::Error) -> String {
    format!("{error:#}")
}
