//! The learner's service, which follows what is staged as current.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_config::Learner;
use weir_exchange::{Archive, Folders};
use weir_server::{CURRENT, Manifest};
use weir_system::{Layout, notify, paths, rpc};

use crate::job::Job;
use crate::run::{Inbox, Learning, Previews, Service};

const POLL: Duration = Duration::from_millis(250);

/// What the API can ask.
#[derive(Deserialize, Serialize)]
pub enum Call {
    /// Puts a question about the archived requests.
    Preview(String),
    /// For how the learner and the verifier are.
    Processes,
}

pub fn main(layout: &Layout) -> anyhow::Result<()> {
    super::size_rings(layout)?;
    let (inbox, archive) = (Inbox::new()?, Archive::create()?);
    let job = Job {
        settings: Learner::default(),
        sites: BTreeMap::new(),
        state_dir: paths::LEARNER_STATE.into(),
        rings: paths::RINGS.into(),
        archive: archive.path()?,
        folders: Folders { shared: paths::SNAPSHOTS.into(), huge: Ok(paths::HUGE_PAGES.into()) },
        workers: None,
    };
    let mut learning = Learning::of(job, paths::JOB.into(), archive);
    let (previews, processes) =
        (Previews::new(Some(paths::JOB.into())), Arc::new(Mutex::new(BTreeMap::new())));
    let seen = processes.clone();
    rpc::serve(paths::LEARNER_SOCKET, 0o660, move |call, _| match call {
        Call::Preview(question) => rpc::answer(previews.ask(&question)),
        Call::Processes => rpc::answer(seen.lock().as_deref()),
    })?;
    notify::ready();

    let (stage, mut followed) = (Path::new(paths::STAGE), None);
    while !inbox.is_stopped_within(POLL) {
        let current = fs::read_link(stage.join(CURRENT)).ok();
        if current != followed
            && let Ok(manifest) = Manifest::read(&stage.join(CURRENT))
        {
            learning.follow(&manifest, stage)?;
            followed = current;
        }
        learning.tend();
        *processes.lock().unwrap_or_else(PoisonError::into_inner) =
            learning.services().map(Service::status).collect();
        notify::alive();
    }
    Ok(())
}
