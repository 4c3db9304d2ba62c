//! `weir api`: the service that serves the management API, on the socket that is its standard input.

use std::net::TcpListener;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io, thread};

use anyhow::Context;
use rustix::process::{DumpableBehavior, nice, set_dumpable_behavior};
use serde::{Deserialize, Serialize};
use weir_server::{Host, Setup};

use crate::control::Remote;
use crate::job::{self, Args};

/// Traffic comes first, but an operator must get through during a flood.
const NICENESS: i32 = 3;
const TRIM_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Deserialize, Serialize)]
pub struct Assignment {
    pub setup: Setup,
    /// The socket of `weir run`.
    pub control: PathBuf,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let Assignment { setup, control } = serde_json::from_slice(&fs::read(&args.job)?)?;
    let listener = TcpListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    serve(setup, Arc::new(Remote(control)), listener).map(|()| ExitCode::FAILURE)
}

/// Returns only if that cannot go on.
pub fn serve(setup: Setup, host: Arc<dyn Host>, listener: TcpListener) -> anyhow::Result<()> {
    nice(NICENESS).context("cannot lower the priority")?;
    // It holds private keys, and events before they are masked.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    thread::spawn(|| {
        loop {
            thread::sleep(TRIM_INTERVAL);
            job::trim_heap();
        }
    });
    weir_server::serve(setup, host, listener).context("the API")
}
