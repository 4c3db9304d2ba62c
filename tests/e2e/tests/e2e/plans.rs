//! What a plan adds to the rules: lists, rate limits, detection and the block page.

use std::collections::BTreeSet;

use serde_json::json;
use weir_e2e::{Origin, PROTOCOLS, wait_for};

use crate::RULES;
use crate::own_nginx::Planned;
use crate::responses::leaky_origin;

#[test]
fn a_rate_limit_holds_across_workers_and_reloads() {
    let limit = json!({ "requests": 3, "seconds": 3000, "path": "/login" });
    let plan = json!({ "rate_limits": [limit] });
    let site = Planned::start_with(&Origin::plain(), plan, Some(RULES), 2);
    let spellings = ["/login", "/a/../%6cogin?x", "//login"];
    assert_eq!(spellings.map(|uri| site.get("192.0.2.1", uri).status()), [200; 3]);

    for workers in [2, 4] {
        wait_for("each worker to refuse", || {
            let reply = site.get("192.0.2.1", "/login");
            let wait: u32 = reply.header("retry-after").unwrap().parse().unwrap();
            assert!(reply.status() == 429 && (1..=1000).contains(&wait), "{reply:?}");
            let log = site.nginx.log();
            let ids = log.lines().filter_map(|line| line.split_once("] ")?.1.split_once('#'));
            (ids.map(|it| it.0).collect::<BTreeSet<_>>().len() >= workers).then_some(())
        });
        site.nginx.reload();
    }
    assert_eq!(site.get("192.0.2.2", "/login").status(), 200);
    assert_eq!(site.get("192.0.2.1", "/").status(), 200);
}

#[test]
fn detection_forwards_all_that_would_be_blocked() {
    let (origin, limit) =
        (leaky_origin(), json!({ "requests": 1, "seconds": 3600, "path": "/rare" }));
    let plan =
        json!({ "detect": true, "deny_addresses": ["192.0.2.0/24"], "rate_limits": [limit] });
    let rules = format!("{RULES}SecRequestBodyLimit 1000\nSecRequestBodyLimitAction Reject\n");
    let site = Planned::start_with(&origin, plan, Some(&rules), 1);
    assert_eq!(site.get("::1", "/rare?public").status(), 200);
    origin.take();

    let (long, mut lines) = (format!("a={}", "b".repeat(6000)), 0);
    for protocol in PROTOCOLS {
        for (uri, header, body, cause) in [
            ("/", "Early: attack", "a=1", "[1 "),
            ("/", "A: b", "a=attack", "[2 "),
            ("/", "Content-Type: multipart/form-data; boundary=b", "no parts", "[5 "),
            ("/", "A: b", &long, "[refused "),
            ("/", "X-Forwarded-For: 192.0.2.1", "a=attack", "address is denied\"] [2 "),
            ("/rare", "X-Forwarded-For: ::1", "a=1", "rate_limits[0] is used up"),
            ("/header", "A: b", "a=1", "[3 "),
            ("/body", "A: b", "a=1", "[4 "),
            ("/chunked", "A: b", "a=1", "[4 "),
            ("/gzip", "A: b", "a=1", "[4 "),
        ] {
            let reply = site.curl(protocol, uri, &["--header", header, "--data-binary", body]);
            assert_eq!(origin.take_one().body, body.as_bytes(), "{uri} {header}");
            assert_eq!((reply.status(), reply.header("weir-event-id")), (200, None));
            let mut direct = weir_e2e::Connection::to(origin.address);
            direct.send(format!("GET {uri} HTTP/1.1\r\n\r\n"));
            assert!(reply.body == direct.message().body, "{uri}");
            origin.take();

            let line =
                wait_for("its line", || site.nginx.log().lines().nth(lines).map(String::from));
            assert!(line.contains("weir: detected ") && line.contains(cause), "{cause}: {line}");
            lines += 1;
        }
    }
}

#[test]
fn the_block_page_names_its_event() {
    let plan = json!({ "block_page": "<p>é {{status}} {{event_id}} {{event_id}}" });
    let site = Planned::start(&leaky_origin(), plan);
    for protocol in PROTOCOLS {
        for (uri, flags) in [
            ("/?q=attack", &[][..]),
            ("/", &["--data", "q=attack"]),
            ("/header", &["--range", "0-3"]),
            ("/chunked", &[]),
            ("/?q=attack", &["--head"]),
            ("/header", &["--head"]),
        ] {
            let reply = site.curl(protocol, uri, flags);
            let id = reply.header("weir-event-id").unwrap();
            let page = format!("<p>é 403 {id} {id}");
            assert_eq!(reply.status(), 403);
            assert_eq!(reply.header("content-length"), Some(&*page.len().to_string()));
            assert_eq!(reply.body, if flags == ["--head"] { b"" } else { page.as_bytes() });
            assert_eq!(reply.header("content-type"), Some("text/html; charset=utf-8"));
            assert_eq!(reply.header("cache-control"), Some("no-store"));
            wait_for("its line", || site.nginx.log().find(&format!(" event={id}\n")));
        }
    }
    assert!(!site.nginx.log().contains("q=attack"));
}

#[test]
fn a_block_page_may_be_empty_or_large() {
    for page in [String::new(), "x".repeat(500_000)] {
        let site = Planned::start(&Origin::plain(), json!({ "block_page": page }));
        for protocol in PROTOCOLS {
            let reply = site.curl(protocol, "/?q=attack", &[]);
            assert!(reply.status() == 403 && reply.body == page.as_bytes(), "{}", reply.head);
        }
    }
}
