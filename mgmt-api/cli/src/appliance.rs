//! `weir appliance`: what the image's units run, each as a user of its own.
//!
//! They do the work of `weir run`, with systemd in the place of its supervisor.

mod api;
mod fallback;
mod health;
mod learner;
mod local;
mod menu;
mod nginx;
mod stage;

use std::fs::File;
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use weir_config::{Exchange, Machine, System};
use weir_exchange::Rings;
use weir_filter::BanTable;
use weir_filter_loader::SOCKET;
use weir_hardware::Backend;
use weir_server::Setup;
use weir_system::{Layout, paths};

use crate::client::Api;
use crate::{filter, run};

/// `LimitNOFILE` of nginx's unit.
const OPEN_FILES: u64 = 524_288;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Turn the stored configuration into files for nginx, once in each boot
    Stage,
    /// Run nginx
    Nginx,
    /// Run the learner and the verifier
    Learner,
    /// Run the packet filter
    Filter,
    /// Serve the management API
    Api,
    /// Show the console's menu
    Console,
    /// Wait until all is well, or fail
    Health,
    /// Check that a release of the CRS can go into an image
    Bake {
        /// Its folder or archive
        release: PathBuf,
    },
}

pub fn main(command: Command) -> anyhow::Result<ExitCode> {
    let outcome = match command {
        Command::Stage => stage::main(&Layout::read()?),
        Command::Nginx => nginx::main(&Layout::read()?),
        Command::Learner => learner::main(&Layout::read()?),
        Command::Filter => filter_outside(Layout::read()?),
        Command::Api => api::main(&Layout::read()?),
        Command::Console => menu::main(),
        Command::Health => health::main(),
        Command::Bake { release } => stage::release(&release).map(drop),
    };
    outcome.map(|()| ExitCode::SUCCESS)
}

fn filter_outside(Layout { plan, topology, mut outside, .. }: Layout) -> anyhow::Result<()> {
    if plan.backend == Backend::Dpdk {
        outside = outside.iter().filter_map(|name| topology.port(name)?.pci.clone()).collect();
    }
    filter::serve(paths::FILTER.into(), paths::PINS.into(), outside, Some(plan))
}

fn most_workers(layout: &Layout) -> u16 {
    layout.plan.workers.len().try_into().unwrap_or(u16::MAX)
}

/// Gives a file of shared memory its length, which each of its users works out alike.
fn size(file: &str, bytes: usize) -> anyhow::Result<()> {
    let sized = File::options().write(true).open(file).and_then(|it| it.set_len(bytes as u64));
    sized.with_context(|| format!("cannot use {file}"))
}

/// During a reload, the old workers run beside the new.
fn size_rings(layout: &Layout) -> anyhow::Result<()> {
    size(paths::RINGS, Rings::bytes(2 * usize::from(most_workers(layout))))
}

/// For the API's user.
fn setup(layout: &Layout) -> anyhow::Result<Setup> {
    // A worker that has a stream open may outlast many reloads.
    size(paths::REPORTS, Rings::bytes(4 * usize::from(most_workers(layout)).max(4)))?;
    size(paths::BANS, BanTable::BYTES)?;
    let machine = Machine {
        module: run::module()?,
        nginx_version: run::Program::find()?.version()?,
        pid_file: paths::NGINX_PID.into(),
        spool_dir: paths::NGINX_STATE.into(),
        challenge_dir: paths::CHALLENGES.into(),
        cache_dir: paths::CACHE.into(),
        state_dir: paths::NGINX_STATE.into(),
        trusted_certificates: run::SYSTEM_CERTIFICATES.into(),
        open_files: OPEN_FILES,
        worker_cpus: Some(layout.plan.workers.clone()),
        exchange: Some(Exchange { rings: paths::RINGS.into(), snapshots: paths::SNAPSHOTS.into() }),
        reports: paths::REPORTS.into(),
        bans: paths::BANS.into(),
    };
    Ok(Setup {
        state: paths::STATE.into(),
        run_dir: paths::STAGE.into(),
        challenge_dir: paths::CHALLENGES.into(),
        reports: paths::REPORTS.into(),
        most_workers: most_workers(layout),
        // The helper's firewall keeps it to the management interfaces.
        admin: (Ipv6Addr::UNSPECIFIED, System::API_PORT).into(),
        filter: Some(Path::new(paths::FILTER).join(SOCKET)),
        helper: Some(paths::HELPER_SOCKET.into()),
        trusts_rules: false,
        machine,
    })
}

/// The API, over loopback.
fn local_api(token: &str, certificate: &str) -> Api {
    Api::new(&format!("https://127.0.0.1:{}", System::API_PORT), token, Some(certificate))
}
