//! Keeps one of Weir's own processes running, and its status file up to date.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{env, mem};

use weir_server::ProcessStatus;

use super::nginx::end_with_this_process;
use super::run_dir::replace;
use super::say;

const SHORTEST_DELAY: Duration = Duration::from_millis(250);
/// A service that has run for this long starts again from the shortest.
const LONGEST_DELAY: Duration = Duration::from_secs(30);
const LARGEST_STATUS: u64 = 16 << 20;

/// A process as [`crate::job`] describes. It is killed when this is dropped: each is made to
/// survive that.
pub struct Service {
    name: &'static str,
    command: Command,
    status_file: PathBuf,
    running: Option<Running>,
    /// When it was last started, or if it is not running, when it is to be.
    start: Instant,
    delay: Duration,
    longest_delay: Duration,
    failures: u32,
}

struct Running {
    child: Child,
    /// Copies its output to the status file.
    scribe: Option<JoinHandle<()>>,
}

impl Service {
    /// `weir NAME JOB`, with `input` as its standard input at every start, and its status in
    /// `NAME.json` in `state_dir`. The first [`tend`](Self::tend) starts it.
    pub fn new(name: &'static str, job: &Path, input: Stdio, state_dir: &Path) -> io::Result<Self> {
        let mut command = command(name)?;
        command.arg(job).stdin(input);
        Ok(Self::of(name, command, state_dir))
    }

    /// The same for any [`command`].
    pub fn of(name: &'static str, command: Command, state_dir: &Path) -> Self {
        Self {
            name,
            command,
            status_file: state_dir.join(format!("{name}.json")),
            running: None,
            start: Instant::now(),
            delay: SHORTEST_DELAY,
            longest_delay: LONGEST_DELAY,
            failures: 0,
        }
    }

    /// Shortens the longest wait after a failure.
    pub fn at_most_down_for(self, longest_delay: Duration) -> Self {
        Self { longest_delay, ..self }
    }

    /// Its name, and how it is.
    pub fn status(&self) -> (String, ProcessStatus) {
        let id = self.running.as_ref().map(|it| it.child.id());
        (self.name.to_owned(), ProcessStatus { id, failures: self.failures })
    }

    /// Ends it, to be started by the next [`tend`](Self::tend).
    pub fn restart(&mut self) {
        self.running = None;
    }

    /// Notices if it has ended, and starts it when that is due. Call it on the main thread.
    pub fn tend(&mut self) {
        if let Some(running) = &mut self.running {
            let Ok(Some(how)) = running.child.try_wait() else { return };
            self.running = None;
            if how.success() || self.start.elapsed() > LONGEST_DELAY {
                self.delay = SHORTEST_DELAY;
            }
            if !how.success() {
                self.back_off(&format!("ended ({how})"));
            }
        }
        if Instant::now() >= self.start {
            self.start = Instant::now();
            match self.spawn() {
                Ok(running) => self.running = Some(running),
                Err(error) => self.back_off(&format!("did not start ({error})")),
            }
        }
    }

    /// Ends any wait for its next start, since what it failed on may have been mended.
    pub fn hurry(&mut self) {
        (self.start, self.delay) = (self.start.min(Instant::now()), SHORTEST_DELAY);
    }

    fn back_off(&mut self, what: &str) {
        self.failures += 1;
        let longer = (2 * self.delay).min(self.longest_delay);
        let delay = mem::replace(&mut self.delay, longer);
        self.start = Instant::now() + delay;
        say(format_args!("the {} {what}; it starts again in {delay:?}", self.name));
    }

    fn spawn(&mut self) -> io::Result<Running> {
        let mut running = Running { child: self.command.spawn()?, scribe: None };
        let (output, file) = (running.child.stdout.take(), self.status_file.clone());
        let copy = move || output.into_iter().for_each(|output| copy_status(output, &file));
        running.scribe = Some(thread::Builder::new().spawn(copy)?);
        Ok(running)
    }
}

/// `weir NAME`, whose output is read, and which ends with the thread that starts it.
pub fn command(name: &str) -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    // In a group of its own, it does not get the terminal's signals.
    command.arg(name).stdout(Stdio::piped()).process_group(0);
    end_with_this_process(&mut command);
    Ok(command)
}

impl Drop for Running {
    fn drop(&mut self) {
        // These fail only if it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = self.scribe.take().map(JoinHandle::join);
    }
}

/// The service does not write the file itself, because it may have less right to the folder.
fn copy_status(output: ChildStdout, file: &Path) {
    let (mut output, mut line, mut has_failed) = (BufReader::new(output), Vec::new(), false);
    while (&mut output).take(LARGEST_STATUS).read_until(b'\n', &mut line).is_ok()
        && line.ends_with(b"\n")
    {
        let error = replace(file, &line).err();
        if let Some(error) = error.as_ref().filter(|_| !has_failed) {
            say(format_args!("cannot write {}: {error}", file.display()));
        }
        has_failed = error.is_some();
        line.clear();
    }
}
