//! The machine's disks: installing to another, and freeing a slot of its own.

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
    partlabel: Option<String>,
    partn: Option<u32>,
    #[serde(default)]
    children: Vec<Device>,
}

impl Device {
    fn is_in_use(&self) -> bool {
        self.mountpoint.is_some() || self.children.iter().any(Self::is_in_use)
    }
}

fn devices() -> anyhow::Result<Vec<Device>> {
    let columns = "--output=NAME,SIZE,MODEL,SERIAL,TYPE,RO,MOUNTPOINT,PARTLABEL,PARTN";
    Ok(serde_json::from_str::<Listing>(&run("lsblk", &["--json", "--bytes", columns])?)?
        .blockdevices)
}

/// Marks the partitions of `version` as empty. systemd-sysupdate would take them for written.
pub fn free_slot(version: &str) -> anyhow::Result<()> {
    let labels = [format!("weir_{version}"), format!("weir_{version}_verity")];
    for own in devices()?.iter().filter(|it| it.is_in_use()) {
        let slot = own
            .children
            .iter()
            .filter(|it| it.partlabel.as_ref().is_some_and(|it| labels.contains(it)));
        for number in slot.filter_map(|it| it.partn) {
            let disk = format!("/dev/{}", own.disk.name);
            run(
                "sfdisk",
                &[
                    "--no-reread",
                    "--no-tell-kernel",
                    "--part-label",
                    &disk,
                    &number.to_string(),
                    "_empty",
                ],
            )?;
        }
    }
    Ok(())
}

/// Those that are large enough, but for the one that the machine runs from.
pub fn list() -> anyhow::Result<Vec<Disk>> {
    let is_fit =
        |it: &Device| it.r#type == "disk" && !it.ro && !it.is_in_use() && it.disk.size >= SMALLEST;
    Ok(devices()?.into_iter().filter(is_fit).map(|it| it.disk).collect())
}

pub fn install(disk: &Disk) -> anyhow::Result<()> {
    ensure!(list()?.contains(disk), "{} is not the disk that it was", disk.name);
    let device = format!("/dev/{}", disk.name);
    let definitions = "--definitions=/usr/lib/weir/install.d";
    run("systemd-repart", &[definitions, "--empty=force", "--seed=random", "--dry-run=no", &device])
        .map(drop)
}
