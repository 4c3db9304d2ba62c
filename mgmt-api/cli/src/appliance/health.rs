//! The health check of an update's first boot. If it fails, the machine returns to the other slot.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::ensure;
use weir_system::{Call, Credentials, LocalCall, Unit};

use super::{ask, ask_usual, local_api};
use crate::client::output::members;

const VITAL: [&str; 4] = ["api", "filter", "learner", "nginx"];
/// Ample for compiling all rules anew, as a new Hyperscan must.
const PATIENCE: Duration = Duration::from_secs(14 * 60);
/// All must be well for so long.
const STEADY: Duration = Duration::from_secs(15);
const MOST_FAILURES: u32 = 3;
const POLL: Duration = Duration::from_secs(3);

pub fn main() -> anyhow::Result<()> {
    let (start, mut well_since) = (Instant::now(), None);
    while well_since.is_none_or(|since: Instant| since.elapsed() < STEADY) {
        thread::sleep(POLL);
        let services: BTreeMap<String, Unit> = ask_usual(Call::Services).unwrap_or_default();
        for name in VITAL {
            ensure!(
                services.get(name).is_none_or(|it| it.failures <= MOST_FAILURES),
                "weir-{name} keeps failing"
            );
        }
        match check(&services) {
            Ok(()) => well_since = well_since.or(Some(Instant::now())),
            Err(error) if start.elapsed() > PATIENCE => return Err(error),
            Err(_) => well_since = None,
        }
    }
    Ok(())
}

fn check(services: &BTreeMap<String, Unit>) -> anyhow::Result<()> {
    for name in VITAL {
        ensure!(services.get(name).is_some_and(|it| it.id.is_some()), "weir-{name} is down");
    }
    let Credentials { token, certificate, .. } = ask(LocalCall::Credentials)?;
    let api = local_api(&token, &certificate);
    ensure!(api.get("/status")?["is_served"] == true, "not all sites are served");

    let filter = api.get("/filter")?;
    ensure!(filter["problem"].is_null(), "the packet filter does not work: {}", filter["problem"]);
    for (name, interface) in members(&filter["interfaces"]) {
        ensure!(
            !interface["backend"].is_null(),
            "{name} is not filtered: {}",
            interface["problem"]
        );
    }
    // A new kernel may give the ports other names.
    let reachable = super::menu::management_addresses(&api)?;
    ensure!(!reachable.is_empty(), "no management interface has an address");
    Ok(())
}
