//! The subcommands that manage a running instance. They use nothing but its API.

mod address_list;
mod backup;
mod ban;
mod certificate;
mod config;
mod connection;
mod events;
pub mod input;
mod model;
pub mod output;
mod ruleset;
pub mod status;
pub mod system;
mod token;
mod user;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

pub use self::connection::{Api, encoded};
use self::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the sites, the processes and the alarms of a running instance
    Status(Managed<status::Args>),
    /// Read, compare, apply and roll back the configuration
    Config(Managed<config::Args>),
    /// Search, follow and explain events, and turn false positives into exclusions
    Events(Box<Managed<events::Args>>),
    /// List, make and lift bans
    Ban(Managed<ban::Args>),
    /// List, import and export the packet filter's lists of addresses
    AddressList(Managed<address_list::Args>),
    /// List, import and switch rule sets
    Ruleset(Managed<ruleset::Args>),
    /// List and import models of the attack score, and export what is to improve them
    Model(Managed<model::Args>),
    /// List, upload and make the sites' certificates
    Certificate(Managed<certificate::Args>),
    /// Save or restore all that an instance keeps
    Backup(Managed<backup::Args>),
    /// Look after the appliance: its health, updates and reboots
    System(Managed<system::Args>),
    /// Manage who may sign in
    User(Managed<user::Args>),
    /// Manage API tokens
    Token(Managed<token::Args>),
}

/// A subcommand's own arguments, and those that all have.
#[derive(clap::Args)]
pub struct Managed<T: clap::Args> {
    #[command(flatten)]
    own: T,
    /// Print the API's answer, for scripts
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    connection: connection::Flags,
}

impl<T: clap::Args> Managed<T> {
    fn run(self, main: fn(T, &Api, Output) -> anyhow::Result<()>) -> anyhow::Result<ExitCode> {
        let is_unread = |error: &anyhow::Error| {
            error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == ErrorKind::BrokenPipe)
        };
        match main(self.own, &self.connection.connect()?, Output { json: self.json }) {
            // A reader such as `head` has had enough.
            Err(error) if !is_unread(&error) => Err(error),
            _ => Ok(ExitCode::SUCCESS),
        }
    }
}

pub fn main(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Status(it) => it.run(status::main),
        Command::Config(it) => it.run(config::main),
        Command::Events(it) => it.run(events::main),
        Command::Ban(it) => it.run(ban::main),
        Command::AddressList(it) => it.run(address_list::main),
        Command::Ruleset(it) => it.run(ruleset::main),
        Command::Model(it) => it.run(model::main),
        Command::Certificate(it) => it.run(certificate::main),
        Command::Backup(it) => it.run(backup::main),
        Command::System(it) => it.run(system::main),
        Command::User(it) => it.run(user::main),
        Command::Token(it) => it.run(token::main),
    }
}
