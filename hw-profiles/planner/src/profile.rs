//! How a kind of machine is to be used. The comments are the descriptions in `schema.json`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Instructions, Invalid};

/// The name of the profile that fits every machine.
pub const AUTO: &str = "auto";

const BUILT_IN: [(&str, &str); 6] = [
    (AUTO, include_str!("../../auto.toml")),
    ("vm", include_str!("../../vm.toml")),
    ("xeon-small", include_str!("../../xeon-small.toml")),
    ("xeon-1s", include_str!("../../xeon-1s.toml")),
    ("xeon-2s", include_str!("../../xeon-2s.toml")),
    ("xeon-dpdk", include_str!("../../xeon-dpdk.toml")),
];

/// How a kind of machine is to be used.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// The machines that it is for.
    pub description: String,
    #[schema(inline)]
    pub(crate) filter: Backend,
    #[schema(inline)]
    pub(crate) needs: Needs,
    #[schema(inline)]
    pub(crate) cores: Cores,
    #[schema(inline)]
    pub(crate) huge_pages: Memory,
    /// Laid over those of the profile `auto`. Quote their names.
    pub(crate) sysctls: BTreeMap<String, String>,
}

/// What the packet filter runs in.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = FilterKind)]
pub enum Backend {
    /// The kernel.
    #[default]
    Xdp,
    /// A forwarder that owns the outside port.
    Dpdk,
}

/// What a machine must have. One that lacks it gets the profile `auto`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Needs {
    /// Exactly so many sockets.
    pub sockets: Option<usize>,
    /// At least so many cores.
    pub cores: usize,
    /// At least so much memory, less the tenth that firmware and kernel may take.
    pub gigabytes: u32,
    #[schema(inline)]
    pub instructions: Instructions,
}

/// The cores that are set aside. nginx's workers get all others.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cores {
    /// For the system, the API, and the interrupts of all but the outside ports. With 0 these share
    /// the first worker's. Without it, by the size of the machine.
    pub housekeeping: Option<usize>,
    /// For the learner and the verifier. With 0 they share housekeeping's. Without it, by the size of
    /// the machine.
    pub learner: Option<usize>,
    /// For the DPDK forwarder, on the outside port's node. It leaves their siblings idle.
    pub dpdk: usize,
    #[schema(inline)]
    pub siblings: Siblings,
}

/// What becomes of a core's further threads: they run `workers` too, they stay `idle`, or each is
/// a `separate` core, as in a virtual machine.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Siblings {
    #[default]
    Workers,
    Idle,
    Separate,
}

/// The memory that is set aside in pages of 2 MB. Together it may take a quarter of a node's.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Memory {
    /// For the learner's snapshots, on its node. Without it, by the size of the machine.
    pub learner_megabytes: Option<u32>,
    /// For the DPDK forwarder, on its node.
    pub dpdk_megabytes: u32,
}

impl Profile {
    /// The built-in ones, with their names.
    pub fn all() -> impl Iterator<Item = (&'static str, Self)> {
        BUILT_IN.into_iter().map(|(name, text)| (name, Self::parse(text).expect("a test reads it")))
    }

    /// The built-in one of this name.
    pub fn built_in(name: &str) -> Option<Self> {
        Self::all().find(|(it, _)| *it == name).map(|(_, profile)| profile)
    }

    /// Reads a profile's file.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let profile: Self = toml::from_str(text)?;
        let Self { filter, cores, huge_pages, sysctls, .. } = &profile;
        match filter {
            Backend::Dpdk => {
                Invalid::unless(cores.dpdk > 0, "`filter = \"dpdk\"` needs `cores.dpdk`")?
            }
            Backend::Xdp => Invalid::unless(
                cores.dpdk == 0 && huge_pages.dpdk_megabytes == 0,
                "`cores.dpdk` and `huge_pages.dpdk_megabytes` need `filter = \"dpdk\"`",
            )?,
        }
        for (name, value) in sysctls {
            // Others can name a program for the kernel to run.
            let rest = name.strip_prefix("net.").or(name.strip_prefix("vm.")).unwrap_or_default();
            let is_word = |it: &str| {
                !it.is_empty()
                    && it.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it))
            };
            Invalid::unless(
                rest.split('.').all(is_word),
                format_args!("`{name}` is no sysctl under `net.` or `vm.`"),
            )?;
            Invalid::unless(
                value.split(' ').all(is_word),
                format_args!("`{}` is no value for {name}", value.escape_debug()),
            )?;
        }
        Ok(profile)
    }
}
