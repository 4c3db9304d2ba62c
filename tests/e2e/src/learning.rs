//! What can be seen of learning from outside: the learner, its status file, and the snapshot.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::{Launch, Process, Weir, wait_for};

/// The content of `learner.json`.
#[derive(Clone, Debug)]
pub struct Status(pub Value);

impl Status {
    /// The part about the one site.
    pub fn site(&self) -> &Value {
        &self.0["sites"]["default"]
    }

    /// One of the workers' counters, over the window.
    pub fn count(&self, counter: &str) -> u64 {
        self.site()["traffic"][counter].as_u64().unwrap()
    }

    /// Where the snapshot's files are.
    pub fn folder(&self) -> PathBuf {
        self.0["snapshot_folder"].as_str().unwrap().into()
    }

    fn serial(&self) -> (u64, u64) {
        (self.0["process"].as_u64().unwrap(), self.0["window"].as_u64().unwrap())
    }
}

/// A range of a process's memory, as `smaps` describes it.
#[derive(Debug)]
pub struct Mapping(String);

impl Mapping {
    /// Its first line, which ends with the file's path.
    pub fn title(&self) -> &str {
        self.0.lines().next().unwrap()
    }

    /// The value of a field, such as `2048 kB`.
    pub fn field(&self, name: &str) -> &str {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap().trim()
    }
}

impl Process {
    /// Its mappings whose title contains `text`.
    pub fn mappings(self, text: &str) -> Vec<Mapping> {
        let (mut all, mut mapping) = (Vec::new(), String::new());
        for line in self.file("smaps").split_inclusive('\n') {
            mapping += line;
            if line.starts_with("VmFlags:") {
                all.push(Mapping(std::mem::take(&mut mapping)));
            }
        }
        all.into_iter().filter(|mapping| mapping.title().contains(text)).collect()
    }

    /// The memory that no file backs, in bytes. A worker's cache has a fixed size, and its pages
    /// come as it fills, so it counts in full. It is the only mapping that asks for huge ones.
    pub fn private_memory(self) -> u64 {
        let taken = |mapping: Mapping| {
            let is_cache = mapping.field("VmFlags").split(' ').any(|flag| flag == "hg");
            let size = mapping.field(if is_cache { "Size" } else { "Anonymous" });
            1024 * size.trim_end_matches(" kB").parse::<u64>().unwrap()
        };
        self.mappings("").into_iter().map(taken).sum()
    }

    /// Its mappings of the buffers of snapshots.
    pub fn snapshot_buffers(self) -> Vec<Mapping> {
        let all = self.mappings("/weir-snapshots-").into_iter();
        all.filter(|mapping| mapping.title().contains("_data_")).collect()
    }
}

impl Launch {
    /// Has it learn in windows of a second, with its state where [`Weir::status`] looks.
    pub fn learning(self) -> Self {
        self.flag("--window", "1").flag("--state", "state")
    }
}

impl Weir {
    /// Waits for the learner's process.
    pub fn learner(&self) -> Process {
        self.service("learner")
    }

    /// The latest status, if there is one. The file must never be seen half written.
    pub fn status(&self) -> Option<Status> {
        let text = fs::read(self.dir().join("state/learner.json")).ok()?;
        Some(Status(serde_json::from_slice(&text).unwrap()))
    }

    /// Waits for a window that began after this call, and whose status `is_wanted`.
    pub fn next_window(&self, what: &str, mut is_wanted: impl FnMut(&Status) -> bool) -> Status {
        let (mut last, mut seen) = (self.status().map(|status| status.serial()), 0);
        wait_for(what, || {
            let status = self.status().filter(|status| Some(status.serial()) != last)?;
            (last, seen) = (Some(status.serial()), seen + 1);
            (seen > 1 && is_wanted(&status)).then_some(status)
        })
    }

    /// Waits until the workers get hits from what the running learner has published.
    pub fn await_hits(&self) -> Status {
        self.next_window("hits in the snapshot", |status| {
            let is_mapped = |it: &Mapping| !it.title().ends_with("(deleted)");
            let is_current = |worker: &Process| {
                let buffers = worker.snapshot_buffers();
                !buffers.is_empty() && buffers.iter().all(is_mapped)
            };
            status.serial().1 > 1
                && status.count("snapshot_hits") > 0
                && self.master().children().iter().all(is_current)
        })
    }

    /// Deletes the snapshot's files, and those that they link to.
    pub fn delete_snapshot(&self) {
        for entry in fs::read_dir(self.status().unwrap().folder()).unwrap().flatten() {
            // By way of its root, since Weir may have mounts of its own.
            let inside =
                |path: PathBuf| format!("/proc/{}/root{}", self.process().id(), path.display());
            for path in fs::read_link(entry.path()).into_iter().chain([entry.path()]).map(inside) {
                // The site's link points to no file.
                let _ = fs::remove_file(path);
            }
        }
    }
}
