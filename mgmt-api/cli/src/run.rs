//! `weir run`: nginx and the services, in the foreground, until it is told to stop.

mod args;
mod boot;
mod filtering;
mod flags;
mod folders;
mod learning;
mod nginx;
mod previews;
mod reload;
mod run_dir;
mod service;
mod supervisor;
mod switchboard;

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::num::NonZeroU16;
use std::os::fd::OwnedFd;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt};

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use rustix::process::{Resource, getrlimit};
use weir_config::{FilterMode, Machine};
use weir_exchange::Rings;
use weir_filter::BanTable;
use weir_server::{ADMIN_TOKEN, Manifest, Setup};
use weir_store::Store;
use weir_system::notify;

pub use self::args::Args;
pub use self::boot::Boot;
use self::boot::Start;
use self::filtering::Filtering;
pub use self::flags::Flags;
use self::folders::Folders;
pub use self::folders::{ADMIN_URL, usual_states};
pub use self::learning::Learning;
pub use self::nginx::{Nginx, Program, State};
pub use self::previews::Previews;
pub use self::reload::reload;
pub use self::run_dir::point_to;
pub use self::service::Service;
pub use self::supervisor::Inbox;
use self::supervisor::Supervisor;
use self::switchboard::Switchboard;
use crate::api::Assignment;
use crate::installation;

const MODULE: &str = "libweir_nginx.so";
pub const SYSTEM_CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";
const ADMIN_PORT: u16 = 9180;
/// An operator who is locked out can mend nothing, so the API is never left down for long.
const API_DELAY: Duration = Duration::from_secs(2);

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let flags = args.flags()?;
    let (program, module) = (Program::find()?, module()?);
    let admin = listen(args.admin)?;
    let folders = Folders::prepare(args.state.as_deref(), flags.site.is_some())?;
    let store = Arc::new(Store::open(&folders.state)?);
    let boot = Boot::plan(&store, flags)?;
    let filtering = Filtering::prepare(&args.filtering, &folders.run)?;
    let bans = BanTable::create().context("the table of bans")?;
    load_bans(&bans, &store, boot.config().filter.mode)?;

    // From here on there is shared memory to remove, so a signal must not simply end the process.
    let inbox = Inbox::new()?;
    let most_workers = most_workers(boot.config().workers);
    // Old workers run beside the new, and one that has a stream open may outlast many reloads.
    let reports = Rings::create(4 * usize::from(most_workers)).context("the rings")?;
    let learning = Learning::prepare(most_workers.into(), &folders)
        .inspect_err(|error| say(format_args!("warning: nothing will be learned: {error:#}")))
        .ok();
    let machine = Machine {
        exchange: learning.as_ref().map(Learning::exchange),
        ..machine(module, &program, &folders, reports.path()?, bans.path()?)?
    };
    let setup = Setup {
        state: folders.state.clone(),
        run_dir: folders.run.path().to_owned(),
        challenge_dir: folders.run.open_folder(folders::CHALLENGES)?,
        reports: reports.path()?,
        most_workers,
        admin: admin.local_addr()?,
        filter: filtering.socket.clone(),
        helper: None,
        trusts_rules: args.trust_rules,
        machine,
    };
    let setup_code = weir_server::setup_code(&folders.state, &store)?;
    let staging = (setup.clone(), store);
    let Some(start) = inbox.unless_stopped(move || boot.stage(&staging.0, &staging.1)) else {
        return Ok(ExitCode::SUCCESS);
    };
    let start = start?;

    let url = admin_url(admin.local_addr()?);
    weir_server::admin_token(&folders.state).context(ADMIN_TOKEN)?;
    let _published = folders.publish(&url)?;
    let greeting = greeting(&start, &url, &folders, setup_code);
    let job = learning.as_ref().map(|it| it.job_file().to_owned());
    let switchboard = Switchboard::open(&folders.run, program.clone(), job, inbox.sender())?;
    let assignment = Assignment { setup: setup.clone(), control: switchboard.socket.clone() };
    let assignment = folders.run.write("api.json", &serde_json::to_string(&assignment)?)?;
    let api = Service::new("api", &assignment, OwnedFd::from(admin).into(), &folders.state)?;

    let manifest = Manifest::read(&start.folder)?;
    point_to(folders.run.path(), &start.folder)?;
    let nginx = program.start(&folders.run.nginx_conf(), &setup.machine.pid_file)?;
    let api = api.at_most_down_for(API_DELAY);
    let supervisor = Supervisor {
        nginx,
        api,
        learning,
        filtering,
        manifest,
        run_dir: &folders.run,
        switchboard,
    };
    supervisor.run(&inbox, || {
        // A closed standard output is no reason to stop serving.
        let _ = io::stdout().write_all(greeting.as_bytes());
        notify::ready();
    })?;
    Ok(ExitCode::SUCCESS)
}

pub fn module() -> anyhow::Result<PathBuf> {
    installation::find(MODULE)
        .map_err(|it| anyhow!("the nginx module {} is missing; `make` builds it", it.display()))
}

/// Puts the stored bans into nginx's table, so that they hold from its first request on.
pub fn load_bans(table: &BanTable, store: &Store, mode: FilterMode) -> anyhow::Result<()> {
    let now = Timestamp::now();
    for (source, ban) in store.bans()?.into_iter().filter(|_| mode == FilterMode::Block) {
        _ = table.set(source, now.duration_until(ban.until).try_into().unwrap_or_default());
    }
    Ok(())
}

/// The socket is opened here, so that clients wait, and are not refused, while the API restarts.
fn listen(address: Option<SocketAddr>) -> anyhow::Result<TcpListener> {
    let usual = [ADMIN_PORT, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    match address {
        Some(address) => TcpListener::bind(address)
            .with_context(|| format!("--admin: cannot listen on {address}")),
        None => TcpListener::bind(&usual[..]).context("cannot open a port for the management API"),
    }
}

fn admin_url(mut address: SocketAddr) -> String {
    let scheme = if address.ip().is_loopback() { "http" } else { "https" };
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("{scheme}://{address}")
}

/// The shared memory is sized once, so a later change can have this many workers and no more.
fn most_workers(wanted: Option<NonZeroU16>) -> u16 {
    const FEWEST: u16 = 4;
    nginx::default_workers().max(wanted.map_or(0, NonZeroU16::get)).max(FEWEST)
}

fn machine(
    module: PathBuf,
    nginx: &Program,
    folders: &Folders,
    reports: PathBuf,
    bans: PathBuf,
) -> anyhow::Result<Machine> {
    let certificates = env::var_os("SSL_CERT_FILE").filter(|file| !file.is_empty());
    Ok(Machine {
        module,
        nginx_version: nginx.version()?,
        pid_file: folders.run.path().join("nginx.pid"),
        spool_dir: folders.run.short_path(),
        challenge_dir: folders.run.short_path().join(folders::CHALLENGES),
        cache_dir: folders.cache.clone(),
        state_dir: folders.state.clone(),
        trusted_certificates: path::absolute(certificates.unwrap_or(SYSTEM_CERTIFICATES.into()))?,
        open_files: getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX),
        worker_cpus: None,
        exchange: None,
        reports,
        bans,
    })
}

/// A closed standard error is no reason to stop serving.
pub fn say(message: fmt::Arguments<'_>) {
    // In one write, so that no worker's line cuts into it.
    let _ = io::stderr().write_all(format!("weir: {message}\n").as_bytes());
}

fn greeting(
    start: &Start,
    admin_url: &str,
    folders: &Folders,
    setup_code: Option<PathBuf>,
) -> String {
    let sites: Vec<_> = start.config.sites.values().collect();
    let serving = match sites[..] {
        [] => ", with no site".to_owned(),
        [site] => {
            let (url, origin) = (site.listeners[0].url(), &site.origins[0].url);
            match start.engines.get(&site.policy) {
                Some(engine) => format!(" on {url}, protecting {origin} with the {engine} engine"),
                None => format!(" on {url}, passing all on to {origin}"),
            }
        }
        _ => format!(", with {} sites", sites.len()),
    };
    let token = Path::join(&folders.state, ADMIN_TOKEN);
    let mut text = format!("weir: ready{serving}\n");
    text += &format!("weir: the console and the API are at {admin_url}\n");
    text += &match setup_code {
        Some(file) => format!("weir: the console's set-up code is in {}\n", file.display()),
        None => format!("weir: the API's token is in {}\n", token.display()),
    };
    if !folders.lasts() {
        text += "weir: changes and events go when it stops; to keep them, give it a --state of its own\n";
    }
    text
}
