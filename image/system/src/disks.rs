//! Installs the running image to a disk.

use anyhow::ensure;
use serde::Deserialize;
use weir_system::Disk;

use crate::tools::run;

/// Two slots, the boot partition, and the least state partition.
const SMALLEST: u64 = 7 << 30;

#[derive(Deserialize)]
struct Listing {
    blockdevices: Vec<Device>,
}

#[derive(Deserialize)]
struct Device {
    #[serde(flatten)]
    disk: Disk,
    r#type: String,
    ro: bool,
    mountpoint: Option<String>,
    #[serde(default)]
    children: Vec<Device>,
}

impl Device {
    fn is_in_use(&self) -> bool {
        self.mountpoint.is_some() || self.children.iter().any(Self::is_in_use)
    }
}

/// Those that are large enough, but for the one that the machine runs from.
pub fn list() -> anyhow::Result<Vec<Disk>> {
    let columns = "--output=NAME,SIZE,MODEL,SERIAL,TYPE,RO,MOUNTPOINT";
    let Listing { blockdevices } =
        serde_json::from_str(&run("lsblk", &["--json", "--bytes", columns])?)?;
    let is_fit =
        |it: &Device| it.r#type == "disk" && !it.ro && !it.is_in_use() && it.disk.size >= SMALLEST;
    Ok(blockdevices.into_iter().filter(is_fit).map(|it| it.disk).collect())
}

pub fn install(disk: &Disk) -> anyhow::Result<()> {
    ensure!(list()?.contains(disk), "{} is not the disk that it was", disk.name);
    let device = format!("/dev/{}", disk.name);
    let definitions = "--definitions=/usr/lib/weir/install.d";
    run("systemd-repart", &[definitions, "--empty=force", "--seed=random", "--dry-run=no", &device])
        .map(drop)
}
