//! Reads a machine's topology from `/sys` and `/proc`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fs, io};

use crate::{Cpus, Instructions, Node, Port, Topology};

/// The class of a PCI device that is an Ethernet controller.
const ETHERNET: &str = "0x0200";

impl Topology {
    /// That of the machine whose `/sys` and `/proc` are under `root`.
    pub fn detect(root: &Path) -> io::Result<Self> {
        let (system, proc) = (root.join("sys/devices/system"), root.join("proc"));
        let online: Cpus =
            fs::read_to_string(system.join("cpu/online"))?.parse().map_err(io::Error::other)?;
        let node = |id, cpus: Cpus, meminfo: PathBuf| {
            let about = |cpu, file| system.join(format!("cpu/cpu{cpu}/topology/{file}"));
            let cpus: Cpus = cpus.intersection(&online).copied().collect();
            let core = |&cpu: &usize| {
                let siblings: Cpus = value(about(cpu, "thread_siblings_list")).unwrap_or_default();
                siblings.intersection(&cpus).copied().chain([cpu]).collect()
            };
            Some(Node {
                id,
                socket: value(about(*cpus.first()?, "physical_package_id")).unwrap_or_default(),
                megabytes: megabytes(&meminfo),
                cores: BTreeSet::<Cpus>::from_iter(cpus.iter().map(core)).into_iter().collect(),
            })
        };
        let mut nodes: Vec<_> = (entries(&system.join("node")).into_iter())
            .filter_map(|(name, it)| {
                node(
                    name.strip_prefix("node")?.parse().ok()?,
                    value(it.join("cpulist"))?,
                    it.join("meminfo"),
                )
            })
            .collect();
        nodes.sort_by_key(|it| it.id);
        if nodes.is_empty() {
            nodes.push(
                node(0, online.clone(), proc.join("meminfo"))
                    .ok_or(io::Error::other("no processor is online"))?,
            );
        }

        let cpuinfo = fs::read_to_string(proc.join("cpuinfo"))?;
        let has = |flag| cpuinfo.split_whitespace().any(|it| it == flag);
        let widest = [("avx512bw", Instructions::Avx512), ("avx2", Instructions::Avx2)];
        let instructions =
            widest.into_iter().find(|it| has(it.0)).map(|it| it.1).unwrap_or_default();
        Ok(Self { instructions, nodes, ports: ports(&root.join("sys")) })
    }
}

/// Each interface but loopback, and each Ethernet controller that has none.
fn ports(sys: &Path) -> Vec<Port> {
    let devices = entries(&sys.join("bus/pci/devices")).into_iter();
    let controllers: Vec<_> = devices
        .filter(|(_, it)| {
            value::<String>(it.join("class")).is_some_and(|it| it.starts_with(ETHERNET))
        })
        .collect();
    let interfaces = entries(&sys.join("class/net"))
        .into_iter()
        .filter(|(name, it)| name != "lo" && it.is_dir());
    let mut ports = Vec::from_iter(interfaces.map(|(name, interface)| {
        // A virtio interface is one device further down.
        let device = interface.join("device").canonicalize().unwrap_or_default();
        let controller =
            controllers.iter().find(|(address, _)| device.iter().any(|it| it == &**address));
        let queues = entries(&interface.join("queues"))
            .iter()
            .filter(|(it, _)| it.starts_with("rx-"))
            .count();
        let node = controller.and_then(|(_, it)| value(it.join("numa_node")));
        Port {
            name,
            pci: controller.map(|(address, _)| address.clone()),
            node,
            queues: queues.max(1),
        }
    }));
    for (address, device) in controllers {
        if ports.iter().all(|it| it.pci.as_ref() != Some(&address)) {
            ports.push(Port {
                name: address.clone(),
                pci: Some(address),
                node: value(device.join("numa_node")),
                queues: 1,
            });
        }
    }
    ports
}

fn megabytes(meminfo: &Path) -> u32 {
    let text = fs::read_to_string(meminfo).unwrap_or_default();
    let kilobytes = text.split_whitespace().skip_while(|&it| it != "MemTotal:").nth(1);
    kilobytes.and_then(|it| it.parse::<u64>().ok()).map_or(0, |it| (it >> 10) as u32)
}

fn value<T: FromStr>(file: PathBuf) -> Option<T> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}

/// By name.
fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries =
        Vec::from_iter(all.map(|it| (it.file_name().to_string_lossy().into_owned(), it.path())));
    entries.sort();
    entries
}
