//! How the appliance is.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_hardware::{Cpus, Plan, Topology};

/// How the appliance is.
#[derive(Deserialize, Serialize, ToSchema)]
#[schema(as = SystemStatus)]
pub struct Status {
    /// The running image's.
    pub version: String,
    /// The machine's.
    pub hostname: String,
    /// When it started.
    #[schema(value_type = String, format = DateTime)]
    pub booted: Timestamp,
    /// The load average of the last minute.
    pub load: f32,
    /// All of it.
    pub memory: Usage,
    /// Those that the plan has set aside.
    pub huge_pages: Usage,
    /// The state partition.
    pub disk: Usage,
    /// False on a medium without a state partition, where all is lost at a reboot.
    pub keeps_state: bool,
    /// Whether a time server has set the clock.
    pub has_time: bool,
    /// Each network interface but loopback.
    pub links: Vec<Link>,
    /// By name.
    pub services: BTreeMap<String, Unit>,
    /// The images on the disk.
    pub slots: Vec<Slot>,
    /// What the machine has.
    pub topology: Topology,
    /// How it is used.
    pub plan: Plan,
    /// The names of the built-in hardware profiles, each with what it is for.
    pub profiles: BTreeMap<String, String>,
    /// Whether the settings ask for another plan, which takes a reboot.
    pub has_other_plan: bool,
    /// What needs attention, by subject.
    pub problems: BTreeMap<String, String>,
}

/// How much of something is taken, in bytes.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct Usage {
    /// What is taken.
    pub used: u64,
    /// What there is.
    pub total: u64,
}

/// A network interface, as the kernel has it.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct Link {
    /// Its name.
    pub name: String,
    /// Its Ethernet address.
    pub mac: String,
    /// Whether it is on, and has a carrier.
    pub is_up: bool,
    /// Without the link-local ones.
    pub addresses: Vec<String>,
}

/// A service of systemd's.
#[derive(Deserialize, Serialize, ToSchema)]
#[schema(as = ServiceStatus)]
pub struct Unit {
    /// Its main process's id; none unless it is up.
    pub id: Option<u32>,
    /// How often it has been started again.
    pub failures: u32,
    /// All of its own.
    pub processes: Vec<Process>,
}

/// A process of a service.
#[derive(Deserialize, Serialize, ToSchema)]
#[schema(as = ServiceProcess)]
pub struct Process {
    /// The start of its command line.
    pub title: String,
    /// Where the kernel lets it run.
    pub cpus: Cpus,
}

/// An image on the disk.
#[derive(Debug, PartialEq, Deserialize, Serialize, ToSchema)]
pub struct Slot {
    /// Its version.
    pub version: String,
    /// How it has done.
    pub state: SlotState,
}

/// How an image has done.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SlotState {
    /// It was installed, or has passed its health check.
    Good,
    /// The next boot tries it.
    Waiting,
    /// It runs, and its health check is not over.
    OnTrial,
    /// Its boot or its health check has failed.
    Failed,
}
