//! What holds from one boot to the next.

use std::path::Path;
use std::{env, fs, io};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weir_config::System;
use weir_hardware::{Plan, Topology};

use crate::paths;

/// How the machine is used. The helper writes it before any other service starts.
#[derive(Clone, Deserialize, Serialize)]
pub struct Layout {
    /// When that was.
    pub booted: Timestamp,
    /// The settings then.
    pub system: System,
    /// What the machine had then, before DPDK took any port.
    pub topology: Topology,
    /// The one in force.
    pub plan: Plan,
    /// The ports that have the packet filter.
    pub outside: Vec<String>,
}

impl Layout {
    /// The present one.
    pub fn read() -> io::Result<Self> {
        let naming =
            |error| io::Error::other(format!("{}: {error}; is this the appliance?", paths::LAYOUT));
        Ok(serde_json::from_slice(&fs::read(paths::LAYOUT).map_err(naming)?)?)
    }
}

/// The version of the running image.
pub fn image_version() -> String {
    let release = fs::read_to_string("/usr/lib/os-release").unwrap_or_default();
    let version = release.lines().find_map(|line| line.strip_prefix("IMAGE_VERSION="));
    version.unwrap_or_default().trim_matches('"').to_owned()
}

/// The systemd credential of this name, if this service has been given it.
pub fn credential(name: &str) -> Option<Vec<u8>> {
    fs::read(Path::new(&env::var_os("CREDENTIALS_DIRECTORY")?).join(name)).ok()
}
