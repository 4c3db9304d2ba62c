//! What a machine has.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Cpus, Invalid};

/// What a machine has.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Topology {
    /// The widest that its processors have.
    pub instructions: Instructions,
    /// Its NUMA nodes that have processors.
    pub nodes: Vec<Node>,
    /// Its network ports.
    #[serde(default)]
    pub ports: Vec<Port>,
}

/// Vector instructions. Hyperscan uses the widest that there are.
#[derive(
    Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd, Deserialize, Serialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Instructions {
    /// The least that Weir runs on.
    #[default]
    Ssse3,
    /// 256 bits.
    Avx2,
    /// 512 bits.
    Avx512,
}

/// A NUMA node.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NumaNode)]
pub struct Node {
    /// The kernel's.
    pub id: usize,
    /// That of its first core.
    pub socket: usize,
    /// Its memory.
    pub megabytes: u32,
    /// The SMT siblings of each physical core.
    pub cores: Vec<Cpus>,
}

/// A network port.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NetworkPort)]
pub struct Port {
    /// Its interface's name, or its PCI address while the kernel does not drive it.
    pub name: String,
    /// Its PCI address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pci: Option<String>,
    /// The node that it is attached to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<usize>,
    /// The receive queues that it has.
    pub queues: usize,
}

impl Topology {
    /// Reads what [`to_toml`](Self::to_toml) writes.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let topology: Self = toml::from_str(text)?;
        let (mut nodes, mut cpus) = (BTreeSet::new(), BTreeSet::new());
        Invalid::unless(!topology.nodes.is_empty(), "there is no node")?;
        for Node { id, cores, .. } in &topology.nodes {
            Invalid::unless(nodes.insert(id), format_args!("node {id} is there twice"))?;
            let is_whole = !cores.is_empty() && cores.iter().all(|core| !core.is_empty());
            Invalid::unless(
                is_whole,
                format_args!("node {id} needs cores, each with a processor"),
            )?;
            for cpu in cores.iter().flat_map(|core| core.iter()) {
                Invalid::unless(cpus.insert(cpu), format_args!("processor {cpu} is there twice"))?;
            }
        }
        Ok(topology)
    }

    /// As a file.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("TOML has a form for all of it")
    }

    /// By its name or its PCI address.
    pub fn port(&self, name: &str) -> Option<&Port> {
        self.ports.iter().find(|it| it.name == name || it.pci.as_deref() == Some(name))
    }

    pub(crate) fn sockets(&self) -> usize {
        BTreeSet::from_iter(self.nodes.iter().map(|it| it.socket)).len()
    }

    pub(crate) fn megabytes(&self) -> u64 {
        self.nodes.iter().map(|it| u64::from(it.megabytes)).sum()
    }
}

impl fmt::Display for Topology {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cores = || self.nodes.iter().flat_map(|it| &it.cores);
        let counts = [
            (self.sockets(), "socket"),
            (self.nodes.len(), "node"),
            (cores().count(), "core"),
            (cores().map(|it| it.len()).sum(), "thread"),
        ];
        for (count, noun) in counts {
            write!(out, "{count} {noun}{}, ", if count == 1 { "" } else { "s" })?;
        }
        write!(out, "{:.0} GB, {}", self.megabytes() as f64 / 1024.0, self.instructions)
    }
}

impl fmt::Display for Instructions {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Ssse3 => "SSSE3",
            Self::Avx2 => "AVX2",
            Self::Avx512 => "AVX-512",
        })
    }
}
