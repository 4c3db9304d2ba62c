//! Real frames for the kernel's stack. They are sent on a veth, whose far end bounces them with XDP.
//! So they come back as a NIC's do: without a socket buffer.

use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::Instant;

use anyhow::Context;
use libbpf_rs::{Xdp, XdpFlags};
use nix::net::if_::if_nametoindex;
use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockType, bind, send, socket};

use super::generator::{FRAME, Generator, Target, XDP_TX};
use super::peers::shell;

/// In each measurement.
pub const FRAMES: u64 = 50_000;

pub struct Cable(OwnedFd);

impl Cable {
    pub fn lay(compiled: &[u8]) -> anyhow::Result<Self> {
        shell(
            "sysctl -qw net.ipv6.conf.default.disable_ipv6=1
             ip link add near up type veth peer name far
             ip link set far up",
        )?;
        attach(
            &Generator::new(compiled, &[Ipv4Addr::UNSPECIFIED], Target::Verdict(XDP_TX))?,
            "far",
        )?;
        let socket = socket(AddressFamily::Packet, SockType::Raw, SockFlag::SOCK_CLOEXEC, None)?;
        let mut near = nix::ifaddrs::getifaddrs()?.filter(|it| it.interface_name == "near");
        let address = near.find_map(|it| it.address?.as_link_addr().copied());
        bind(socket.as_raw_fd(), &address.context("no veth")?)?;
        Ok(Self(socket))
    }

    /// The nanoseconds for each frame, if `generator` gets it first when it is back.
    pub fn time(&self, generator: &Generator) -> anyhow::Result<f64> {
        attach(generator, "near")?;
        let start = Instant::now();
        (0..FRAMES)
            .try_for_each(|_| send(self.0.as_raw_fd(), FRAME, MsgFlags::empty()).map(drop))?;
        Ok(start.elapsed().as_nanos() as f64 / FRAMES as f64)
    }
}

fn attach(generator: &Generator, interface: &str) -> anyhow::Result<()> {
    let index = if_nametoindex(interface)? as i32;
    Ok(Xdp::new(generator.program().as_fd()).attach(index, XdpFlags::DRV_MODE)?)
}
