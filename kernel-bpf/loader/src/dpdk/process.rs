//! The forwarder's process, which outlives the loader that starts it.
//!
//! It inherits a locked file that holds its id and its command line. So whoever finds the file locked
//! knows that it runs, and how.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, flock};
use rustix::process::{Pid, Signal, kill_process};

const RECORD: &str = "forwarder";
const LOG: &str = "forwarder.log";
/// The least time from one start to the next.
const RETRY: Duration = Duration::from_secs(2);
const STOP_POLL: Duration = Duration::from_millis(20);
const STOP_POLLS: usize = 250;

pub struct Process {
    folder: PathBuf,
    program: PathBuf,
    arguments: Vec<String>,
    /// None if another loader started it.
    child: Option<Child>,
    started: Option<Instant>,
    failure: Option<String>,
}

impl Process {
    /// Stops one that runs with another command line.
    pub fn new(folder: &Path, program: &Path, arguments: Vec<String>) -> Self {
        let (folder, program) = (folder.to_owned(), program.to_owned());
        let new = Self { folder, program, arguments, child: None, started: None, failure: None };
        if running(&new.folder).is_some_and(|(_, line)| line != new.command_line()) {
            stop_forwarder(&new.folder);
        }
        new
    }

    /// Starts it, after a call to `prepare`, unless it runs or has only just failed.
    pub fn tend(&mut self, prepare: impl FnOnce()) -> Result<(), String> {
        if let Some(Ok(Some(how))) = self.child.as_mut().map(Child::try_wait) {
            let log = fs::read_to_string(self.folder.join(LOG)).unwrap_or_default();
            let last = log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
            (self.child, self.failure) =
                (None, Some(format!("the forwarder ended ({how}): {last}")));
        }
        let Some(record) = unlocked(&self.folder).filter(|_| self.child.is_none()) else {
            return Ok(());
        };
        if self.started.is_none_or(|started| started.elapsed() > RETRY) {
            prepare();
            self.started = Some(Instant::now());
            match self.start(record) {
                Ok(child) => self.child = Some(child),
                Err(it) => {
                    self.failure = Some(format!("cannot run {}: {it}", self.program.display()))
                }
            }
        }
        self.child.as_ref().map(drop).ok_or_else(|| self.failure.clone().unwrap_or_default())
    }

    pub fn last_failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    fn start(&self, mut record: File) -> io::Result<Child> {
        let (log, mut command) =
            (File::create(self.folder.join(LOG))?, Command::new(&self.program));
        command.args(&self.arguments).env("RUNTIME_DIRECTORY", &self.folder).process_group(0);
        record.set_len(0)?;
        let child =
            command.stdin(record.try_clone()?).stdout(log.try_clone()?).stderr(log).spawn()?;
        write!(record, "{}\n{}", child.id(), self.command_line())?;
        Ok(child)
    }

    fn command_line(&self) -> String {
        format!("{} {}", self.program.display(), self.arguments.join(" "))
    }
}

/// The record, locked, if no forwarder has it.
fn unlocked(folder: &Path) -> Option<File> {
    let record = File::options().append(true).create(true).open(folder.join(RECORD)).ok()?;
    flock(&record, FlockOperation::NonBlockingLockExclusive).ok().map(|()| record)
}

fn running(folder: &Path) -> Option<(Pid, String)> {
    let record = fs::read_to_string(folder.join(RECORD)).ok()?;
    let (id, line) = record.split_once('\n').filter(|_| unlocked(folder).is_none())?;
    Some((Pid::from_raw(id.parse().ok()?)?, line.to_owned()))
}

/// Ends the forwarder of the loader with this folder, if one runs. Returns whether one did.
pub fn stop_forwarder(folder: &Path) -> bool {
    let has_run = running(folder).is_some();
    for signal in [Signal::TERM, Signal::KILL] {
        let Some((id, _)) = running(folder) else { break };
        // It fails only if the process has ended meanwhile.
        _ = kill_process(id, signal);
        (0..STOP_POLLS)
            .take_while(|_| running(folder).is_some())
            .for_each(|_| thread::sleep(STOP_POLL));
    }
    has_run
}
