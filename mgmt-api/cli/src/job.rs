//! What `weir run` tells the services that it starts, and how such a process sets itself up.
//!
//! A service is a hidden subcommand whose argument is a file with the [`Job`]. Each line that it
//! prints is its whole status, in JSON. If it ends with success, it is started again at once.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, mem, ptr};

use anyhow::{Context, ensure};
use rustix::process::{
    DumpableBehavior, Signal, geteuid, getppid, nice, set_dumpable_behavior,
    set_parent_process_death_signal,
};
use rustix::thread::{
    CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_keep_capabilities,
};
use serde::{Deserialize, Serialize};
use weir_config::Learner;
use weir_exchange::{Folders, Owner};
use weir_loader::Source;

/// Beside a busy worker, this leaves a service about a tenth of the processor.
const NICENESS: i32 = 10;

#[derive(clap::Args)]
pub struct Args {
    /// The file that weir run has written for its services
    pub job: PathBuf,
}

#[derive(Deserialize, Serialize)]
pub struct Job {
    pub settings: Learner,
    /// The rules of each site that is inspected, by its name.
    pub sites: BTreeMap<String, Source>,
    pub state_dir: PathBuf,
    /// Where the workers' rings can be opened.
    pub rings: PathBuf,
    /// Where the archive of recent requests can be opened.
    pub archive: PathBuf,
    /// Where the snapshots go.
    pub folders: Folders,
    /// The workers' user, if that is not the user of `weir run`.
    pub workers: Option<Owner>,
}

impl Job {
    /// Reads the job, and lowers this process's priority.
    pub fn begin(file: &Path) -> anyhow::Result<Self> {
        nice(NICENESS).context("cannot lower the priority")?;
        let text = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        serde_json::from_slice(&text).with_context(|| format!("{} is no job", file.display()))
    }

    /// Under root, a user who owns nothing. The workers' will not do, for it owns the snapshots.
    pub fn stranger(&self) -> Option<Owner> {
        // Debian gives this id to nobody.
        self.workers.map(|_| Owner { user: 65533, group: 65533 })
    }
}

/// Whom nginx runs its workers as, if that is not this process's user.
pub fn workers_user() -> anyhow::Result<Option<Owner>> {
    if !geteuid().is_root() {
        return Ok(None);
    }
    let (mut strings, mut found) = ([0; 4096], ptr::null_mut());
    // SAFETY: zeroes are a valid `passwd`, and each pointer is to a live value of the size given.
    let entry = unsafe {
        let mut entry: libc::passwd = mem::zeroed();
        let (name, length) = (c"nobody".as_ptr(), strings.len());
        libc::getpwnam_r(name, &mut entry, strings.as_mut_ptr(), length, &mut found);
        entry
    };
    ensure!(!found.is_null(), "there is no user nobody");
    Ok(Some(Owner { user: entry.pw_uid, group: entry.pw_gid }))
}

/// Call it before reading any sample. Samples are a client's bytes, so they are not for root to
/// parse, and they hold session cookies, so they are not for a core dump.
///
/// Of root's powers, the calling thread keeps only that of locking memory.
pub fn confine(user: Option<Owner>) -> io::Result<()> {
    if let Some(Owner { user, group }) = user {
        let parent = getppid();
        set_keep_capabilities(true)?;
        // SAFETY: no memory is passed. The C library, unlike the system calls, changes all threads.
        let changed = unsafe {
            libc::setgroups(0, ptr::null()) == 0
                && libc::setgid(group) == 0
                && libc::setuid(user) == 0
        };
        if !changed {
            return Err(io::Error::last_os_error());
        }
        let (kept, inheritable) =
            (capabilities(None)?.permitted & CapabilitySet::IPC_LOCK, CapabilitySet::empty());
        set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable })?;

        // A change of user cancels the signal that `weir run` asked for.
        set_parent_process_death_signal(Some(Signal::TERM))?;
        if getppid() != parent {
            return Err(io::Error::other("weir run has ended"));
        }
    }
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

/// Gives the system back what compiling rules has left free in the heap, which can be 100 MB.
pub fn trim_heap() {
    // SAFETY: no memory is passed.
    unsafe { libc::malloc_trim(0) };
}

/// Replaces this service's status file.
pub fn report(status: &impl Serialize) -> anyhow::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(status)?).context("weir run has ended")
}
