//! Runs the packet filter, with XDP or with DPDK, and does what is asked on its socket.
//!
//! Both back ends outlive this process, and the next one takes them over without a gap.
//!
//! This crate must not know the configuration, or why anyone is banned.

mod dpdk;
mod server;
pub mod xdp;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use weir_filter::protocol::Attachment;
use weir_filter::{BanTable, Counters, Tables};

pub use dpdk::stop_forwarder;
pub use server::{Server, detach};

/// The name of the socket, in the loader's folder.
pub const SOCKET: &str = "control";

/// What a loader is started with.
#[derive(Clone, Debug)]
pub struct Options {
    /// For its socket and its working files. It should not outlast the machine's uptime.
    pub folder: PathBuf,
    /// A folder on a BPF file system. If it is on none, one is mounted there.
    pub pins: PathBuf,
    /// The names of the interfaces to filter. DPDK takes one, or a PCI address.
    pub outside: Vec<String>,
    /// Without it, XDP.
    pub dpdk: Option<Dpdk>,
}

/// How the DPDK forwarder runs.
#[derive(Clone, Debug)]
pub struct Dpdk {
    /// `weir-dpdk`.
    pub program: PathBuf,
    /// The processors that it polls on.
    pub cores: Vec<usize>,
}

/// Why the filter cannot run, or not as it is asked to.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This process may not use BPF.
    #[error(
        "the kernel does not let this user {0}: it takes root, or CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN"
    )]
    Forbidden(&'static str),
    /// The kernel cannot do it.
    #[error("the kernel refuses to {0}: {1}")]
    Refused(&'static str, String),
    /// A file is in the way, or out of reach.
    #[error("cannot use {}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    /// A folder has one loader at a time.
    #[error("another weir filter uses {}", .0.display())]
    Taken(PathBuf),
    /// The forwarder has one outside port.
    #[error("DPDK takes one outside port, and {0} are named")]
    Ports(usize),
}

impl Error {
    fn at(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |error| Self::File(path.into(), error)
    }
}

type Ports = BTreeMap<String, Result<Attachment, String>>;

trait Backend {
    fn bans(&self) -> &BanTable;

    /// Has each packet from the next [`tend`](Self::tend) on judged by these. After an error, the
    /// old ones still apply.
    fn follow(&mut self, tables: &Tables) -> Result<(), Error>;

    /// Filters each outside port that it can, and says how they are.
    fn tend(&mut self) -> Ports;

    fn packets(&self) -> Counters;
}
