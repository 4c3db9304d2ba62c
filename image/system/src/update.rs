//! Writes an update to the other slot. systemd-boot tries it once, and returns to this one unless
//! the health check has blessed it.

use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};
use weir_system::{Slot, SlotState, image_version};

use crate::tools::{names, run};
use crate::{OWN_STATE, bundle, disks};

const KERNELS: &str = "/boot/EFI/Linux";
const PUBLIC_KEY: &str = "/usr/share/weir/update.pub";
const SYSUPDATE: &str = "/usr/lib/systemd/systemd-sysupdate";

pub fn slots() -> Vec<Slot> {
    let running = image_version();
    names(KERNELS).iter().filter_map(|name| slot(name, &running)).collect()
}

/// A kernel that has yet to prove itself has `+LEFT-DONE` in its name, with its tries.
fn slot(kernel: &str, running: &str) -> Option<Slot> {
    let name = kernel.strip_prefix("weir_")?.strip_suffix(".efi")?;
    let (version, state) = match name.split_once('+') {
        None => (name, SlotState::Good),
        Some((version, _)) if version == running => (version, SlotState::OnTrial),
        Some((version, tries)) if tries.starts_with('0') => (version, SlotState::Failed),
        Some((version, _)) => (version, SlotState::Waiting),
    };
    Some(Slot { version: version.to_owned(), state })
}

/// Returns its version.
pub fn install(bundle: impl Read) -> anyhow::Result<String> {
    // The files in sysupdate.d name it too.
    let folder = Path::new(OWN_STATE).join("update");
    let clear = || _ = fs::remove_dir_all(&folder);
    clear();
    fs::create_dir(&folder)?;
    let key = fs::read(PUBLIC_KEY).context(PUBLIC_KEY)?;
    let outcome = bundle::unpack(bundle, &key, &folder, admit).and_then(write);
    clear();
    outcome
}

fn admit(version: &str) -> anyhow::Result<()> {
    let running = image_version();
    let is_newer = run("systemd-analyze", &["compare-versions", version, "gt", &running]).is_ok();
    ensure!(is_newer, "the bundle has version {version}, which is not newer than {running}");
    let is_on_trial = slots().iter().any(|it| it.state == SlotState::OnTrial);
    ensure!(!is_on_trial, "version {running} has not passed its health check yet: try again later");
    Ok(())
}

fn write(version: String) -> anyhow::Result<String> {
    // Whatever the other slot holds, it must not be booted while it is written.
    let running = image_version();
    withdraw(|slot| slot.version != running)?;
    disks::free_slot(&version)?;
    run(SYSUPDATE, &["update", &version])?;
    let wanted = Slot { version, state: SlotState::Waiting };
    ensure!(slots().contains(&wanted), "systemd-sysupdate has written no kernel");
    Ok(wanted.version)
}

/// Removes the kernels of these slots, so that they are never booted.
pub fn withdraw(is_unwanted: impl Fn(Slot) -> bool) -> anyhow::Result<()> {
    let running = image_version();
    for name in names(KERNELS) {
        if slot(&name, &running).is_some_and(&is_unwanted) {
            fs::remove_file(Path::new(KERNELS).join(name))?;
        }
    }
    rustix::fs::sync();
    Ok(())
}

#[test]
fn a_kernel_tells_how_its_slot_has_done() {
    use SlotState::*;
    let kernels = ["weir_1.efi", "weir_2+0-1.efi", "weir_3+1-0.efi", "weir_3+0-1.efi", "other.efi"];
    let states = kernels.map(|it| slot(it, "2").map(|it| it.state));
    assert_eq!(states, [Some(Good), Some(OnTrial), Some(Waiting), Some(Failed), None]);
}
