//! The XDP back end: keeps the present program on each outside interface.
//!
//! A program is attached through netlink, so it stays when this process ends, and the kernel swaps
//! one for the next between two packets.

mod pins;
mod program;

use std::fs;
use std::os::fd::AsFd;
use std::path::Path;

use libbpf_rs::{ProgramHandle, XdpFlags};
use nix::net::if_::{if_nameindex, if_nametoindex};
use weir_filter::protocol::Attachment;
use weir_filter::{BanTable, Counters, Rules, Tables};

use self::pins::Pins;
pub use self::program::Program;
use self::program::{NAME, refusal};
use crate::{Backend, Error, Ports};

/// Its index in every network namespace.
const LOOPBACK: i32 = 1;
/// `ARPHRD_ETHER`.
const ETHERNET: &str = "1";

pub(crate) struct Xdp {
    pins: Pins,
    outside: Vec<String>,
    /// The last that was loaded. All share their bans and counters.
    loaded: Program,
    /// The one to attach: until there are rules, what the last loader left, or one that drops nothing.
    present: ProgramHandle,
    has_rules: bool,
}

impl Xdp {
    pub fn open(pins: &Path, outside: &[String]) -> Result<Self, Error> {
        let pins = Pins::open(pins)?;
        let harmless = Rules { detect: true, ..Rules::default() }.tables().expect("they are empty");
        let loaded = Program::load(&harmless, Some(&pins))?;
        let present = match pins.program() {
            Some(left) => left,
            None => pins.pin(loaded.handle()?)?,
        };
        let wanted: Vec<_> = outside.iter().filter_map(|name| index_of(name)).collect();
        detach_from(&present, |index| !wanted.contains(&index))?;
        Ok(Self { pins, outside: outside.to_vec(), loaded, present, has_rules: false })
    }

    fn attach(&self, name: &str) -> Result<Attachment, String> {
        let index = index_of(name).ok_or("there is no such interface")?;
        if index == LOOPBACK {
            return Err("it is the loopback device, whose packets would all be dropped".to_owned());
        }
        if fs::read_to_string(format!("/sys/class/net/{name}/type"))
            .is_ok_and(|it| it.trim() != ETHERNET)
        {
            return Err(
                "it has no Ethernet frames: filter the interface that carries it".to_owned()
            );
        }
        let hook = libbpf_rs::Xdp::new(self.present.as_fd());
        let attach = |how| {
            let attached = hook.attach(index, flags(how));
            attached.map(|()| how).map_err(|error| refusal("attach the filter", &error).to_string())
        };
        let Some((how, id)) = attached(&hook, index) else {
            return attach(Attachment::Native).or_else(|_| attach(Attachment::Generic));
        };
        if id == self.present.id() {
            return Ok(how);
        }
        match ProgramHandle::from_prog_id(id).map(|other| other.name().to_owned()) {
            Ok(other) if other != NAME => Err(format!(
                "it has another XDP program, {}: take that off with `ip link set {name} xdp off`",
                other.display()
            )),
            // To look a program up takes more rights than to attach one.
            Err(_) if !self.pins.has_had(id) => Err(format!(
                "it has another XDP program, id {id}: take that off with `ip link set {name} xdp off`"
            )),
            _ if self.has_rules => attach(how),
            _ => Ok(how),
        }
    }
}

impl Backend for Xdp {
    fn bans(&self) -> &BanTable {
        &self.loaded.bans
    }

    fn follow(&mut self, tables: &Tables) -> Result<(), Error> {
        let loaded = Program::load(tables, Some(&self.pins))?;
        self.present = self.pins.pin(loaded.handle()?)?;
        (self.loaded, self.has_rules) = (loaded, true);
        Ok(())
    }

    fn tend(&mut self) -> Ports {
        let ports: Ports = self.outside.iter().map(|it| (it.clone(), self.attach(it))).collect();
        if self.has_rules {
            self.pins.release_all_but(&self.present);
        }
        ports
    }

    fn packets(&self) -> Counters {
        self.loaded.packets()
    }
}

/// Takes the pinned program off all interfaces, and lets it and its maps go. Returns whether there was one.
pub(crate) fn detach(pins: &Path) -> Result<bool, Error> {
    let Some(pins) = Pins::existing(pins) else { return Ok(false) };
    let program = pins.program();
    program.iter().try_for_each(|program| detach_from(program, |_| true))?;
    pins.release_all();
    Ok(program.is_some())
}

/// Whether a loader has left a program in this folder.
pub fn is_pinned(pins: &Path) -> bool {
    Pins::existing(pins).is_some_and(|pins| pins.program().is_some())
}

fn detach_from(program: &ProgramHandle, is_meant: impl Fn(i32) -> bool) -> Result<(), Error> {
    let hook = libbpf_rs::Xdp::new(program.as_fd());
    let all = if_nameindex().map_err(|it| Error::Refused("list interfaces", it.to_string()))?;
    for index in all.iter().map(|it| it.index() as i32).filter(|&index| is_meant(index)) {
        if let Some((how, _)) = attached(&hook, index).filter(|&(_, id)| id == program.id()) {
            hook.detach(index, flags(how)).map_err(|error| refusal("detach the filter", &error))?;
        }
    }
    Ok(())
}

fn index_of(name: &str) -> Option<i32> {
    if_nametoindex(name).ok().map(|index| index as i32)
}

/// How an interface has a program, and that program's id.
fn attached(hook: &libbpf_rs::Xdp<'_>, index: i32) -> Option<(Attachment, u32)> {
    let found = hook.query(index, XdpFlags::NONE).ok()?;
    let both = [(Attachment::Native, found.drv_prog_id), (Attachment::Generic, found.skb_prog_id)];
    both.into_iter().find(|&(_, id)| id != 0)
}

fn flags(how: Attachment) -> XdpFlags {
    if how == Attachment::Native { XdpFlags::DRV_MODE } else { XdpFlags::SKB_MODE }
}
