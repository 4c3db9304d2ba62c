//! Takes the API's calls, each on a thread of its own. Only a change of what is served goes to the
//! supervisor.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Context;
use jiff::Timestamp;
use weir_config::NGINX_CONF;
use weir_server::{HostStatus, ProcessStatus};
use weir_system::rpc::{self, Answer};

use super::nginx::Program;
use super::previews::Previews;
use super::run_dir::RunDir;
use super::supervisor::Mail;
use crate::control::Call;

pub struct Switchboard {
    /// Where this process's children reach it.
    pub socket: PathBuf,
    nginx: Program,
    previews: Previews,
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
        let status = Mutex::new(HostStatus { since: Timestamp::now(), processes: BTreeMap::new() });
        let switchboard =
            Arc::new(Self { socket, nginx, previews: Previews::new(job), supervisor, status });
        let own = switchboard.clone();
        rpc::serve(&switchboard.socket, 0o600, move |call, _| own.answer(call))
            .context("cannot open the control socket")?;
        Ok(switchboard)
    }

    pub fn set_processes(&self, processes: BTreeMap<String, ProcessStatus>) {
        self.status.lock().unwrap_or_else(PoisonError::into_inner).processes = processes;
    }

    fn answer(&self, call: Call) -> Answer {
        match call {
            Call::Test(folder) => rpc::answer(self.nginx.test(&folder.join(NGINX_CONF))),
            Call::Activate(folder) => rpc::answer(self.activate(folder)),
            Call::Preview(question) => rpc::answer(self.previews.ask(&question)),
            Call::Status => rpc::answer(self.status.lock().as_deref()),
        }
    }

    fn activate(&self, folder: PathBuf) -> anyhow::Result<()> {
        let (reply, outcome) = channel();
        let sent = self.supervisor.send(Mail::Activate(folder, reply));
        sent.ok().and_then(|()| outcome.recv().ok()).context("weir run is stopping")?
    }
}
