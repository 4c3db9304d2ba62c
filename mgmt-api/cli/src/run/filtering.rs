//! The packet filter of an instance: a loader of its own, or one that runs by itself.

use std::path::{self, PathBuf};
use std::process::Stdio;

use anyhow::ensure;
use rustix::process::geteuid;
use weir_filter::protocol::{Request, ask};
use weir_filter_loader::{SOCKET, stop_forwarder, xdp};

use super::run_dir::RunDir;
use super::say;
use super::service::{self, Service};
use crate::{filter, hardware};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Drop bad packets on this interface, which takes root; it can be repeated
    #[arg(long, value_name = "INTERFACE")]
    outside: Vec<String>,
    /// The profile, by name or file, that chooses XDP or DPDK for that [default: XDP]
    #[arg(long, value_name = "PROFILE", requires = "outside")]
    hardware_profile: Option<String>,
    /// Instead, use the `weir filter` that has this socket, such as /run/weir-filter/control
    #[arg(long, value_name = "FILE", conflicts_with = "outside")]
    filter_socket: Option<PathBuf>,
}

/// When dropped, it stops any forwarder, which would keep its cores busy. XDP stays, so that a
/// restart leaves no gap.
#[derive(Default)]
pub struct Filtering {
    /// Where the API finds the loader.
    pub socket: Option<PathBuf>,
    /// With its folder.
    own: Option<(Service, PathBuf)>,
}

impl Filtering {
    pub fn prepare(args: &Args, run_dir: &RunDir) -> anyhow::Result<Self> {
        if args.outside.is_empty() {
            let is_left =
                || filter::usual_pins(filter::FOLDER.as_ref()).iter().any(|it| xdp::is_pinned(it));
            if args.filter_socket.is_none() && is_left() {
                say(format_args!(
                    "warning: an XDP filter is in force that this instance does not control; give --outside, or end it with `weir filter --detach`"
                ));
            }
            return Ok(Self {
                socket: args.filter_socket.as_ref().map(path::absolute).transpose()?,
                own: None,
            });
        }
        args.hardware_profile.iter().try_for_each(|it| hardware::profile(it).map(drop))?;
        // Without root the loader still runs, and tells the API what it lacks.
        let folder = if geteuid().is_root() {
            filter::FOLDER.into()
        } else {
            run_dir.short_path().join("filter")
        };
        let socket = folder.join(SOCKET);
        let is_free = ask(&socket, &Request::Status).is_err();
        ensure!(
            is_free,
            "a weir filter runs already: stop it, or give --filter-socket {}",
            socket.display()
        );

        let mut command = service::command("filter")?;
        command.arg("--folder").arg(&folder).stdin(Stdio::null());
        command.args(args.outside.iter().map(|name| format!("--outside={name}")));
        command.args(args.hardware_profile.iter().map(|it| format!("--hardware-profile={it}")));
        let loader = Service::of("filter", command, run_dir.path());
        Ok(Self { socket: Some(socket), own: Some((loader, folder)) })
    }

    pub fn service(&mut self) -> Option<&mut Service> {
        self.own.as_mut().map(|(loader, _)| loader)
    }
}

impl Drop for Filtering {
    fn drop(&mut self) {
        let Some((loader, folder)) = self.own.take() else { return };
        let status = ask(&folder.join(SOCKET), &Request::Status);
        drop(loader);
        if !stop_forwarder(&folder) && status.is_ok_and(|it| it.ports.values().any(Result::is_ok)) {
            say(format_args!("the XDP filter stays in force; `weir filter --detach` ends it"));
        }
    }
}
