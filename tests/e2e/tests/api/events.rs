//! Events: their record, search, stream, export and metrics.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::net::{TcpListener, UdpSocket};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use weir_e2e::Protocol::Http1;
use weir_e2e::{Api, Connection, Origin, Weir, free_address, wait_for};

use crate::certificates::openssl_pair;
use crate::launch;

const PATIENCE: Option<Duration> = Some(Duration::from_secs(120));

/// Waits for an event that meets this filter, and returns the newest.
pub fn event(api: &Api, filter: &str) -> Value {
    wait_for(filter, || api.get(&format!("/events?{filter}")).ok()["events"].get(0).cloned())
}

fn attack(weir: &Weir, path: &str) {
    assert_eq!(weir.curl(Http1, &format!("{path}?q=attack"), &[]).status(), 403);
}

/// The sum of the samples whose lines start so.
pub fn metric(api: &Api, start: &str) -> f64 {
    let text = api.get("//metrics").text();
    let lines = text.lines().filter(|line| line.starts_with(start));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

#[test]
fn one_record_explains_a_block_and_no_secret_reaches_the_disk() {
    let weir = launch(&Origin::plain()).start();
    let api = weir.api();
    api.change(|config| {
        config["events"] = json!({ "masked_names": ["tax"], "audit_log": "audit.json" })
    })
    .ok();
    let flags = [
        "--header",
        "Authorization: Bearer SECRET-1",
        "--cookie",
        "id=SECRET-2",
        "--data",
        "password=SECRET-3+attack&TaxNumber=SECRET-4+attack",
    ];
    assert_eq!(weir.curl(Http1, "/in?token=SECRET-5&q=%3Cb%3Eattack", &flags).status(), 403);

    let found = event(&api, "rule=1");
    let brief = ["site", "client", "action", "status", "method", "uri"].map(|key| &found[key]);
    assert_eq!(
        json!(brief),
        json!([
            "default",
            "127.0.0.1",
            "blocked",
            403,
            "POST",
            "/in?token=[masked]&q=%3Cb%3Eattack"
        ])
    );
    let hits = found["matches"][0]["hits"].as_array().unwrap().iter();
    assert_eq!(
        hits.map(|hit| json!([hit["target"], hit["excerpt"]])).collect::<Value>(),
        json!([
            ["ARGS:q", "<b>attack"],
            ["ARGS:password", "[masked]"],
            ["ARGS:TaxNumber", "[masked]"]
        ])
    );
    assert_eq!(api.get(&format!("/events/{}", found["id"].as_str().unwrap())).ok(), found);

    let audit = || fs::read_to_string(weir.state().join("logs/audit.json")).ok();
    let audit = wait_for("the audit log", || audit().filter(|text| text.ends_with('\n')));
    for text in [found.to_string(), audit, api.get("/events/csv").text(), weir.log()] {
        assert!(text.contains("/in") && !text.contains("SECRET"), "{text}");
    }
}

#[test]
fn events_are_filtered_paged_counted_and_streamed() {
    let weir = launch(&Origin::plain()).start();
    let api = weir.api();
    let mut stream = Connection::to(api.url["http://".len()..].parse().unwrap());
    let token = fs::read_to_string(weir.state().join("admin.token")).unwrap();
    stream.send(format!(
        "GET /api/v1/events/stream?path=/b/* HTTP/1.0\r\nAuthorization: Bearer {}\r\n\r\n",
        token.trim()
    ));
    assert_eq!(stream.head().header("content-type"), Some("text/event-stream"));
    ["/a/1", "/b/1", "/a/2", "/a/3"].iter().for_each(|path| attack(&weir, path));
    event(&api, "path=/a/3");

    let paths = |page: &Value| {
        page["events"].as_array().unwrap().iter().map(|it| it["path"].clone()).collect::<Value>()
    };
    let first = api.get("/events?path=/a/*&limit=2").ok();
    attack(&weir, "/a/4");
    event(&api, "path=/a/4");
    let second = api.get(&format!("/events?path=/a/*&limit=2&before={}", first["next"])).ok();
    assert_eq!(
        json!([paths(&first), paths(&second), second["next"]]),
        json!([["/a/3", "/a/2"], ["/a/1"], null])
    );
    assert!(api.get("/events?pth=/a").detail(400).contains("pth"));

    let totals = api.get("/events/totals?class=test").ok();
    let blocked =
        totals["points"].as_array().unwrap().iter().map(|it| it["blocked"].as_u64().unwrap());
    assert_eq!(blocked.sum::<u64>(), 5);
    assert_eq!(api.get("/events/top/rule").ok()["entries"][0]["value"], "1");
    let mut sent = String::new();
    while !sent.contains("\"path\":") || !sent.ends_with("\n\n") {
        sent.push(stream.bytes(1)[0].into());
    }
    assert!(sent.contains(r#""path":"/b/1""#), "{sent}");
}

#[test]
fn detect_mode_blocks_nothing_and_has_events_and_metrics() {
    let weir = launch(&Origin::plain()).start();
    let api = weir.api();
    api.change(|config| config["policies"]["default"]["mode"] = json!("detect")).ok();
    assert_eq!(["/", "/?q=attack"].map(|uri| weir.curl(Http1, uri, &[]).status()), [200, 200]);
    assert_eq!(event(&api, "action=detected")["status"], 200);
    let requests = r#"weir_requests_total{site="default",status="2xx"}"#;
    wait_for("the counters", || (metric(&api, requests) == 2.0).then_some(()));
    let names = [
        "detected_total",
        "blocked_total",
        "rule_matches_total",
        "inspection_seconds_count",
        "origin_up",
    ];
    assert_eq!(names.map(|name| metric(&api, &format!("weir_{name}"))), [1.0, 0.0, 1.0, 2.0, 1.0]);
    wait_for("the stored counters", || {
        (api.get("/traffic").ok()["total"]["requests"] == 2).then_some(())
    });
}

#[test]
fn in_a_flood_every_block_is_stored_or_counted_as_dropped() {
    const FLOOD: usize = 6000;
    let weir = launch(&Origin::plain()).start();
    let (api, process, mut client) = (weir.api(), weir.service("api"), weir.connect());
    api.get("/status").ok();
    process.signal(rustix::process::Signal::STOP);
    for _ in 0..FLOOD {
        client.send(format!(
            "GET /?q=attack HTTP/1.1\r\nHost: a\r\nFiller: {}\r\n\r\n",
            "x".repeat(900)
        ));
        assert_eq!(client.message().status(), 403);
    }
    process.signal(rustix::process::Signal::CONT);
    let counts = || {
        ["stored", "dropped"]
            .map(|fate| metric(&api, &format!("weir_events_{fate}_total")) as usize)
    };
    let [stored, dropped] =
        wait_for("the counts", || Some(counts()).filter(|it| it[0] + it[1] == FLOOD));
    assert!(stored > 0 && dropped > 0 && metric(&api, "weir_blocked_total") == FLOOD as f64);
    wait_for("an alarm", || api.get("/status").text().contains("events:dropped").then_some(()));
}

/// One message of a stream with octet counting.
fn counted(stream: impl Read) -> String {
    let (mut stream, mut length) = (BufReader::new(stream), Vec::new());
    stream.read_until(b' ', &mut length).unwrap();
    let mut message = vec![0; String::from_utf8(length).unwrap().trim().parse().unwrap()];
    stream.read_exact(&mut message).unwrap();
    String::from_utf8(message).unwrap()
}

#[test]
fn events_go_to_syslog_over_udp_tcp_and_tls() {
    let weir = launch(&Origin::plain()).start();
    let (udp, tcp) =
        (UdpSocket::bind("127.0.0.1:0").unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let tls = free_address();
    let (chain, _) = openssl_pair(weir.dir(), "syslog", &format!("IP:{}", tls.ip()));
    let mut server = Command::new("timeout");
    server.args([
        "120",
        "openssl",
        "s_server",
        "-quiet",
        "-cert",
        "syslog.crt",
        "-key",
        "syslog.key",
    ]);
    server.args(["-accept", &tls.to_string()]).current_dir(weir.dir());
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let collectors = json!([
        { "address": udp.local_addr().unwrap() },
        { "address": tcp.local_addr().unwrap(), "transport": "tcp", "format": "cef" },
        { "address": tls, "transport": "tls", "trusted_certificates": chain },
    ]);
    weir.api().change(|config| config["events"]["syslog"] = collectors).ok();
    attack(&weir, "/a");
    let id = event(&weir.api(), "rule=1")["id"].take();

    let mut datagram = [0; 9000];
    udp.set_read_timeout(PATIENCE).unwrap();
    let length = udp.recv(&mut datagram).unwrap();
    let over_tls = counted(server.stdout.take().unwrap());
    weir_e2e::Process::of(&server).signal(rustix::process::Signal::TERM);
    server.wait().unwrap();
    for message in [str::from_utf8(&datagram[..length]).unwrap(), &over_tls] {
        let (head, record) = message.split_once(" weir - blocked - ").unwrap();
        assert!(head.starts_with("<132>1 "), "{head}");
        assert_eq!(serde_json::from_str::<Value>(record).unwrap()["id"], id);
    }
    let cef = counted(tcp.accept().unwrap().0);
    assert!(cef.contains(" CEF:0|Weir|Weir|") && cef.contains("|1|An attack|8|"), "{cef}");
}

#[test]
fn the_audit_log_is_reopened_when_it_is_rotated() {
    let weir = launch(&Origin::plain()).start();
    weir.api().change(|config| config["events"]["audit_log"] = json!("audit.json")).ok();
    let file = weir.state().join("logs/audit.json");
    for path in ["/first", "/second"] {
        attack(&weir, path);
        let line =
            wait_for("a record", || fs::read_to_string(&file).ok().filter(|it| it.ends_with('\n')));
        let record = &serde_json::from_str::<Value>(&line).unwrap()["transaction"];
        assert_eq!(record["request"]["uri"], format!("{path}?q=attack"));
        assert_eq!(
            json!([record["response"]["http_code"], record["messages"][0]["details"]["ruleId"]]),
            json!([403, "1"])
        );
        fs::rename(&file, file.with_extension("json.1")).unwrap();
    }
}
