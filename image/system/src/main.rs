//! The appliance's privileged helper: the only part of Weir that is root.
//!
//! `prepare` runs once in each boot, and `serve` then takes the calls of the API and the console. It
//! trusts neither: it checks all that it is given, and takes no path or command from them.

mod bundle;
mod configure;
mod disks;
mod hardware;
mod health;
mod helper;
mod interrupts;
mod network;
mod reports;
mod tools;
mod update;

use std::env;
use std::process::ExitCode;

use anyhow::anyhow;

/// What it keeps from one boot to the next. The initrd knows the folder too.
const OWN_STATE: &str = "/var/lib/weir-system";

fn main() -> ExitCode {
    let outcome = match env::args().nth(1).as_deref() {
        Some("prepare") => configure::prepare(),
        Some("serve") => helper::serve(),
        _ => Err(anyhow!("usage: weir-system prepare|serve")),
    };
    outcome.map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("weir-system: {error:#}");
        ExitCode::FAILURE
    })
}
