//! nginx's service. It needs neither the API nor the learner to serve what was last staged.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, bail};
use rustix::process::Pid;
use serde::{Deserialize, Serialize};
use weir_config::NGINX_CONF;
use weir_server::CURRENT;
use weir_system::{Layout, notify, paths, rpc};

use crate::run::{self, Inbox, Nginx, Program, State};

const POLL: Duration = Duration::from_millis(250);

/// What the API can ask.
#[derive(Deserialize, Serialize)]
pub enum Call {
    /// Checks a staged folder.
    Test(PathBuf),
    /// Serves the one that is current.
    Reload,
}

pub fn main(layout: &Layout) -> anyhow::Result<()> {
    super::size_rings(layout)?;
    let (program, inbox) = (Program::find()?, Inbox::new()?);
    // That of an earlier master would say that this one listens.
    _ = fs::remove_file(paths::NGINX_PID);
    let conf = Path::new(paths::STAGE).join(CURRENT).join(NGINX_CONF);
    let mut nginx = program.start(&conf, paths::NGINX_PID.as_ref())?;
    let master = Mutex::new(Pid::from_raw(nginx.id() as i32).context("nginx has no id")?);
    rpc::serve(paths::NGINX_SOCKET, 0o660, move |call, _| {
        rpc::answer(match call {
            Call::Test(folder) => program.test(&folder.join(NGINX_CONF)),
            Call::Reload => run::reload(*master.lock().unwrap_or_else(PoisonError::into_inner)),
        })
    })?;

    let outcome = watch(&mut nginx, &inbox);
    nginx.stop();
    outcome
}

fn watch(nginx: &mut impl Nginx, inbox: &Inbox) -> anyhow::Result<()> {
    let mut ready = Some(notify::ready);
    while !inbox.is_stopped_within(POLL) {
        match nginx.state()? {
            State::Starting => {}
            State::Listening => ready.take().map_or_else(notify::alive, |ready| ready()),
            State::Ended(how) => bail!("nginx has ended ({how})"),
        }
    }
    Ok(())
}
