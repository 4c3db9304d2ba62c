//! Finds out how the appliance is.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;
use weir_hardware::Profile;
use weir_system::{Layout, Link, Process, SlotState, Status, Unit, Usage, image_version};

use crate::tools::{field, read, run};
use crate::{configure, hardware, update};

const SERVICES: [&str; 6] = ["api", "filter", "learner", "nginx", "snmp", "ssh"];
const TMPFS_MAGIC: u64 = 0x0102_1994;

pub fn status() -> anyhow::Result<Status> {
    let (layout, memory, disk) =
        (Layout::read()?, read("/proc/meminfo"), rustix::fs::statfs("/var")?);
    let count = |name| field(&memory, name).parse::<u64>().unwrap_or_default();
    let usage = |total: u64, free, unit| Usage {
        used: total.saturating_sub(free) * unit,
        total: total * unit,
    };
    let system = configure::in_force(&layout);
    let lost = Vec::from_iter(configure::lost_ports(&system, &layout)).join(", ");
    let mut status = Status {
        version: image_version(),
        hostname: read("/proc/sys/kernel/hostname").trim().to_owned(),
        booted: layout.booted,
        load: field(&read("/proc/loadavg"), "").parse().unwrap_or_default(),
        memory: usage(count("MemTotal:"), count("MemAvailable:"), 1 << 10),
        huge_pages: usage(count("HugePages_Total:"), count("HugePages_Free:"), 2 << 20),
        disk: usage(disk.f_blocks, disk.f_bavail, disk.f_bsize as u64),
        keeps_state: disk.f_type as u64 != TMPFS_MAGIC,
        has_time: Path::new("/run/systemd/timesync/synchronized").exists(),
        links: links()?,
        services: services()?,
        slots: update::slots(),
        profiles: Profile::all().map(|(name, it)| (name.to_owned(), it.description)).collect(),
        has_other_plan: hardware::has_other_plan(&system, &layout),
        topology: layout.topology,
        plan: layout.plan,
        problems: BTreeMap::new(),
    };
    status.problems = problems(&status, &lost);
    Ok(status)
}

fn problems(status: &Status, lost_ports: &str) -> BTreeMap<String, String> {
    let faults = Vec::from_iter(read(hardware::FAULTS).lines().map(str::to_owned)).join("; ");
    let failed = status.slots.iter().find(|it| it.state == SlotState::Failed);
    let is_full = status.disk.used > status.disk.total / 10 * 9;
    let all = [
        ("ports", (!lost_ports.is_empty()).then(|| format!("the machine no longer has {lost_ports}"))),
("profile", status.plan.misfit.clone()),
        ("hardware", Some(faults).filter(|it| !it.is_empty())),
        (
            "update",
            failed
                .map(|it| format!("version {} has failed, so {} runs", it.version, status.version)),
        ),
        ("disk", is_full.then(|| "the state partition is over 90% full".to_owned())),
        (
            "medium",
            (!status.keeps_state).then(|| "there is no usable state partition, so all is lost at a reboot: install to a disk".to_owned()),
        ),
    ];
    all.into_iter().filter_map(|(subject, problem)| Some((subject.to_owned(), problem?))).collect()
}

fn links() -> anyhow::Result<Vec<Link>> {
    let all: Vec<Value> = serde_json::from_str(&run("ip", &["-json", "address"])?)?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let link = |link: &Value| {
        let addresses = link["addr_info"].as_array().into_iter().flatten();
        let addresses = addresses.filter(|it| it["scope"] != "link");
        Link {
            name: text(&link["ifname"]),
            mac: text(&link["address"]),
            is_up: link["flags"].as_array().is_some_and(|it| it.contains(&"LOWER_UP".into())),
            addresses: addresses
                .map(|it| format!("{}/{}", text(&it["local"]), it["prefixlen"]))
                .collect(),
        }
    };
    Ok(all.iter().filter(|it| it["ifname"] != "lo").map(link).collect())
}

pub fn services() -> anyhow::Result<BTreeMap<String, Unit>> {
    let units = SERVICES.map(|name| format!("weir-{name}"));
    let mut arguments = vec!["show", "--property=ActiveState,ControlGroup,MainPID,NRestarts"];
    arguments.extend(units.iter().map(String::as_str));
    let shown = run("systemctl", &arguments)?;
    let unit = |text: &str| {
        let group = Some(field(text, "ControlGroup=")).filter(|it| !it.is_empty());
        let members =
            group.map(|it| read(format!("/sys/fs/cgroup{it}/cgroup.procs"))).unwrap_or_default();
        Unit {
            id: field(text, "MainPID=")
                .parse()
                .ok()
                .filter(|_| field(text, "ActiveState=") == "active"),
            failures: field(text, "NRestarts=").parse().unwrap_or_default(),
            processes: members.lines().filter_map(process).collect(),
        }
    };
    Ok(SERVICES.map(str::to_owned).into_iter().zip(shown.split("\n\n").map(unit)).collect())
}

fn process(id: &str) -> Option<Process> {
    let cpus = field(&read(format!("/proc/{id}/status")), "Cpus_allowed_list:").parse().ok()?;
    let line = read(format!("/proc/{id}/cmdline")).replace('\0', " ");
    let mut words = line.split_whitespace();
    let program = words.next()?.rsplit('/').next()?;
    let rest = words.take_while(|word| word.chars().all(char::is_alphabetic));
    Some(Process { title: Vec::from_iter([program].into_iter().chain(rest)).join(" "), cpus })
}
