//! What passes reaches the origin as it was sent.

use std::net::TcpListener;
use std::process::Command;
use std::{fs, thread};

use weir_e2e::Protocol::Http1;
use weir_e2e::{Launch, Origin, PROTOCOLS, free_address};

use crate::own_nginx::OwnNginx;
use crate::{RULES, launch};

#[test]
fn a_request_arrives_byte_for_byte() {
    let origin = Origin::plain();
    let weir =
        Launch::new(&origin.url).rules("SecRuleEngine On\nSecRequestBodyAccess On\n").start();
    // Longer than nginx keeps in memory, and than its default limit.
    let body: Vec<u8> = (0..3_000_000_u32).map(|n| (n % 251) as u8).collect();
    fs::write(weir.dir().join("body"), &body).unwrap();
    let uri = "/a//b/../%2e%2F%7e;v=1?x=%41+%zz&&y";
    let headers = [
        ("Host", "Shop.Test:81"),
        ("X_Under_Score", "1"),
        ("X.Dot", "2"),
        ("Accept-Encoding", "gzip, br"),
        ("Content-Type", "application/octet-stream"),
    ];
    let lines = headers.map(|(name, value)| format!("{name}: {value}"));
    let mut flags = vec!["--request", "PATCH", "--data-binary", "@body"];
    flags.extend(lines.iter().flat_map(|line| ["--header", line]));

    for protocol in PROTOCOLS {
        assert_eq!(weir.curl(protocol, uri, &flags).status(), 200);
        let received = origin.take_one();
        assert!(
            received.head.starts_with(&format!("PATCH {uri} HTTP/1.1\r\n")),
            "{}",
            received.head
        );
        for (name, value) in headers {
            assert_eq!(received.header(name), Some(value), "{name}");
        }
        assert!(received.header("x-forwarded-for").unwrap().starts_with("127."));
        assert!(received.body == body);
    }
}

#[test]
fn the_connection_to_the_origin_is_kept() {
    let origin = Origin::plain();
    let weir = launch(&origin, "").start();
    let mut client = weir.connect();
    for _ in 0..20 {
        client.send("GET / HTTP/1.1\r\nHost: app.test\r\n\r\n");
        assert_eq!(client.message().status(), 200);
    }
    // A stall on a busy machine may let one idle connection expire.
    assert!(origin.connections() <= 2);
}

#[test]
fn a_client_without_a_host_is_served() {
    let origin = Origin::plain();
    let weir = launch(&origin, "").start();
    let mut client = weir.connect();
    client.send("GET / HTTP/1.0\r\n\r\n");
    assert_eq!(client.message().status(), 200);
    assert_eq!(origin.take_one().header("host"), Some(&*origin.address.to_string()));
}

#[test]
fn the_protocol_is_told_however_the_first_bytes_are_cut() {
    let weir = launch(&Origin::plain(), "").start();
    let mut client = weir.connect();
    // A prefix of HTTP/2's preface. The other request shows that the worker has seen it.
    client.send("PR");
    assert_eq!(weir.curl(Http1, "/", &[]).status(), 200);
    client.send("OPFIND / HTTP/1.1\r\nHost: app.test\r\n\r\n");
    assert_eq!(client.message().status(), 200);
}

#[test]
fn ipv6_works_on_both_sides() {
    let Ok(address) = TcpListener::bind("[::1]:0").and_then(|it| it.local_addr()) else {
        return eprintln!("SKIPPED: this machine has no IPv6 loopback");
    };
    let origin = Origin::plain_on("[::1]:0");
    let listen = (address.ip(), free_address().port()).into();
    let weir = launch(&origin, "").listen(listen).start();
    for protocol in PROTOCOLS {
        assert_eq!(weir.curl(protocol, "/", &[]).status(), 200);
        assert_eq!(weir.curl(protocol, "/?q=attack", &[]).status(), 403);
    }
    weir.logged("client=::1 ");
}

#[test]
fn an_https_origin_is_verified() {
    let dir = tempfile::tempdir().unwrap();
    for name in ["origin", "stranger"] {
        let made = Command::new("openssl")
            .args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc".split(' '))
            .args(["-subj", "/CN=localhost", "-keyout", &format!("{name}.key")])
            .args(["-out", &format!("{name}.pem")])
            .current_dir(&dir)
            .output();
        assert!(made.unwrap().status.success());
    }
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let keys = dir.path().display();
    let _origin = OwnNginx::start(&format!(
        "server {{ listen 127.0.0.1:{port} ssl; return 200 $ssl_server_name;
                   ssl_certificate {keys}/origin.pem; ssl_certificate_key {keys}/origin.key; }}"
    ));

    for (trusted, status) in [("origin.pem", 200), ("stranger.pem", 502)] {
        let launch = Launch::new(&format!("https://localhost:{port}")).rules(RULES);
        let weir = launch.with(|it| it.env("SSL_CERT_FILE", dir.path().join(trusted))).start();
        let reply = weir.curl(Http1, "/", &[]);
        assert_eq!(reply.status(), status);
        assert_eq!(reply.body == b"localhost", status == 200);
    }
}

#[test]
fn concurrent_requests_keep_their_own_verdicts() {
    let weir = launch(&Origin::plain(), "").start();
    thread::scope(|scope| {
        for first in 0..8 {
            let mut client = weir.connect();
            scope.spawn(move || {
                for (word, status) in [("attack", 403), ("benign", 200)].repeat(50).split_off(first)
                {
                    client.send("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 8\r\n");
                    client.send("Content-Type: application/x-www-form-urlencoded\r\n\r\nq=");
                    client.send(word);
                    assert_eq!(client.message().status(), status);
                }
            });
        }
    });
}
