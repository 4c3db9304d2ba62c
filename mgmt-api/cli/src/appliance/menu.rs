//! The console's menu, for a screen, a serial line or SSH. It works by lines, and in ASCII.

mod address;

use std::io::{self, Write};
use std::net::SocketAddr;

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use weir_config::System;
use weir_system::{Call, Credentials, Disk, LocalCall, Status, image_version};

use super::local::{self, api, ask, ask_usual, management_addresses};
use crate::client::output::{cell, items, table};
use crate::client::{encoded, input, status, system};

type Action = fn() -> anyhow::Result<()>;

const ENTRIES: [(&str, Action); 7] = [
    ("Show the status", show_status),
    ("Set the management address", address::set),
    ("Reset a password", reset_password),
    ("Install to a disk", install),
    ("Reboot", || shut_down("reboot", Call::Reboot)),
    ("Power off", || shut_down("power off", Call::PowerOff)),
    ("Factory reset", factory_reset),
];

/// Returns at the end of its input.
pub fn main() -> anyhow::Result<()> {
    loop {
        println!("\nWeir {}", image_version());
        println!(
            "{}\n",
            greeting().unwrap_or_else(|error| format!("The API is not up yet ({error})."))
        );
        for (number, (title, _)) in (1..).zip(ENTRIES) {
            println!("  {number}  {title}");
        }
        let Ok(choice) = prompt("\nChoose a number, or press Enter to refresh") else {
            return Ok(());
        };
        let entry = choice.parse::<usize>().ok().and_then(|it| ENTRIES.get(it.checked_sub(1)?));
        if let Some((_, action)) = entry {
            action().unwrap_or_else(|error| println!("Not done: {error:#}"));
            // What it has printed must not scroll away.
            _ = prompt("\nPress Enter for the menu");
        } else if !choice.is_empty() {
            println!("Give a number from 1 to {}.", ENTRIES.len());
        }
    }
}

fn greeting() -> anyhow::Result<String> {
    let Credentials { certificate, setup_code, .. } = ask(LocalCall::Credentials)?;
    let status: Status = ask_usual(Call::Status)?;
    let addresses = management_addresses(&local::system(&api()?)?, &status);
    let url = |&address| format!("Open https://{}", SocketAddr::new(address, System::API_PORT));
    let mut lines = Vec::from_iter(addresses.iter().map(url));
    if lines.is_empty() {
        lines.push("No management interface has an address.".to_owned());
    }
    let fingerprint =
        weir_tls::fingerprint(&certificate).context("the API's certificate is damaged")?;
    let (first, second) = fingerprint.split_at(fingerprint.len().div_ceil(2));
    lines.push(format!("Certificate's SHA-256: {first}\n{:23}{second}", ""));
    lines.extend(setup_code.map(|code| format!("Set-up code: {code}")));
    lines.extend(status.problems.values().map(|problem| format!("Warning: {problem}")));
    Ok(lines.join("\n"))
}

fn prompt(question: &str) -> anyhow::Result<String> {
    print!("{question}: ");
    io::stdout().flush()?;
    let mut line = Vec::new();
    ensure!(
        io::BufRead::read_until(&mut io::stdin().lock(), b'\n', &mut line)? > 0,
        "there is no more input"
    );
    Ok(String::from_utf8_lossy(&line).trim().to_owned())
}

fn confirm(deed: &str, word: &str) -> anyhow::Result<()> {
    ensure!(prompt(&format!("To {deed}, type `{word}`"))? == word, "nothing has changed");
    Ok(())
}

fn show_status() -> anyhow::Result<()> {
    println!("{}", system::describe(&ask_usual(Call::Status)?));
    prompt("\nPress Enter for the sites")?;
    let api = api()?;
    println!("{}", status::describe(&api.get("/status")?, &api.get("/filter")?));
    Ok(())
}

fn reset_password() -> anyhow::Result<()> {
    let api = api()?;
    let users = api.get("/users")?;
    ensure!(items(&users["users"]).count() > 0, "there is no user yet: use the set-up code");
    let rows = items(&users["users"]).map(|it| [cell(&it["name"]), cell(&it["role"])]);
    println!("{}", table(["USER", "ROLE"], rows, ""));
    let name = prompt("User")?;
    ensure!(items(&users["users"]).any(|it| it["name"] == *name), "there is no such user");
    let change: Value = json!({ "password": input::secret("new password", true)? });
    api.request("PATCH", &format!("/users/{}", encoded(&name))).send_json(&change)?;
    println!("The password is set.");
    Ok(())
}

fn install() -> anyhow::Result<()> {
    let disks: Vec<Disk> = ask(LocalCall::Disks)?;
    ensure!(!disks.is_empty(), "there is no other disk of 8 GB or more");
    let row = |Disk { name, size, model, serial }: Disk| {
        [
            name,
            format!("{} GB", size / 1_000_000_000),
            model.unwrap_or_default(),
            serial.unwrap_or_default(),
        ]
    };
    println!("{}", table(["DISK", "SIZE", "MODEL", "SERIAL"], disks.iter().cloned().map(row), ""));
    let name = prompt("Disk")?;
    let name = name.trim_start_matches("/dev/");
    let disk = disks.into_iter().find(|it| it.name == name).context("there is no such disk")?;
    let about =
        Vec::from_iter(row(disk.clone()).into_iter().filter(|it| !it.is_empty())).join(", ");
    confirm(&format!("lose all that is on {about}"), &format!("erase {name}"))?;
    println!("Installing...");
    ask::<()>(LocalCall::Install(disk))?;
    println!("Installed. Power off, take this medium out, and boot from {name}.");
    Ok(())
}

/// Without the API, which may be the reason for it.
fn shut_down(deed: &str, call: Call) -> anyhow::Result<()> {
    confirm(deed, "yes")?;
    ask_usual(call)
}

fn factory_reset() -> anyhow::Result<()> {
    confirm("lose the configuration, the users, the keys and the events, and reboot", "reset")?;
    ask(LocalCall::FactoryReset)
}
