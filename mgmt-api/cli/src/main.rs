//! The `weir` command. Each subcommand has a module of its own, with its `Args` and a `main`.
//!
//! This crate must not know how rules are matched.

mod api;
mod check;
mod control;
mod job;
mod learner;
mod preview;
mod pruning;
mod replay;
mod run;
mod verifier;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Check(args) => check::main(args),
            Self::Replay(args) => replay::main(args),
            Self::Run(args) => run::main(args),
            Self::Api(args) => api::main(args),
            Self::Learner(args) => learner::main(args),
            Self::Verifier(args) => verifier::main(args),
            Self::Preview(args) => preview::main(args),
        }
    }
}

fn main() -> ExitCode {
    Cli::parse().command.run().unwrap_or_else(|error| {
        eprintln!("weir: {error:#}");
        ExitCode::FAILURE
    })
}
