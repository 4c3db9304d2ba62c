//! Whatever keeps the filter from working raises an alarm, and traffic flows.

use std::net::Ipv4Addr;
use std::process::Command;

use serde_json::json;
use weir_e2e::{built, wait_for};
use weir_filter::MOST_BANS;

use crate::rack::*;
use crate::restarts::Loader;

fn nginx_bans(rack: &Rack) {
    rack.ban_attackers_for(3600);
    let mut attacker = Client::served(ATTACKER);
    assert_eq!([(); 3].map(|()| attacker.ask("/?attack=attack", "")), [403; 3]);
    wait_for("the ban", || (attacker.ask("/", "") == 403).then_some(()));
    assert_eq!(Client::served(VISITOR).ask("/", ""), 200);
}

#[test]
fn without_a_filter_nginx_bans_from_its_first_request_on() {
    wired(|| {
        address("outside");
        let rack = Rack::start(|it| it);
        nginx_bans(&rack);
        rack.change(|config| {
            config["filter"]["deny_addresses"] = json!([PROXY]);
            config["policies"]["default"]["mode"] = "off".into();
        });
        assert!(wait_for("an alarm", || rack.alarm("filter")).contains("no interface is filtered"));
        let _weir = rack.weir.restart();
        assert_eq!([ATTACKER, VISITOR].map(|it| Client::served(it).ask("/", "")), [403, 200]);
    });
}

#[test]
fn a_kernel_that_refuses_the_program() {
    wired(|| {
        address("outside");
        shell("mount -t bpf bpf /sys/fs/bpf");
        let mut command = Command::new("setpriv");
        command.arg("--bounding-set=-all").arg(built("weir"));
        command.args(["filter", "--outside", "outside", "--pins", "/sys/fs/bpf/weir"]);
        let _loader = Loader::spawn(command);
        let rack = Rack::start(|it| it.flag("--filter-socket", SOCKET));
        let alarm = wait_for("an alarm", || rack.alarm("filter"));
        assert!(alarm.contains("does not let this user load the filter: it takes root"), "{alarm}");
        nginx_bans(&rack);
    });
}

#[test]
fn an_interface_that_is_missing_or_has_no_native_xdp() {
    wired(|| {
        address("outside");
        shell("ip link add bridge0 type bridge");
        let names = ["later", "lo", "bridge0"].map(|name| format!("--outside={name}"));
        let rack = Rack::start(|it| it.with(|it| it.args(names)));
        assert!(
            wait_for("an alarm", || rack.alarm("interface:later"))
                .contains("there is no such interface")
        );
        assert!(rack.alarm("interface:lo").unwrap().contains("loopback"));
        assert_eq!(rack.metric("weir_filter_up"), 1.0);
        assert_eq!(rack.backend("bridge0").unwrap(), "xdp_generic");
        rack.weir.logged("bridge0 is filtered by generic XDP");
        nginx_bans(&rack);

        shell("ip link set outside down; ip link set outside name later up");
        wait_for("the alarm's end", || rack.alarm("interface:later").is_none().then_some(()));
        assert!(Client::served(VISITOR).ask("/", "") == 200 && Client::connect(ATTACKER).is_none());
    });
}

#[test]
fn a_port_that_dpdk_cannot_have() {
    wired(|| {
        address("outside");
        let rack = Rack::start(|it| {
            it.flag("--outside", "absent").flag("--hardware-profile", DPDK_PROFILE)
        });
        wait_for("an alarm", || rack.alarm("interface:absent").filter(|it| it.contains("no such")));
        nginx_bans(&rack);
    });
}

#[test]
fn a_full_table_keeps_its_bans() {
    wired(|| {
        let rack = Rack::filtered(Backend::Xdp);
        rack.ban_attackers_for(3600);
        rack.ban(PROXY);
        let others: Vec<_> =
            (1..MOST_BANS as u32).map(|it| Ipv4Addr::from_bits(0xc612_0000 + it)).collect();
        rack.api.post("/bans", &json!({ "addresses": others, "seconds": 3600 })).ok();
        let refusal = rack.command(&format!("ban add {ATTACKER}")).unwrap_err();
        assert!(refusal.contains("the table of bans is full"), "{refusal}");

        let mut attacker = Client::served(ATTACKER);
        assert_eq!([(); 3].map(|()| attacker.ask("/?q=attack", "")), [403; 3]);
        wait_for("an alarm", || rack.alarm("bans:full"));
        assert!(Client::served(VISITOR).ask("/", "") == 200 && Client::connect(PROXY).is_none());

        rack.api.delete("/bans/198.18.0.1").ok();
        wait_for("the alarm's end", || rack.alarm("bans:full").is_none().then_some(()));
    });
}
