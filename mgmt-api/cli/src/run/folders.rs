//! Where an instance keeps things.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, ensure};
use rustix::fs::{FlockOperation, flock};
use rustix::process::geteuid;
use tempfile::TempPath;

use super::run_dir::{RunDir, create_private};
use super::say;

/// The file, in the state folder, with the URL of the API while it runs.
pub const ADMIN_URL: &str = "admin.url";
/// The folder, in the run folder, for the answers to ACME challenges.
pub const CHALLENGES: &str = "challenges";
const RUN: &str = "run";
/// The state folder, in the run folder, of an instance that keeps nothing.
const PASSING_STATE: &str = "state";
const PACKAGED_STATE: &str = "/var/lib/weir";

pub struct Folders {
    /// For the store, the events and the services' status.
    pub state: PathBuf,
    /// For compiled matchers. Instances can share it.
    pub cache: PathBuf,
    pub run: RunDir,
    /// Held by the instance whose state lasts.
    lock: Option<File>,
}

impl Folders {
    /// An instance whose site is all in its flags keeps nothing unless it is given a `state`.
    pub fn prepare(state: Option<&Path>, has_site_flags: bool) -> anyhow::Result<Self> {
        const NO_FOLDER: &str = "found no private folder for working files: give --state DIR";
        let state = match state {
            Some(state) => Some(path::absolute(state).context("--state")?),
            None if has_site_flags => None,
            None => Some(home_state().context(NO_FOLDER)?),
        };
        let base = state.clone().or_else(weir_loader::default_cache_dir).context(NO_FOLDER)?;
        let run = RunDir::create(&base.join(RUN))?;
        let cache = state.as_ref().map_or(base, |state| state.join("cache"));
        create_own(&cache)?;

        let lock = state.as_deref().map(lock).transpose()?.flatten();
        if let (Some(state), None) = (&state, &lock) {
            let taken = format!("another weir run uses {}", state.display());
            ensure!(has_site_flags, "{taken}: give this one another --state");
            say(format_args!("warning: {taken}, so this one shares only its compiled rules"));
        }
        let state =
            state.filter(|_| lock.is_some()).unwrap_or_else(|| run.path().join(PASSING_STATE));
        create_private(&state)?;
        Ok(Self { state, cache, run, lock })
    }

    /// Whether the state outlasts the instance.
    pub fn lasts(&self) -> bool {
        self.lock.is_some()
    }

    /// Tells the command line where the API is, until the result is dropped.
    pub fn publish(&self, url: &str) -> anyhow::Result<TempPath> {
        let file = self.state.join(ADMIN_URL);
        fs::write(&file, format!("{url}\n"))
            .with_context(|| format!("cannot write {}", file.display()))?;
        Ok(TempPath::try_from_path(file)?)
    }
}

/// The state folders of the instances that this user has running without `--state`, and then of
/// the installed one.
pub fn usual_states() -> Vec<PathBuf> {
    let runs = weir_loader::default_cache_dir().map(|cache| RunDir::all_in_use(&cache.join(RUN)));
    let passing = runs.into_iter().flatten().map(|run| run.join(PASSING_STATE));
    passing.chain(home_state()).chain([PACKAGED_STATE.into()]).collect()
}

fn home_state() -> Option<PathBuf> {
    let folder = |variable| env::var_os(variable).map(PathBuf::from).filter(|it| it.is_absolute());
    let states = folder("XDG_STATE_HOME").or_else(|| Some(folder("HOME")?.join(".local/state")))?;
    Some(states.join("weir"))
}

fn create_own(folder: &Path) -> anyhow::Result<()> {
    create_private(folder)?;
    let found = folder.metadata()?;
    ensure!(
        found.uid() == geteuid().as_raw() && found.mode() & 0o022 == 0,
        "others can write to {}, and so switch rules off: make it this user's alone",
        folder.display()
    );
    Ok(())
}

/// None if another instance has it.
fn lock(state: &Path) -> anyhow::Result<Option<File>> {
    let folder = File::open(state).with_context(|| format!("cannot open {}", state.display()))?;
    Ok(flock(&folder, FlockOperation::NonBlockingLockExclusive).ok().map(|()| folder))
}
