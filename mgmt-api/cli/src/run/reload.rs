//! Reloads nginx and learns how that went. nginx itself tells only its log, so this watches its
//! processes.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal, kill_process};

const POLL: Duration = Duration::from_millis(10);
/// Ample for compiling rules, should their cache have been lost.
const LONGEST_RELOAD: Duration = Duration::from_secs(600);
/// A worker that takes longer to notice is stuck, and so takes no connections either.
const LONGEST_HANDOVER: Duration = Duration::from_secs(10);

/// Returns once only new workers take connections.
pub fn reload(master: Pid) -> anyhow::Result<()> {
    // It starts its first workers after it has opened its ports.
    wait_until_idle(master)?;
    let old = children(master);
    kill_process(master, Signal::HUP).context("cannot signal nginx")?;
    wait_until_idle(master)?;
    ensure!(!children(master).is_subset(&old), "nginx refused to reload; its log says why");

    let has_retired = |&worker: &i32| {
        let title = read(worker, "cmdline");
        title.is_empty() || title.contains("shutting down")
    };
    wait(LONGEST_HANDOVER, || old.iter().all(has_retired));
    Ok(())
}

/// The master blocks its signals except while it waits for the next.
fn wait_until_idle(master: Pid) -> anyhow::Result<()> {
    let mut state = String::new();
    let is_done = wait(LONGEST_RELOAD, || {
        let status = read(master.as_raw_pid(), "status");
        let is_empty = |set| field(&status, set).bytes().all(|digit| digit == b'0');
        state = field(&status, "State").to_owned();
        state == "Z" || state == "S" && is_empty("SigBlk") && is_empty("ShdPnd")
    });
    ensure!(is_done && state != "Z", "nginx does not answer");
    Ok(())
}

fn wait(longest: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !is_done() {
        if start.elapsed() > longest {
            return false;
        }
        thread::sleep(POLL);
    }
    true
}

fn children(parent: Pid) -> BTreeSet<i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    all.filter(|&it| field(&read(it, "status"), "PPid").parse() == Ok(parent.as_raw_pid()))
        .collect()
}

/// Empty if the process has gone.
fn read(process: i32, file: &str) -> String {
    let bytes = fs::read(format!("/proc/{process}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

fn field<'a>(status: &'a str, name: &str) -> &'a str {
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    value.and_then(|it| it.split_whitespace().next()).unwrap_or_default()
}
