//! The `weir` command. Each subcommand has a module of its own, with its `Args` and a `main`.
//!
//! This crate must not know how rules are matched.

mod replay;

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
    /// Play recorded traffic through a rule file, and print each verdict
    Replay(replay::Args),
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Replay(args) => replay::main(args),
        }
    }
}

fn main() -> ExitCode {
    Cli::try_parse().unwrap_or_else(|error| error.exit()).command.run().unwrap_or_else(|error| {
        eprintln!("weir: {error:#}");
        ExitCode::FAILURE
    })
}
