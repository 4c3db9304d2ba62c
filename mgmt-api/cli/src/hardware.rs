//! `weir hardware`: what a profile makes of a machine.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use weir_hardware::{AUTO, Backend, Cpus, Plan, Profile, Topology};

use crate::client::output::{print, table};
use crate::run::say;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show how a profile would use this machine; it changes nothing
    Plan {
        /// A profile's name, or its file
        #[arg(long, default_value = AUTO)]
        profile: String,
        /// An interface that faces the clients, or its PCI address; it can be repeated
        #[arg(long, value_name = "INTERFACE")]
        outside: Vec<String>,
        /// Plan for the machine that this file describes, as `weir hardware topology` prints it
        #[arg(long, value_name = "FILE")]
        topology: Option<PathBuf>,
        /// Print JSON, for scripts
        #[arg(long)]
        json: bool,
    },
    /// List the built-in profiles
    Profiles,
    /// Describe this machine's processors, memory and network ports, in TOML
    Topology,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let text = match args.action {
        Action::Plan { profile: name, outside, topology, json } => {
            let topology = match topology {
                Some(file) => {
                    Topology::parse(&read(&file)?).with_context(|| file.display().to_string())?
                }
                None => detect()?,
            };
            let plan = Plan::new(&name, &profile(&name)?, &topology, &outside);
            if json { serde_json::to_string_pretty(&plan)? } else { describe(&plan, &topology) }
        }
        Action::Profiles => table(
            ["NAME", "FOR"],
            Profile::all().map(|(name, it)| [name.to_owned(), it.description]),
            "",
        ),
        Action::Topology => detect()?.to_toml(),
    };
    print(&text).map(|()| ExitCode::SUCCESS)
}

/// A built-in one, or else the one in this file.
pub fn profile(name: &str) -> anyhow::Result<Profile> {
    if let Some(profile) = Profile::built_in(name) {
        return Ok(profile);
    }
    if !name.contains(['/', '.']) && !Path::new(name).exists() {
        let names: Vec<_> = Profile::all().map(|(name, _)| name).collect();
        bail!("there is no hardware profile {name}: give a file, or one of {}", names.join(", "));
    }
    Profile::parse(&read(Path::new(name))?).with_context(|| name.to_owned())
}

/// For this machine. It warns if the profile does not fit.
pub fn plan(name: &str, outside: &[String]) -> anyhow::Result<Plan> {
    let plan = Plan::new(name, &profile(name)?, &detect()?, outside);
    plan.misfit.iter().for_each(|misfit| say(format_args!("warning: {misfit}")));
    Ok(plan)
}

fn detect() -> anyhow::Result<Topology> {
    Topology::detect(Path::new("/")).context("cannot read this machine's topology")
}

fn read(file: &Path) -> anyhow::Result<String> {
    let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(String::from_utf8_lossy(&weir_seclang::decode(&bytes)).into_owned())
}

fn describe(plan: &Plan, topology: &Topology) -> String {
    let Plan { profile, misfit, housekeeping, learner, workers, dpdk, .. } = plan;
    let backend = if plan.backend == Backend::Dpdk { "DPDK" } else { "XDP" };
    let misfit = misfit.as_ref().map(|it| format!("\nWarning: {it}.")).unwrap_or_default();
    let uses = [
        ("housekeeping", housekeeping),
        ("learner", learner),
        ("nginx workers", workers),
        ("DPDK", dpdk),
    ];
    let uses = uses
        .into_iter()
        .filter(|(_, cpus)| !cpus.is_empty())
        .map(|(what, cpus)| [what.to_owned(), cpus.to_string()]);
    let queues = plan.queues.iter().map(|(port, cpus)| {
        [port.clone(), cpus.len().to_string(), Cpus::from_iter(cpus.iter().copied()).to_string()]
    });
    let pages = plan.huge_pages.iter().map(|it| [it.node.to_string(), it.pages.to_string()]);
    let sysctls = plan.sysctls.iter().map(|(name, value)| [name.clone(), value.clone()]);
    let parts = [
        format!("{topology}\nProfile {profile}, with the filter in {backend}{misfit}"),
        table(["USE", "PROCESSORS"], uses, ""),
        table(
            ["OUTSIDE", "QUEUES", "ON PROCESSORS"],
            queues,
            "To place a port's queues, name it with --outside.",
        ),
        table(["NODE", "HUGE PAGES OF 2 MB"], pages, "There are no huge pages."),
        table(["SYSCTL", "VALUE"], sysctls, ""),
    ];
    parts.join("\n\n")
}
