//! `weir filter`: the packet filter's loader, which is the only process that needs to use BPF.

use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use weir_filter::KERNEL_PORT;
use weir_filter::protocol::{Attachment, Reply};
use weir_filter_loader::{Dpdk, Options, Server};
use weir_hardware::{Backend, Plan};
use weir_system::notify;

use crate::run::say;
use crate::{hardware, installation};

/// Where a loader works unless it is told otherwise.
pub const FOLDER: &str = "/run/weir-filter";
const FORWARDER: &str = "weir-dpdk";
const PINS: &str = "pins";
/// Those of weir-filter.service.
const PACKAGED_PINS: &str = "/sys/fs/bpf/weir";

#[derive(clap::Args)]
pub struct Args {
    /// An interface that faces the clients; it can be repeated. With DPDK one, or its PCI address
    #[arg(long, value_name = "INTERFACE", required_unless_present = "detach")]
    outside: Vec<String>,
    /// The profile, by name or file, that chooses XDP or DPDK and its cores [default: XDP]
    #[arg(long, value_name = "PROFILE")]
    hardware_profile: Option<String>,
    /// For its socket, `control`, and its working files
    #[arg(long, value_name = "DIR", default_value = FOLDER)]
    folder: PathBuf,
    /// Where the XDP program and its maps are pinned [default: `pins` in the folder]
    #[arg(long, value_name = "DIR")]
    pins: Option<PathBuf>,
    /// End the filtering that an earlier one has left running, and exit
    #[arg(long, conflicts_with_all = ["outside", "hardware_profile"])]
    detach: bool,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let folder = path::absolute(args.folder)?;
    if args.detach {
        let mut was_any = false;
        for pins in args.pins.map_or_else(|| usual_pins(&folder), |it| vec![it]) {
            was_any |= weir_filter_loader::detach(&folder, &pins)?;
        }
        println!("{}", if was_any { "The filter is off." } else { "No filter was running." });
        return Ok(ExitCode::SUCCESS);
    }
    let pins = args.pins.unwrap_or_else(|| folder.join(PINS));
    let plan = args.hardware_profile.map(|it| hardware::plan(&it, &args.outside)).transpose()?;
    serve(folder, pins, args.outside, plan).map(|()| ExitCode::SUCCESS)
}

/// Returns only if it cannot start.
pub fn serve(
    folder: PathBuf,
    pins: PathBuf,
    outside: Vec<String>,
    plan: Option<Plan>,
) -> anyhow::Result<()> {
    let dpdk = plan.filter(|plan| plan.backend == Backend::Dpdk).map(|plan| Dpdk {
        // If it is missing, the attempt to run it says so, where the API sees that.
        program: installation::find(FORWARDER).unwrap_or_else(|wanted| wanted),
        cores: plan.dpdk.into_iter().collect(),
    });
    let server = Server::open(Options { folder, pins, outside, dpdk })?;
    notify::ready();
    let mut told = BTreeSet::new();
    server.run(|reply| {
        notify::alive();
        let lines = describe(reply);
        lines.difference(&told).for_each(|line| say(format_args!("{line}")));
        told = lines;
    })
}

/// Where a loader with this folder may have left its program.
pub fn usual_pins(folder: &Path) -> Vec<PathBuf> {
    let packaged = (folder == Path::new(FOLDER)).then(|| PACKAGED_PINS.into());
    [folder.join(PINS)].into_iter().chain(packaged).collect()
}

fn describe(reply: &Reply) -> BTreeSet<String> {
    let port = |(name, state): (&String, &Result<Attachment, String>)| match state {
        Ok(Attachment::Native) => format!("{name} is filtered by XDP"),
        Ok(Attachment::Generic) => format!(
            "{name} is filtered by generic XDP, which is slower: its driver refuses native XDP"
        ),
        Ok(Attachment::VirtioUser) => format!(
            "{name} is filtered by DPDK, and reaches the kernel as {KERNEL_PORT}, through virtio-user"
        ),
        Ok(Attachment::Tap) => format!(
            "{name} is filtered by DPDK, and reaches the kernel as {KERNEL_PORT}, through tap"
        ),
        Err(cause) => format!("{name} is not filtered: {cause}"),
    };
    match reply {
        Ok(status) => status.ports.iter().map(port).collect(),
        Err(cause) => BTreeSet::from([format!("nothing is filtered: {cause}")]),
    }
}
