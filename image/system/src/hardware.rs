//! Applies a hardware plan.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use jiff::Timestamp;
use weir_config::{InterfaceRole, System};
use weir_hardware::{AUTO, Backend, Cpus, HugePages, Plan, Topology};
use weir_system::{Layout, paths};

use crate::tools::{PUBLIC, put, read, run, set, systemctl};

/// What could not be done at boot, a line each.
pub const FAULTS: &str = "/run/weir/hardware-faults";

/// Does what can be done only at boot. A step that fails costs speed, and keeps no site down.
pub fn lay_out(system: &System, topology: Topology) -> anyhow::Result<Layout> {
    let (mut plan, outside) = (plan(system, &topology)?, outside(system));
    if plan.backend == Backend::Dpdk
        && let Err(error) = hand_to_dpdk(&topology, &outside[0])
    {
        let auto = System { hardware_profile: AUTO.to_owned(), ..system.clone() };
        let misfit = format!("DPDK cannot have {}, so {AUTO} is used: {error:#}", outside[0]);
        plan = Plan { misfit: Some(misfit), ..self::plan(&auto, &topology)? };
    }
    let layout =
        Layout { booted: Timestamp::now(), system: system.clone(), topology, plan, outside };
    publish(&layout)?;

    let Plan { housekeeping, learner, workers, dpdk, huge_pages, sysctls, .. } = &layout.plan;
    let with_housekeeping = |cpus: &Cpus| cpus.union(housekeeping).copied().collect();
    let units = [
        ("init.scope", housekeeping.clone()),
        ("system.slice", housekeeping.clone()),
        ("weir-learner.service", learner.clone()),
        ("weir-nginx.service", with_housekeeping(workers)),
        ("weir-filter.service", with_housekeeping(dpdk)),
    ];
    let confine = |(unit, cpus): (&str, Cpus)| {
        run("systemctl", &["set-property", "--runtime", unit, &format!("AllowedCPUs={cpus}")])
            .map(drop)
    };
    let steps = (huge_pages.iter().map(reserve))
        .chain(
            sysctls
                .iter()
                .map(|(name, value)| set(format!("/proc/sys/{}", name.replace('.', "/")), value)),
        )
        .chain(units.into_iter().map(confine))
        .chain([size_queues(&layout)]);
    let faults: String =
        steps.filter_map(Result::err).map(|error| format!("{error:#}\n")).collect();
    put(FAULTS, &faults, PUBLIC)?;
    Ok(layout)
}

/// Moves XDP to the outside ports of `system`, which takes no reboot.
pub fn follow_outside(system: &System, mut layout: Layout) -> anyhow::Result<Layout> {
    let outside = outside(system);
    if layout.plan.backend == Backend::Dpdk || layout.outside == outside {
        return Ok(layout);
    }
    let wanted = plan(system, &layout.topology)?;
    layout.plan.queues = if is_same(&wanted, &layout.plan) { wanted.queues } else { [].into() };
    layout.outside = outside;
    publish(&layout)?;
    // A port that keeps its queues works all the same.
    _ = size_queues(&layout);
    systemctl("restart", "weir-filter")?;
    Ok(layout)
}

/// Whether a reboot with `system` would use the machine otherwise.
pub fn has_other_plan(system: &System, layout: &Layout) -> bool {
    let is_moved = outside(system) != layout.outside;
    let is_as_booted = system.hardware_profile == layout.system.hardware_profile
        && outside(system) == outside(&layout.system);
    let fits = |wanted| is_same(&wanted, &layout.plan) && wanted.profile == layout.plan.profile;
    is_moved || !is_as_booted && !plan(system, &layout.topology).is_ok_and(fits)
}

/// The port that DPDK has.
pub fn taken(layout: &Layout) -> Option<&str> {
    layout.outside.first().map(String::as_str).filter(|_| layout.plan.backend == Backend::Dpdk)
}

fn plan(system: &System, topology: &Topology) -> anyhow::Result<Plan> {
    let (name, profile) = system.profile().map_err(|problem| anyhow!(problem))?;
    Ok(Plan::new(name, &profile, topology, &outside(system)))
}

/// In all that is settled at boot.
fn is_same(one: &Plan, other: &Plan) -> bool {
    let Plan { profile, misfit, queues, .. } = other.clone();
    Plan { profile, misfit, queues, ..one.clone() } == *other
}

fn outside(system: &System) -> Vec<String> {
    let ports = system.with_role(InterfaceRole::Outside).flat_map(|it| system.ports_of(&it.name));
    BTreeSet::from_iter(ports).into_iter().map(str::to_owned).collect()
}

fn publish(layout: &Layout) -> anyhow::Result<()> {
    put(paths::LAYOUT, &serde_json::to_string(layout)?, PUBLIC).map(drop)
}

fn reserve(&HugePages { node, pages }: &HugePages) -> anyhow::Result<()> {
    let file =
        format!("/sys/devices/system/node/node{node}/hugepages/hugepages-2048kB/nr_hugepages");
    set(&file, pages)?;
    let found = read(file);
    ensure!(
        found.trim() == pages.to_string(),
        "node {node} has {} of {pages} huge pages",
        found.trim()
    );
    Ok(())
}

fn size_queues(Layout { plan, topology, .. }: &Layout) -> anyhow::Result<()> {
    let is_due = |(name, cpus): &(&String, &Vec<usize>)| {
        plan.backend == Backend::Xdp
            && topology.port(name).is_some_and(|it| it.queues != cpus.len())
    };
    plan.queues.iter().filter(is_due).try_for_each(|(name, cpus)| {
        run("ethtool", &["--set-channels", name, "combined", &cpus.len().to_string()]).map(drop)
    })
}

/// After an error, the kernel has the port.
fn hand_to_dpdk(topology: &Topology, port: &str) -> anyhow::Result<()> {
    let address =
        topology.port(port).and_then(|it| it.pci.as_ref()).context("it is no PCI port")?;
    let device = Path::new("/sys/bus/pci/devices").join(address);
    let has_driver = |name| fs::read_link(device.join("driver")).is_ok_and(|it| it.ends_with(name));
    run("modprobe", &["--all", "tun", "vhost_net", "vfio-pci"])?;
    // Mellanox's driver shares its ports with DPDK.
    if has_driver("mlx5_core") {
        run("modprobe", &["--all", "ib_uverbs", "mlx5_ib"])?;
    } else {
        let group = fs::read_dir(device.join("iommu_group/devices"));
        let members =
            group.context("it is behind no IOMMU: turn on VT-d in the firmware")?.flatten();
        let is_other_port = |it: &fs::DirEntry| {
            it.file_name() != **address
                && topology.port(&it.file_name().to_string_lossy()).is_some()
        };
        ensure!(members.filter(is_other_port).count() == 0, "another port shares its IOMMU group");
        let rebind = |driver: &str| {
            set(device.join("driver_override"), format!("{driver}\n"))?;
            // It fails if there is no driver.
            _ = set(device.join("driver/unbind"), address);
            set("/sys/bus/pci/drivers_probe", address)
        };
        if rebind("vfio-pci").is_err() || !has_driver("vfio-pci") {
            return rebind("").and(Err(anyhow!("vfio-pci refuses it")));
        }
    }
    // udev opens the new devices to the filter's user, who tries again until it has.
    _ = run("udevadm", &["settle"]);
    Ok(())
}
