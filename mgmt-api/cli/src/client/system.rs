//! `weir system`.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Context;
use serde_json::{Value, json};

use super::output::{cell, during, items, members, table, time};
use super::{Api, Output, input};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show its health, its interfaces and its images
    Status,
    /// Write a signed bundle to the other slot, which the next boot tries
    Update {
        /// The .update file that `make image` writes
        file: PathBuf,
    },
    /// Reboot it
    Reboot,
    /// Turn it off
    PowerOff,
    /// Save its logs and its state, without secrets
    SupportBundle {
        /// Where the tar.gz goes
        file: PathBuf,
    },
    /// Set the SNMP user's passphrases, from the terminal or two lines of standard input
    SnmpPassphrases,
}

pub fn main(args: Args, api: &Api, out: Output) -> anyhow::Result<()> {
    let post = |what: &str| api.request("POST", &format!("/system/{what}"));
    let (answer, done) = match args.action {
        Action::Status => return out.show(&api.get("/system")?, describe),
        Action::Update { file } => {
            let bundle =
                File::open(&file).with_context(|| format!("cannot read {}", file.display()))?;
            let answer = during("Updating", || post("update").send(bundle))?;
            let done = format!("`weir system reboot` starts version {}.", cell(&answer["version"]));
            (answer, done)
        }
        Action::Reboot => (post("reboot").call()?, "It reboots.".to_owned()),
        Action::PowerOff => (post("power-off").call()?, "It turns off.".to_owned()),
        Action::SupportBundle { file } => {
            let mut body = during("Collecting", || post("support-bundle").open(""))?.into_body();
            fs::write(&file, body.read_to_vec()?)
                .with_context(|| format!("cannot write {}", file.display()))?;
            (json!({ "file": file.to_string_lossy() }), format!("Wrote {}.", file.display()))
        }
        Action::SnmpPassphrases => {
            let [authentication, privacy] =
                input::secrets(["authentication passphrase", "privacy passphrase"], true)?;
            let both = json!({ "authentication": authentication, "privacy": privacy });
            (
                api.request("PUT", "/system/snmp-passphrases").send_json(&both)?,
                "They are set.".to_owned(),
            )
        }
    };
    out.show(&answer, |_| done)
}

/// What `GET /system` answers, in words.
pub fn describe(status: &Value) -> String {
    let [name, version] = ["hostname", "version"].map(|it| cell(&status[it]));
    let [memory, disk] = ["memory", "disk"].map(|it| {
        let [used, total] =
            ["used", "total"].map(|part| status[it][part].as_f64().unwrap_or_default() / 1e9);
        format!("{used:.1} of {total:.1} GB")
    });
    let clock = if status["has_time"] == true { "set" } else { "not set" };
    let due =
        if status["has_other_plan"] == true { "; another applies after a reboot" } else { "" };
    let services = members(&status["services"]).map(|(name, it)| {
        let state = if it["id"].is_null() { "off" } else { "up" };
        [name.clone(), state.to_owned(), cell(&it["failures"])]
    });
    let slots = items(&status["slots"]).map(|it| [cell(&it["version"]), cell(&it["state"])]);
    [
        format!(
            "{name} runs version {version}, since {}\n\
             Load {:.2}, memory {memory}, disk {disk}, clock {clock} by NTP\n\
             Hardware profile {}{due}",
            time(&status["booted"]),
            status["load"].as_f64().unwrap_or_default(),
            cell(&status["plan"]["profile"]),
        ),
        links(status),
        table(["SERVICE", "STATE", "FAILURES"], services, ""),
        table(["IMAGE", "STATE"], slots, ""),
    ]
    .join("\n\n")
}

/// Its interfaces alone.
pub fn links(status: &Value) -> String {
    let links = items(&status["links"]).map(|it| {
        let state = if it["is_up"] == true { "up" } else { "down" };
        [cell(&it["name"]), cell(&it["mac"]), state.to_owned(), cell(&it["addresses"])]
    });
    table(["INTERFACE", "MAC", "LINK", "ADDRESSES"], links, "There is no network interface.")
}
