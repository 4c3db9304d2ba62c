//! The health check of an update's first boot. If it fails, the machine returns to the other slot.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::ensure;
use weir_config::Interface;
use weir_system::{Call, Status};

use super::local::{api, ask_usual, management_addresses, system};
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

        let status = ask_usual::<Status>(Call::Status);
        status.iter().try_for_each(has_hope)?;
        match status.and_then(|it| check(&it)) {
            Ok(()) => well_since = well_since.or(Some(Instant::now())),
            Err(error) if start.elapsed() > PATIENCE => return Err(error),
            Err(_) => well_since = None,
        }
    }
    Ok(())
}

/// Fails on what no wait will mend.
fn has_hope(Status { services, keeps_state, .. }: &Status) -> anyhow::Result<()> {
    ensure!(keeps_state, "the state partition is not mounted");
    for name in VITAL {
        ensure!(
            services.get(name).is_none_or(|it| it.failures <= MOST_FAILURES),
            "weir-{name} keeps failing"
        );
    }
    Ok(())
}

fn check(status: &Status) -> anyhow::Result<()> {
    let services = &status.services;
    for name in VITAL {
        ensure!(services.get(name).is_some_and(|it| it.id.is_some()), "weir-{name} is down");
    }
    let api = api()?;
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
    let system = system(&api)?;
    for Interface { name, .. } in &system.interfaces {
        let is_there =
            status.links.iter().any(|it| it.name == *name) || status.plan.queues.contains_key(name);
        ensure!(is_there, "there is no interface {name}");
    }
    ensure!(
        !management_addresses(&system, status).is_empty(),
        "no management interface has an address"
    );
    Ok(())
}
