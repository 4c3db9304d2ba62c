//! From an attack to a ban, and to its end.

use std::net::Ipv4Addr;
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};
use weir_e2e::wait_for;
use weir_filter::Reason;

use crate::frames::{SYN, ip, tcp};
use crate::rack::*;

const FLOOD: u32 = 40_000;

fn attack(client: &mut Client, headers: &str) {
    assert_eq!([(); 3].map(|()| client.ask("/?q=attack", headers)), [403; 3]);
}

fn seconds(ban: &Value) -> i64 {
    let [since, until] =
        ["since", "until"].map(|key| ban[key].as_str().unwrap().parse::<Timestamp>().unwrap());
    since.duration_until(until).as_secs()
}

fn an_attacker_is_cut_off_for_a_growing_time(backend: Backend) {
    let rack = Rack::filtered(backend);
    rack.ban_attackers_for(3);
    let (mut attacker, mut visitor) = (Client::served(ATTACKER), Client::served(VISITOR));
    let mut second = Client::served(ATTACKER);
    attack(&mut attacker, "");
    let start = Instant::now();
    wait_for("the ban", || drops(ATTACKER, Reason::Banned).then_some(()));
    println!("its packets were dropped {:?} after its last answer", start.elapsed());
    assert!(start.elapsed() < Duration::from_secs(1));

    let ban = rack.ban_of(ATTACKER);
    assert!(second.is_cut_off() && Client::connect(ATTACKER).is_none());
    // Its reset is dropped too, and its request is not sent again.
    drop((attacker, second));
    assert_eq!(visitor.ask("/", ""), 200);
    assert_eq!(
        (seconds(&ban), &ban["cause"], &ban["site"]),
        (3, &json!("blocked"), &json!("default"))
    );

    let mut attacker = Client::served(ATTACKER);
    assert!(
        Timestamp::now() + Duration::from_millis(20)
            > ban["until"].as_str().unwrap().parse().unwrap()
    );
    wait_for("the ban's end", || (rack.api.get("/bans").ok()["total"] == 0).then_some(()));
    assert_eq!(attacker.ask("/", ""), 200);
    attack(&mut attacker, "");
    assert_eq!(seconds(&rack.ban_of(ATTACKER)), 6);

    // The worker reports in order, so a request that had got through would be in the sum by now.
    wait_for("the last request's count", || {
        (rack.metric("weir_requests_total") >= 8.0).then_some(())
    });
    assert_eq!((rack.metric("weir_requests_total"), rack.metric("weir_blocked_total")), (8.0, 6.0));
    assert!(rack.metric(r#"weir_packets_total{action="dropped",reason="banned"}"#) >= 3.0);
    wait_for("the history", || {
        rack.api.get("/filter/packets").ok()["total"]["dropped"]["banned"].as_u64()
    });

    attack(&mut Client::served("2001:db8:0:66::1"), "");
    assert_eq!(rack.ban_of("2001:db8:0:66::2")["address"], "2001:db8:0:66::/64");
    wait_for("the ban", || Client::connect("2001:db8:0:66::2").is_none().then_some(()));
    assert_eq!(Client::served("2001:db8:0:7::1").ask("/", ""), 200);
    rack.command("ban remove 2001:db8:0:66::/64").unwrap();
    assert_eq!(Client::served("2001:db8:0:66::2").ask("/", ""), 200);
}

fn a_visitor_is_served_through_a_flood_of_syns(backend: Backend) {
    let rack = Rack::filtered(backend);
    rack.change(|config| {
        config["filter"]["syns_per_second"] = 100.into();
        config["policies"]["default"]["ban"]["rate"] = json!({ "requests": 1000, "seconds": 3600 });
    });
    rack.ban(ATTACKER);
    let flood = || {
        let wire = Wire::open();
        for number in 0..FLOOD {
            // Every other one is from a source of its own, and the rest claim to be the proxy's.
            let forged = Ipv4Addr::from_bits(0xc612_0000 + number).to_string();
            wire.send(&tcp(if number % 2 == 0 { &forged } else { PROXY }, 80, SYN));
            if number % 50 == 0 {
                thread::sleep(Duration::from_millis(1));
            }
        }
    };
    let served = thread::scope(|scope| {
        let flood = scope.spawn(flood);
        let visits = (0..900).take_while(|_| !flood.is_finished());
        visits
            .inspect(|_| thread::sleep(Duration::from_millis(20)))
            .map(|_| Client::served(VISITOR).ask("/", ""))
            .collect::<Vec<_>>()
    });
    println!("{} requests were served during {FLOOD} SYNs", served.len());
    assert!(served.len() > 1 && served.iter().all(|&status| status == 200), "{served:?}");
    assert!(
        counted(Reason::SynRate) > u64::from(FLOOD / 10) && kernel_counter("SyncookiesSent") > 0
    );

    assert!(Client::connect(ATTACKER).is_none());
    assert_eq!(Client::served(PROXY).ask("/", ""), 200);
    assert_eq!(rack.api.get("/bans").ok()["total"], 1);
}

#[test]
fn xdp_cuts_an_attacker_off() {
    wired(|| an_attacker_is_cut_off_for_a_growing_time(Backend::Xdp));
}

#[test]
fn dpdk_cuts_an_attacker_off() {
    wired(|| an_attacker_is_cut_off_for_a_growing_time(Backend::Dpdk));
}

#[test]
fn xdp_serves_through_a_flood() {
    wired(|| a_visitor_is_served_through_a_flood_of_syns(Backend::Xdp));
}

#[test]
fn dpdk_serves_through_a_flood() {
    wired(|| a_visitor_is_served_through_a_flood_of_syns(Backend::Dpdk));
}

#[test]
fn a_client_behind_a_proxy_is_banned_in_nginx_and_the_proxy_never() {
    wired(|| {
        let rack = Rack::filtered(Backend::Xdp);
        rack.change(|config| config["sites"]["default"]["trusted_proxies"] = json!([PROXY]));
        rack.ban_attackers_for(3600);
        let (mut proxy, forwarded) =
            (Client::served(PROXY), |it| format!("X-Forwarded-For: {it}\r\n"));
        attack(&mut proxy, "");
        attack(&mut proxy, &forwarded(VISITOR));
        assert_eq!(rack.ban_of(VISITOR)["proxied"], true);
        wait_for("nginx to have it", || (proxy.ask("/", &forwarded(VISITOR)) == 403).then_some(()));
        assert_eq!([proxy.ask("/", &forwarded("203.0.113.9")), proxy.ask("/", "")], [200; 2]);
        assert_eq!(Client::served(VISITOR).ask("/", ""), 403);
        wait_for("its event", || rack.api.get("/events?cause=ban").ok()["events"].get(0).cloned());

        // Anyone else's header counts for nothing.
        attack(&mut Client::served(ATTACKER), &forwarded("203.0.113.9"));
        assert_eq!(rack.ban_of(ATTACKER)["proxied"], false);
        assert_eq!(rack.api.get("/bans").ok()["total"], 2);
    });
}

#[test]
fn what_weir_depends_on_is_never_banned() {
    wired(|| {
        let rack =
            Rack::start(|it| it.flag("--outside", "outside").flag("--admin", "127.0.0.1:9443"));
        address("outside");
        let _ssh = std::net::TcpListener::bind("0.0.0.0:22").unwrap();
        rack.change(|config| {
            config["sites"]["default"]["trusted_proxies"] = json!([PROXY]);
            config["policies"]["default"]["allow_addresses"] = json!(["2001:db8:0:7::1"]);
        });
        for (address, why) in [
            (PROXY, "it is a trusted proxy of the site default"),
            ("127.0.0.1", "it is an origin of the site default"),
            (
                "2001:db8:0:7::2",
                "2001:db8:0:7::/64 is never banned: it is in `allow_addresses` of the policy default",
            ),
            ("203.0.113.0/24", "put 203.0.113.0/24 on a deny list"),
        ] {
            let refusal = rack.command(&format!("ban add {ATTACKER} {address}")).unwrap_err();
            assert!(refusal.contains(why), "{refusal}");
        }
        assert_eq!(rack.command("ban").unwrap(), "No one is banned.\n");

        assert!(
            rack.command(&format!("ban add {ATTACKER} --for 2d --comment scanner"))
                .unwrap()
                .contains("scanner")
        );
        assert_eq!(seconds(&rack.ban_of(ATTACKER)), 2 * 86_400);
        wait_for("the ban", || drops(ATTACKER, Reason::Banned).then_some(()));
        shell("ip -n clients neighbour flush all; ip neighbour flush all");
        wait_for("management", || {
            Client::connect_to(ATTACKER, format!("{SERVER}:22").parse().unwrap())
        });
        let before = counted(Reason::Essential);
        Wire::open().send(&ip(ATTACKER, 112, &[0; 12]));
        wait_for("VRRP to pass", || (counted(Reason::Essential) > before).then_some(()));

        rack.change(|config| config["filter"]["allow_addresses"] = json!([ATTACKER]));
        assert_eq!(rack.api.get("/bans").ok()["total"], 0);
        assert_eq!(Client::served(ATTACKER).ask("/", ""), 200);
    });
}

#[test]
fn too_many_requests_ban_and_detecting_keeps_no_one_out() {
    wired(|| {
        let rack = Rack::filtered(Backend::Xdp);
        rack.change(|config| {
            config["filter"]["mode"] = "detect".into();
            config["policies"]["default"]["ban"] =
                json!({ "rate": { "requests": 20, "seconds": 3600 }, "seconds": 3600 });
        });
        let mut client = Client::served(ATTACKER);
        assert!((0..21).all(|_| client.ask("/", "") == 200));
        assert_eq!(rack.ban_of(ATTACKER)["comment"], "more than 20 requests in 3600 s");
        rack.api.get("/filter").ok();
        assert_eq!(client.ask("/", ""), 200);
        let packets = &rack.api.get("/filter").ok()["packets"];
        assert!(
            packets["detected"]["banned"].is_u64() && packets["dropped"] == json!({}),
            "{packets}"
        );

        rack.change(|config| config["filter"]["mode"] = "block".into());
        assert!(Client::connect(ATTACKER).is_none());
    });
}
