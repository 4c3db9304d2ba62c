//! Running processes, as `/proc` shows them.

use std::fs;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::wait_for;

/// A process that a test has started, or one of its descendants.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Process(pub(crate) u32);

impl Process {
    /// One that a test has started itself.
    pub fn of(child: &Child) -> Self {
        Self(child.id())
    }

    /// Its process id.
    pub fn id(self) -> u32 {
        self.0
    }

    /// Its command line, with spaces between the words.
    pub fn arguments(self) -> String {
        self.file("cmdline").replace('\0', " ")
    }

    /// One of its files under `/proc`. It is empty if the process has gone.
    pub fn file(self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.0)).unwrap_or_default()
    }

    /// Its live children.
    pub fn children(self) -> Vec<Self> {
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let all = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Self);
        all.filter(|it| it.status("PPid") == Some(self.0.to_string()) && it.is_alive()).collect()
    }

    /// Whether it exists and is no zombie.
    pub fn is_alive(self) -> bool {
        self.status("State").is_some_and(|state| state != "Z")
    }

    /// The most memory that it has had resident, in bytes.
    pub fn peak_memory(self) -> u64 {
        self.status("VmHWM").unwrap().parse::<u64>().unwrap() * 1024
    }

    /// How many files it has open.
    pub fn open_files(self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.0)).unwrap().count()
    }

    /// How many deleted files it keeps open.
    pub fn deleted_files(self) -> usize {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", self.0)).unwrap().flatten();
        let paths = descriptors.filter_map(|entry| fs::read_link(entry.path()).ok());
        paths.filter(|path| path.to_string_lossy().ends_with(" (deleted)")).count()
    }

    /// Sends it a signal.
    pub fn signal(self, signal: Signal) {
        kill_process(Pid::from_raw(self.0.cast_signed()).unwrap(), signal).unwrap();
    }

    /// Sends it a signal, and waits until it has ended.
    pub fn end_with(self, signal: Signal) {
        self.signal(signal);
        wait_for("a process to end", || (!self.is_alive()).then_some(()));
    }

    /// The first word of a field of its `status` file.
    pub fn status(self, field: &str) -> Option<String> {
        let text = self.file("status");
        let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
        value.split_whitespace().next().map(str::to_owned)
    }
}
