//! Renders a configuration as `nginx.conf`.
//!
//! Paths are quoted. Every other text from the configuration has passed validation, which leaves
//! it no character that is special here.

mod listeners;
mod origins;
mod server;
mod text;

use std::path::PathBuf;

use weir_loader::Source;

use self::listeners::Listeners;
use self::text::{Text, quote};
use crate::{Config, Invalid, Machine, Site};

/// The most connections of one worker. Each costs it about 500 bytes, used or not.
const MAX_CONNECTIONS: u64 = 16384;

/// A site, with the files that it needs.
pub struct Server<'a> {
    /// Starts the names of its upstreams and variables.
    pub id: String,
    pub name: &'a str,
    pub site: &'a Site,
    /// None if its policy is off.
    pub inspection: Option<Inspection<'a>>,
    pub key_pair: Option<PathBuf>,
    /// What its origins are verified against, if not the system's.
    pub authorities: Option<PathBuf>,
}

pub struct Inspection<'a> {
    pub source: &'a Source,
    pub plan: PathBuf,
}

pub fn render(config: &Config, servers: &[Server], machine: &Machine) -> Result<String, Invalid> {
    let listeners = Listeners::new(config, machine);
    let mut sites = Text::new();
    listeners.write_refusals(&mut sites);
    for server in servers {
        server.write(&listeners, machine, &mut sites)?;
    }

    let hosts = || config.sites.values().flat_map(|site| &site.hosts);
    let longest_host = hosts().map(String::len).max().unwrap_or_default();
    let spool = |name| quote("", machine.spool_dir.join(name));
    Ok(format!(
        include_str!("main.conf"),
        module = quote("", &machine.module)?,
        pid_file = quote("", &machine.pid_file)?,
        workers = workers(config, machine),
        open_files = machine.open_files.min(2 * MAX_CONNECTIONS),
        connections = machine.open_files.min(MAX_CONNECTIONS),
        // With room for six names in each bucket, nginx soon finds a size at which all fit.
        name_bucket = (6 * (longest_host + 24)).next_power_of_two(),
        name_buckets = 512 + 8 * hosts().count(),
        variable_buckets = 1024 + 16 * servers.len(),
        request_spool = spool("requests")?,
        response_spool = spool("responses")?,
        authorities = quote("", &machine.trusted_certificates)?,
        sites = sites.finish(),
    ))
}

fn workers(config: &Config, machine: &Machine) -> String {
    let wanted = config.workers.map(|workers| workers.to_string());
    let Some(cpus) = &machine.worker_cpus else {
        return format!("worker_processes {};", wanted.as_deref().unwrap_or("auto"));
    };
    let highest = cpus.last().copied().unwrap_or_default();
    let mask: String =
        (0..=highest).rev().map(|cpu| if cpus.contains(&cpu) { '1' } else { '0' }).collect();
    let count = wanted.unwrap_or_else(|| cpus.len().to_string());
    format!("worker_processes {count};\nworker_cpu_affinity auto {mask};")
}
