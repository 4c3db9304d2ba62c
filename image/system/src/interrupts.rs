//! Keeps each interrupt on the processors that the plan has for it.

use std::collections::BTreeMap;
use std::path::Path;

use weir_hardware::Cpus;
use weir_system::Layout;

use crate::tools::{names, read, set};

/// Drivers name the interrupt of a receive queue with one of these.
const QUEUE_WORDS: [&str; 4] = ["rx", "comp", "input", "fp-"];

/// The processors of each interrupt.
#[derive(Default, PartialEq)]
pub struct Placement(BTreeMap<u32, Cpus>);

impl Placement {
    /// Call it again and again: a driver asks for its interrupts only when its port comes up.
    pub fn renew(&mut self, layout: &Layout) {
        let wanted = Self::of(Path::new("/sys"), layout);
        if wanted != *self {
            for (interrupt, cpus) in &wanted.0 {
                // The kernel places some itself, such as those of NVMe, and refuses this.
                _ = set(format!("/proc/irq/{interrupt}/smp_affinity_list"), cpus);
            }
            *self = wanted;
        }
    }

    fn of(sys: &Path, Layout { plan, topology, .. }: &Layout) -> Self {
        let numbers = |folder| names(folder).into_iter().filter_map(|it| it.parse::<u32>().ok());
        let user =
            |it: u32| read(sys.join(format!("kernel/irq/{it}/actions"))).trim().to_lowercase();
        let in_use = numbers(sys.join("kernel/irq")).filter(|&it| !user(it).is_empty());
        let mut all = BTreeMap::from_iter(in_use.map(|it| (it, plan.housekeeping.clone())));
        for (port, cpus) in &plan.queues {
            let Some(address) = topology.port(port).and_then(|it| it.pci.as_ref()) else {
                continue;
            };
            let own = numbers(sys.join(format!("bus/pci/devices/{address}/msi_irqs")));
            let is_queue = |&it: &u32| QUEUE_WORDS.iter().any(|word| user(it).contains(word));
            let mut queues = Vec::from_iter(own.filter(is_queue));
            queues.sort_unstable();
            all.extend(
                queues.into_iter().zip(cpus.iter().cycle().map(|&cpu| Cpus::from_iter([cpu]))),
            );
        }
        Self(all)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use weir_hardware::{Plan, Profile, Topology};

    use super::*;

    #[test]
    fn the_outside_queues_go_to_workers_and_all_else_to_housekeeping() {
        let sys = tempfile::tempdir().unwrap();
        let users = [
            (8, "i40e-0000:3b:00.0:misc"),
            (9, "i40e-wan-TxRx-0"),
            (10, "i40e-wan-TxRx-1"),
            (11, "eno1-TxRx-0"),
        ];
        for (number, user) in users {
            let folder = sys.path().join(format!("kernel/irq/{number}"));
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("actions"), user).unwrap();
        }
        for number in 8..=10 {
            fs::create_dir_all(
                sys.path().join(format!("bus/pci/devices/0000:3b:00.0/msi_irqs/{number}")),
            )
            .unwrap();
        }
        let topology = Topology::parse(
            r#"instructions = "avx2"
            nodes = [{ id = 0, socket = 0, megabytes = 8192, cores = ["0", "1", "2", "3"] }]
            ports = [{ name = "wan", pci = "0000:3b:00.0", queues = 4 }]"#,
        )
        .unwrap();
        let outside = vec!["wan".to_owned()];
        let plan = Plan::new("vm", &Profile::built_in("vm").unwrap(), &topology, &outside);
        let layout = Layout {
            booted: Default::default(),
            system: Default::default(),
            topology,
            plan,
            outside,
        };
        let placed = Placement::of(sys.path(), &layout).0.into_values().map(|it| it.to_string());
        assert_eq!(Vec::from_iter(placed), ["0", "2", "3", "0"]);
    }
}
