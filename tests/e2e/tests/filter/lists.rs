//! Lists of addresses and of countries, from their import to the packets that they drop.

use std::fmt::Write as _;
use std::fs;
use std::io::Write;
use std::net::Ipv4Addr;

use flate2::write::GzEncoder;
use serde_json::json;
use weir_e2e::{countries, wait_for};
use weir_filter::Reason;

use crate::frames::udp;
use crate::rack::*;

fn is_counted_as(reason: Reason, source: &str) {
    let before = counted(reason);
    assert!(Wire::open().send(&udp(source, 1, 2)));
    wait_for(&format!("{source} to count as {reason}"), || {
        (counted(reason) > before).then_some(())
    });
}

#[test]
fn a_million_prefixes_are_imported_and_dropped() {
    wired(|| {
        let rack = Rack::filtered(Backend::Xdp);
        let mut feed = format!(
            "\u{feff}; A feed\r\n\r\n{ATTACKER} ; a scanner\r\n2001:db8:0:66::1 - 2001:db8:0:66::1\r\n"
        );
        for number in 0..1_000_000 {
            write!(feed, "{}/24\r\n", Ipv4Addr::from_bits(0x2000_0000 + (number << 9))).unwrap();
        }
        let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(feed.as_bytes()).unwrap();
        fs::write("/run/feed.gz", packed.finish().unwrap()).unwrap();

        let use_it =
            |config: &mut serde_json::Value| config["filter"]["deny_lists"] = json!(["feed"]);
        assert!(rack.api.change(use_it).detail(422).contains("no address list is named `feed`"));
        assert!(
            rack.command("address-list import feed /run/feed.gz")
                .unwrap()
                .contains("1000002 entries")
        );
        rack.change(use_it);
        assert!(
            Client::connect(ATTACKER).is_none() && Client::connect("2001:db8:0:66::1").is_none()
        );
        assert_eq!(
            [VISITOR, "2001:db8:0:66::2"].map(|it| Client::served(it).ask("/", "")),
            [200; 2]
        );
        ["32.0.0.0", "47.1.2.255", "62.132.126.9"]
            .iter()
            .for_each(|it| is_counted_as(Reason::Denied, it));
        let before = counted(Reason::Denied);
        ["32.0.1.0", "47.1.3.0", "62.132.128.9"]
            .iter()
            .for_each(|it| is_counted_as(Reason::Passed, it));
        assert_eq!(counted(Reason::Denied), before);

        for (file, fault) in [
            ("10.0.0.1\n10.0.0.256\n", "line 2: `10.0.0.256` is no address"),
            ("# down\n", "no address"),
        ] {
            assert!(rack.api.send("PUT", "/address-lists/feed", file).detail(422).contains(fault));
        }
        assert!(
            rack.command("address-list remove feed")
                .unwrap_err()
                .contains("in use by filter.deny_lists")
        );
        assert!(rack.command("address-list export feed").unwrap() == feed);

        rack.api.send("PUT", "/address-lists/feed", VISITOR).ok();
        assert_eq!(Client::served(ATTACKER).ask("/", ""), 200);
        assert!(Client::connect(VISITOR).is_none());
    });
}

#[test]
fn countries_are_dropped_but_for_what_is_allowed() {
    wired(|| {
        let rack = Rack::filtered(Backend::Dpdk);
        let only_nz = |config: &mut serde_json::Value| {
            config["filter"] =
                json!({ "allow_countries": ["nz"], "allow_addresses": ["9.9.9.0/24"] });
        };
        assert!(rack.api.change(only_nz).detail(422).contains("upload one first"));
        rack.api.send("PUT", "/countries", countries("AT")).ok();
        rack.change(only_nz);
        is_counted_as(Reason::Country, "9.9.8.9");
        is_counted_as(Reason::Allowed, "9.9.9.9");
        is_counted_as(Reason::Passed, "128.0.0.1");
        assert_eq!((Client::served(VISITOR).ask("/", ""), counted(Reason::Country)), (200, 1));
        assert!(rack.api.delete("/countries").detail(409).contains("the filter"));
    });
}
