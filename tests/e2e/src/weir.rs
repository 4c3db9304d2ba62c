//! A `weir run` under test.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::thread;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::{Process, wait_for};

/// A running `weir run`. It is stopped when dropped.
pub struct Weir {
    dir: TempDir,
    command: Command,
    child: Child,
    killed_workers: Vec<Process>,
    /// Where it listens.
    pub address: SocketAddr,
}

fn spawn(command: &mut Command, dir: &Path) -> Child {
    let file = |name| File::create(dir.join(name)).unwrap();
    command.stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap()
}

impl Weir {
    pub(crate) fn spawn(dir: TempDir, mut command: Command, address: SocketAddr) -> Self {
        let child = spawn(&mut command, dir.path());
        Self { dir, command, child, address, killed_workers: Vec::new() }
    }

    /// Its working folder.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Its `--state`.
    pub fn state(&self) -> PathBuf {
        let mut words = self.command.get_args().skip_while(|&word| word != "--state");
        self.dir().join(words.nth(1).expect("it should have been given a state"))
    }

    /// Waits for the process of one of its services, such as `api`.
    pub fn service(&self, name: &str) -> Process {
        let is_it = |child: &Process| child.arguments().contains(&format!("weir {name} "));
        wait_for(name, || self.process().children().into_iter().find(is_it))
    }

    /// Stops it, if it still runs.
    pub fn stop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            self.process().signal(Signal::TERM);
            self.child.wait().unwrap();
        }
    }

    /// Stops it, and starts the same command again, with an empty log.
    pub fn restart(self) -> Self {
        self.restart_with(|command| command)
    }

    /// The same, after a change to the command.
    pub fn restart_with(mut self, change: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        self.stop();
        // The children of one that was killed end by themselves, and then let go of its folder.
        let runs = fs::read_dir(self.state().join("run")).unwrap().flatten();
        runs.flat_map(|run| File::open(run.path())).for_each(|run| run.lock().unwrap());
        self.child = spawn(change(&mut self.command), self.dir.path());
        self.await_ready();
        self
    }

    pub(crate) fn await_ready(&mut self) {
        wait_for("weir to be ready", || {
            assert_eq!(self.child.try_wait().unwrap(), None, "weir ended");
            self.output().ends_with('\n').then_some(())
        });
    }

    /// Its standard output so far.
    pub fn output(&self) -> String {
        self.read("stdout")
    }

    /// The `weir` process itself.
    pub fn process(&self) -> Process {
        Process(self.child.id())
    }

    /// nginx's master.
    pub fn master(&self) -> Process {
        let is_nginx = |child: &Process| child.arguments().contains("daemon off;");
        self.process().children().into_iter().find(is_nginx).expect("nginx should be running")
    }

    /// nginx's one worker.
    pub fn worker(&self) -> Process {
        let only = |all: Vec<Process>| (all.len() == 1).then(|| all[0]);
        wait_for("one worker", || only(self.master().children()))
    }

    /// Sends SIGKILL to a worker. nginx's alert about that will not fail the test.
    pub fn kill_worker(&mut self, worker: Process) {
        self.killed_workers.push(worker);
        worker.end_with(Signal::KILL);
    }

    /// Waits for it to end.
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("weir to end", || self.child.try_wait().unwrap())
    }

    /// Its standard error so far.
    pub fn log(&self) -> String {
        self.read("stderr")
    }

    /// Waits for a line of the log that contains `text`, and returns all that do.
    pub fn logged(&self, text: &str) -> Vec<String> {
        wait_for(&format!("`{text}` in the log"), || {
            let log = self.log();
            let lines: Vec<_> = log.lines().filter(|line| line.contains(text)).collect();
            (!lines.is_empty()).then(|| lines.into_iter().map(str::to_owned).collect())
        })
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.dir().join(name)).unwrap()).into_owned()
    }
}

impl Drop for Weir {
    fn drop(&mut self) {
        self.stop();
        let log = self.log();
        if thread::panicking() {
            eprintln!("weir's log:\n{log}");
        } else {
            // A crashed worker and a request that nginx lost track of both end up here.
            let is_expected = |line: &&str| {
                let alert = |it: &Process| format!("worker process {} exited on signal 9", it.id());
                self.killed_workers.iter().any(|worker| line.contains(&alert(worker)))
            };
            let grave = log.lines().filter(|it| it.contains("[alert]") || it.contains("[crit]"));
            assert_eq!(grave.filter(|line| !is_expected(line)).count(), 0, "{log}");
        }
    }
}
