//! What the workers tell the API and the learner.

use std::fs;

use serde_json::json;
use weir_e2e::Protocol::Http1;
use weir_e2e::{Connection, Origin, respond, wait_for};
use weir_exchange::report::{Action, Cause, Event, Report, Traffic};
use weir_exchange::{Content, Message, SiteId};
use weir_loader::{EngineKind, Options};

use crate::RULES;
use crate::own_nginx::Planned;
use crate::responses::leaky_origin;

/// Hands `take` each event, until `requests` have been counted. Returns the counters.
fn collect(site: &Planned, requests: u64, mut take: impl FnMut(Event<'_>)) -> Vec<Traffic> {
    // Another test's child has the lock from its fork until its exec.
    let mut consumer = wait_for("the rings", || site.reports.consumer().unwrap());
    let mut counters = Vec::new();
    wait_for("the counters", || {
        consumer.drain(|record| match Report::decode(record).unwrap() {
            Report::Event(event) => take(event),
            Report::Offence(..) => panic!("no plan here tolerates less than everything"),
            Report::Traffic(site, traffic) => {
                assert_eq!(site, SiteId::of(b"shop"));
                counters.push(traffic);
            }
        });
        (sum(&counters, |it| it.requests.iter().sum()) >= requests).then_some(())
    });
    counters
}

fn sum(counters: &[Traffic], field: impl Fn(&Traffic) -> u64) -> u64 {
    counters.iter().map(field).sum()
}

#[test]
fn each_request_with_a_finding_makes_one_event() {
    let rules = format!("{RULES}SecRule ARGS \"@streq odd\" \"id:9,phase:1,pass,log\"\n");
    for (detect, action) in [(false, Action::Blocked), (true, Action::Detected)] {
        let plan = json!({ "detect": detect, "deny_addresses": ["198.51.100.0/24"] });
        let site = Planned::start_with(&leaky_origin(), plan, Some(&rules), 1);
        let ids = [
            ("192.0.2.1", "/"),
            ("192.0.2.2", "/?a=odd"),
            ("192.0.2.3", "/?a=odd&q=attack"),
            ("2001:db8::4", "/header"),
            ("198.51.100.5", "/"),
        ]
        .map(|(client, uri)| site.get(client, uri).header("weir-event-id").map(String::from));

        let mut events = Vec::new();
        let counters = collect(&site, 5, |event| {
            let rules: Vec<_> = event.entries.iter().map(|entry| entry.rule).collect();
            assert_eq!((event.site, event.server), (SiteId::of(b"shop"), site.address));
            assert_eq!((&**event.method, &**event.headers[0].0), (&b"GET"[..], &b"Host"[..]));
            assert_eq!(ids.contains(&Some(event.id.to_string())), event.action == Action::Blocked);
            if let [_, attack] = &event.entries[..] {
                assert_eq!(
                    (&**event.uri, &**attack.message),
                    (&b"/?a=odd&q=attack"[..], &b"Attack"[..])
                );
                assert_eq!(&**attack.hits[0].target, b"ARGS:q");
            }
            events.push((event.client.ip(), event.action, event.cause, event.status, rules));
        });
        let (ip, sent) = (|text: &str| text.parse().unwrap(), Some(if detect { 200 } else { 403 }));
        let expected = [
            (ip("192.0.2.2"), Action::Logged, Cause::Rules, Some(200), vec![Some(9)]),
            (ip("192.0.2.3"), action, Cause::Rules, sent, vec![Some(9), Some(2)]),
            (ip("2001:db8::4"), action, Cause::Rules, sent, vec![Some(3)]),
            (ip("198.51.100.5"), action, Cause::Address, sent, vec![None]),
        ];
        assert_eq!(events, expected);
        assert_eq!(sum(&counters, |it| if detect { it.detected } else { it.blocked }), 3);
        assert_eq!(sum(&counters, |it| it.logged), 1);
        assert_eq!(sum(&counters, |it| it.inspection.iter().sum()), if detect { 5 } else { 4 });
    }
}

#[test]
fn a_site_without_rules_is_counted_up_to_its_workers_end() {
    let origin = Origin::new(|request, out| match request.uri() {
        "/crash" => out.close(),
        "/ill" => respond(out, 503, "", ""),
        _ => respond(out, 200, "", ""),
    });
    let site = Planned::start_with(&origin, json!({}), None, 1);
    let statuses = ["/?q=attack", "/ill", "/crash", "/../"].map(|it| site.get("::1", it).status());
    assert_eq!(statuses, [200, 503, 502, 400]);
    site.nginx.reload();

    let counters = collect(&site, 4, |_| panic!("an event"));
    assert_eq!([2, 4, 5].map(|class| sum(&counters, |it| it.requests[class])), [1, 1, 2]);
    let origins: Vec<_> = counters.iter().flat_map(|it| &it.origins).collect();
    assert!(origins.iter().all(|it| it.address == origin.address.to_string()));
    assert_eq!(origins.iter().map(|it| it.requests).sum::<u64>(), 3);
    assert_eq!(origins.iter().map(|it| it.failures).sum::<u64>(), 1);
}

#[test]
fn a_flood_that_nobody_reads_is_dropped_and_counted() {
    const FLOOD: u64 = 2000;
    let site = Planned::start(&Origin::plain(), json!({ "deny_addresses": ["127.0.0.0/8"] }));
    let mut client = Connection::to(site.address);
    for _ in 0..FLOOD {
        client.send(format!("GET / HTTP/1.1\r\nHost: a\r\nPad: {}\r\n\r\n", "x".repeat(900)));
        assert_eq!(client.message().status(), 403);
    }
    let mut events = 0;
    let counters = collect(&site, FLOOD, |_| events += 1);
    assert!((1..FLOOD / 2).contains(&events));
    assert_eq!(events + sum(&counters, |it| it.dropped_events), FLOOD);
    assert_eq!(sum(&counters, |it| it.blocked), FLOOD);

    let requests = |line: &str| {
        line.strip_prefix("weir: ")
            .map_or(1, |rest| rest.split(' ').next().unwrap().parse().unwrap())
    };
    let accounted = || site.nginx.log().lines().map(requests).sum::<u64>();
    wait_for("each request's line, or its count", || (accounted() == FLOOD).then_some(()));
}

#[test]
fn the_learner_gets_what_was_detected_with_the_rules_own_verdict() {
    let site = Planned::start(&leaky_origin(), json!({ "detect": true }));
    assert_eq!(site.curl(Http1, "/", &["--data", "q=benign"]).status(), 200);
    assert_eq!(site.curl(Http1, "/", &["--data", "q=attack"]).status(), 200);
    assert_eq!(site.curl(Http1, "/short", &[]).status(), 200);
    let mut ids = Vec::new();
    collect(&site, 3, |event| ids.push(event.id));

    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, RULES).unwrap();
    let stock = weir_loader::load(EngineKind::Modsecurity, file.path(), &Options::default());
    let (stock, mut incidents, mut drawn) = (stock.unwrap().engine, Vec::new(), Vec::new());
    site.samples.consumer().unwrap().unwrap().drain(|record| {
        let sample = match Message::decode(record).unwrap().content {
            Content::Incident(id, sample) => {
                incidents.push((id, sample.decision.rules.clone()));
                sample
            }
            Content::Request(sample) => {
                drawn.push(sample.decision.blocked);
                sample
            }
            _ => return,
        };
        assert_eq!(sample.play(&mut *stock.transaction()).as_ref(), Some(&sample.decision));
    });
    assert_eq!(incidents, [(ids[0], vec![2]), (ids[1], vec![4])]);
    assert_eq!(drawn, [None, Some(403), Some(403)]);
}
