//! No ban is lost, and no packet slips through, while processes come and go.

use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{net, thread};

use rustix::process::Signal;
use serde_json::json;
use weir_e2e::{built, wait_for};
use weir_filter::Reason;

use crate::frames::udp;
use crate::rack::*;

/// A `weir filter` by itself. When dropped, it leaves nothing behind.
pub struct Loader(Command, Child);

impl Loader {
    pub fn spawn(mut command: Command) -> Self {
        let child = command.spawn().unwrap();
        Self(command, child)
    }

    fn kill(&mut self) {
        self.1.kill().unwrap();
        self.1.wait().unwrap();
    }

    fn start_again(&mut self) {
        self.1 = self.0.spawn().unwrap();
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        self.kill();
        Command::new(built("weir")).args(["filter", "--detach"]).status().unwrap();
    }
}

fn a_new_loader_leaves_no_gap(backend: Backend) {
    let mut command = Command::new(built("weir"));
    command.args(["filter", "--outside", "outside"]);
    command.args(["--hardware-profile", DPDK_PROFILE].iter().filter(|_| backend == Backend::Dpdk));
    let mut loader = Loader::spawn(command);
    let mut rack = Rack::start(|it| it.flag("--filter-socket", SOCKET));
    wait_for("the filter", || rack.backend("outside"));
    address(if backend == Backend::Dpdk { "weir0" } else { "outside" });
    rack.change(|config| config["filter"]["deny_addresses"] = json!([PROXY]));
    rack.ban(ATTACKER);

    let (catcher, is_over) = (net::UdpSocket::bind("0.0.0.0:7").unwrap(), AtomicBool::new(false));
    let knock = || {
        let wire = Wire::open();
        for source in [ATTACKER, PROXY]
            .iter()
            .cycle()
            .take(200_000)
            .take_while(|_| !is_over.load(Ordering::Relaxed))
        {
            wire.send(&udp(source, 1, 7));
            thread::sleep(Duration::from_micros(200));
        }
        wire.send(&udp(VISITOR, 1, 7));
    };
    thread::scope(|scope| {
        scope.spawn(knock);
        loader.kill();
        assert_eq!(Client::served(VISITOR).ask("/", ""), 200);
        rack.ban("2001:db8:0:66::1");
        assert!(wait_for("an alarm", || rack.alarm("filter")).contains("does not answer"));

        loader.start_again();
        wait_for("the new ban", || drops("2001:db8:0:66::1", Reason::Banned).then_some(()));
        rack.weir.service("api").end_with(Signal::KILL);
        rack.change(|config| config["filter"]["syns_per_second"] = 500.into());
        assert!(Client::connect("2001:db8:0:66::1").is_none());
        rack.weir.stop();
        is_over.store(true, Ordering::Relaxed);
    });
    assert_eq!(catcher.recv_from(&mut [0]).unwrap().1.ip().to_string(), VISITOR);
    assert!(counted(Reason::Denied) > 100);
}

#[test]
fn xdp_outlives_its_loader() {
    wired(|| a_new_loader_leaves_no_gap(Backend::Xdp));
}

#[test]
fn dpdk_outlives_its_loader() {
    wired(|| a_new_loader_leaves_no_gap(Backend::Dpdk));
}

#[test]
fn a_forwarder_that_dies_is_replaced() {
    wired(|| {
        let rack = Rack::filtered(Backend::Dpdk);
        rack.ban(ATTACKER);
        rack.weir.service("filter").children()[0].end_with(Signal::KILL);
        assert_eq!(Client::served(VISITOR).ask("/", ""), 200);
        assert!(Client::connect(ATTACKER).is_none());
    });
}

#[test]
fn bans_outlast_all_that_the_kernel_holds() {
    wired(|| {
        let mut rack = Rack::filtered(Backend::Xdp);
        rack.ban(ATTACKER);
        rack.ban(VISITOR);
        rack.api.delete(&format!("/bans/{VISITOR}")).ok();
        rack.weir.stop();
        assert!(
            rack.weir.log().contains("the XDP filter stays")
                && shell("ip link show outside").contains("xdp")
        );
        shell(&format!(
            "{} filter --detach; umount /run/weir-filter/pins; rm -r /run/weir-filter",
            built("weir").display()
        ));
        assert!(!shell("ip link show outside").contains("xdp"));

        let _weir = rack.weir.restart();
        wait_for("the ban", || drops(ATTACKER, Reason::Banned).then_some(()));
        assert_eq!(Client::served(VISITOR).ask("/", ""), 200);
    });
}
