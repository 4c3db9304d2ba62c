//! WebSocket, server-sent events and gRPC flow at once, and claiming to be one gains nothing.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::{Mutex, mpsc};

use weir_e2e::Protocol::Http1;
use weir_e2e::{ENGINES, Launch, Origin, PROTOCOLS, respond};

use crate::{RULES, on_each_engine};

#[test]
fn websocket_is_tunnelled_once_its_handshake_has_passed() {
    let origin = Origin::new(|request, out| {
        assert_eq!(request.header("connection"), Some("upgrade"));
        assert_eq!(request.header("upgrade"), Some("websocket"));
        out.send(
            "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n",
        );
        for _ in 0..2 {
            let frame = out.bytes(4);
            out.send(frame.to_ascii_uppercase());
        }
    });
    on_each_engine(&origin, "", |weir| {
        let handshake =
            "GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: WebSocket\r\n";
        let mut client = weir.connect();
        client.send(format!("{handshake}Note: attack\r\n\r\n"));
        assert_eq!(client.message().status(), 403);
        client.send(format!("{handshake}\r\n"));
        assert_eq!(client.head().status(), 101);
        for frame in ["ping", "pong"] {
            client.send(frame);
            assert_eq!(client.bytes(4), frame.to_uppercase().as_bytes());
        }
    });
}

#[test]
fn an_upgrade_header_hides_nothing() {
    let origin = Origin::plain();
    on_each_engine(&origin, "", |weir| {
        let upgrade = |to| ["--header", "Connection: Upgrade", "--header", to, "--data"];
        let flags = [&upgrade("Upgrade: websocket")[..], &["q=attack"]].concat();
        assert_eq!(weir.curl(Http1, "/", &flags).status(), 403);
        let flags = [&upgrade("Upgrade: h2c")[..], &["q=benign"]].concat();
        assert_eq!(weir.curl(Http1, "/", &flags).status(), 200);
        assert_eq!(origin.take_one().header("upgrade"), None);
    });
}

#[test]
fn each_event_arrives_before_the_next_is_sent() {
    let (to_origin, events) = mpsc::channel::<&str>();
    let events = Mutex::new(events);
    let origin = Origin::new(move |request, out| {
        let head = "Content-Type: text/event-stream; charset=utf-8\r\n";
        if request.uri() == "/leak" {
            return respond(out, 200, &format!("{head}X-Debug: secret\r\n"), "");
        }
        out.send(format!("HTTP/1.1 200 OK\r\n{head}Connection: close\r\n\r\n"));
        let events = events.lock().unwrap();
        events.iter().take(2).for_each(|event| out.send(format!("{event}\n\n")));
        out.close();
    });
    on_each_engine(&origin, "", |weir| {
        for protocol in PROTOCOLS {
            assert_eq!(weir.curl(protocol, "/leak", &[]).status(), 403);
            let mut curl = weir.curl_command(protocol, "/");
            let mut curl = curl.arg("--no-buffer").stdout(Stdio::piped()).spawn().unwrap();
            let mut lines = BufReader::new(curl.stdout.take().unwrap()).lines();
            for event in ["data: one", "data: two"] {
                to_origin.send(event).unwrap();
                assert!(lines.any(|line| line.unwrap() == event), "{protocol:?} {event}");
            }
            assert!(curl.wait().unwrap().success());
        }
    });
}

fn grpc_peer() -> Command {
    // Debian's own Python, which is the one that has python3-grpcio.
    let mut python = Command::new("/usr/bin/python3");
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/grpc_peer.py"));
    python
}

#[test]
fn grpc_streams_both_ways_with_its_headers_inspected() {
    let mut server = grpc_peer();
    let server = server.arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = server.spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    for engine in ENGINES {
        let launch = Launch::new(&format!("http://127.0.0.1:{port}")).rules(RULES);
        let weir = launch.flag("--engine", engine).start();
        let call = |note| {
            let output = grpc_peer().args(["call", &weir.address.to_string(), note]).output();
            String::from_utf8(output.unwrap().stdout).unwrap()
        };
        // The first call has to wait for the probe, and the others do not.
        assert_eq!(call("benign"), "welcome 7\nONE 3\nTWOTWOT 300000\nOK\n");
        assert_eq!(call("attack"), "PERMISSION_DENIED\n");
        assert_eq!(call("benign"), "welcome 7\nONE 3\nTWOTWOT 300000\nOK\n");
        assert_eq!(weir.logged("[2 \"Attack\" in \"REQUEST_HEADERS:note\"]").len(), 1);
    }
    assert!(server.wait().unwrap().success());
}

#[test]
fn a_grpc_content_type_hides_nothing_from_an_ordinary_origin() {
    let application = Origin::plain();
    // A Weir that inspects nothing makes the same application speak HTTP/2.
    let http2 = Launch::new(&application.url).rules("SecRuleEngine Off\n").start();
    let rules = r#"SecAction "id:10,phase:1,pass,nolog,ctl:requestBodyProcessor=URLENCODED""#;

    for url in [application.url.clone(), format!("http://{}", http2.address)] {
        let weir = Launch::new(&url).rules(&format!("{RULES}{rules}\n")).start();
        for protocol in PROTOCOLS {
            for length in ["Transfer-Encoding: chunked", "Transfer-Encoding:"] {
                let claim = |body| {
                    let kind = "Content-Type: application/grpc";
                    let flags = ["--header", kind, "--header", length, "--data", body];
                    weir.curl(protocol, "/shop.Cart/Add", &flags).status()
                };
                assert_eq!((claim("q=attack"), claim("q=benign")), (403, 200), "{url} {length}");
                let mut received = application.take();
                received.retain(|request| request.uri() != "/shop.Cart/WeirProbe");
                assert!(received.len() == 1 && received[0].body == b"q=benign", "{received:?}");
            }
        }
    }
}
