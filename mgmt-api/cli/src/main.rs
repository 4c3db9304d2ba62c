//! The `weir` command. Each subcommand has a module of its own, with its `Args` and a `main`.
//!
//! This crate must not know how rules are matched.

mod api;
mod appliance;
mod check;
mod client;
mod control;
mod filter;
mod hardware;
mod installation;
mod job;
mod learner;

mod preview;
mod profile;
mod pruning;
mod replay;
mod run;
mod verifier;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

/// A web application firewall: ModSecurity's verdicts at close to bare nginx's speed
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Load a rule file, and report its errors and what it may not mean to say
    Check(check::Args),
    /// Play recorded traffic through a rule file, and print each verdict
    Replay(replay::Args),
    /// Protect sites: run nginx with the rules, and the management API, until interrupted
    Run(run::Args),
    /// Drop bad packets on the outside interfaces, as the management API says, until interrupted
    Filter(filter::Args),
    /// Show how a hardware profile would use a machine
    Hardware(hardware::Args),
    #[command(flatten)]
    Client(client::Command),
    /// Print the script that completes these commands in a shell
    Completions {
        /// Which shell
        shell: Shell,
    },
    /// The service of weir run that serves the management API
    #[command(hide = true)]
    Api(job::Args),
    /// The service of weir run that learns from its traffic
    #[command(hide = true)]
    Learner(job::Args),
    /// The service of weir run that checks its verdicts against libmodsecurity
    #[command(hide = true)]
    Verifier(job::Args),
    /// The process of weir run that tries other rules on its recent traffic
    #[command(hide = true)]
    Preview(job::Args),
    /// The services of the appliance
    #[command(hide = true, subcommand)]
    Appliance(appliance::Command),
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Check(args) => check::main(args),
            Self::Replay(args) => replay::main(args),
            Self::Run(args) => run::main(args),
            Self::Filter(args) => filter::main(args),
            Self::Hardware(args) => hardware::main(args),
            Self::Client(command) => client::main(command),
            Self::Completions { shell } => print_completions(shell),
            Self::Api(args) => api::main(args),
            Self::Learner(args) => learner::main(args),
            Self::Verifier(args) => verifier::main(args),
            Self::Preview(args) => preview::main(args),
            Self::Appliance(command) => appliance::main(command),
        }
    }
}

fn print_completions(shell: Shell) -> anyhow::Result<ExitCode> {
    let all = Cli::command();
    let offered = all.get_subcommands().filter(|it| !it.is_hide_set()).cloned();
    let (mut offered, mut script) = (clap::Command::new("weir").subcommands(offered), Vec::new());
    clap_complete::generate(shell, &mut offered, "weir", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    Cli::parse().command.run().unwrap_or_else(|error| {
        eprintln!("weir: {error:#}");
        ExitCode::FAILURE
    })
}
