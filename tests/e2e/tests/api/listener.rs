//! The API's own connections.

use std::fs;
use std::process::Command;

use serde_json::json;
use weir_e2e::{Connection, Launch, Weir, free_address};

use crate::access::PASSWORD;
use weir_e2e::{OWN_ADDRESS, in_own_network};

fn admin_token(weir: &Weir) -> String {
    fs::read_to_string(weir.state().join("admin.token")).unwrap().trim().to_owned()
}

#[test]
fn a_page_of_another_site_can_neither_reach_nor_frame_it() {
    let weir = Launch::empty().start();
    let api = weir.api();
    for host in ["localhost:9180", "LOCALHOST", "127.0.0.1:1", "[::1]:9180"] {
        api.with("Host", host).get("/status").ok();
    }
    for host in ["rebound.test", "localhost.rebound.test:9180", "127.0.0.1.rebound.test"] {
        api.with("Host", host).get("/setup").problem(421);
    }
    let form = api.anonymous().with("Content-Type", "text/plain");
    form.send("POST", "/session", r#"{"name": "a", "password": "b"}"#).problem(415);
    for answer in [api.get("/status"), api.get("/nothing"), api.anonymous().get("/status")] {
        assert_eq!(answer.header("cache-control"), Some("no-store"));
        assert_eq!(answer.header("x-content-type-options"), Some("nosniff"));
        assert!(
            answer.header("content-security-policy").unwrap().contains("frame-ancestors 'none'")
        );
    }
}

#[test]
fn silent_connections_make_room_for_an_operator() {
    let address = free_address();
    let weir = Launch::empty().flag("--admin", address.to_string()).start();
    let request = format!(
        "GET /api/v1/session HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\r\n",
        admin_token(&weir)
    );
    let ask = |connection: &mut Connection| {
        connection.send(&request);
        connection.message().status()
    };
    let mut early = Connection::to(address);
    assert_eq!(ask(&mut early), 200);
    let mut silent: Vec<_> = (0..300).map(|_| Connection::to(address)).collect();
    assert_eq!((ask(&mut Connection::to(address)), ask(&mut early)), (200, 200));
    assert_eq!((ask(&mut silent[0]), ask(&mut silent[299])), (0, 200));
}

#[test]
fn beyond_loopback_it_speaks_tls_with_a_certificate_that_lasts() {
    in_own_network(|| {
        let weir = Launch::empty().flag("--admin", format!("{OWN_ADDRESS}:9443")).start();
        let curl = |weir: &Weir, scheme: &str, path: &str, flags: &[&str]| {
            let mut curl = Command::new("curl");
            curl.args(["--disable", "--silent", "--show-error", "--include", "--noproxy", "*"]);
            curl.args(["--cacert", "trusted.crt"]).args(flags).current_dir(weir.dir());
            let output = curl.arg(format!("{scheme}://{OWN_ADDRESS}:9443/api/v1{path}")).output();
            let output = output.unwrap();
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
        };
        let refusal = curl(&weir, "http", "/setup", &[]);
        assert!(refusal.starts_with("HTTP/1.1 400") && refusal.contains("https"), "{refusal}");

        fs::copy(weir.state().join("admin.crt"), weir.dir().join("trusted.crt")).unwrap();
        let weir = weir.restart();
        let first = json!({ "code": admin_token(&weir), "name": "admin", "password": PASSWORD });
        let welcome = curl(&weir, "https", "/setup", &["--json", &first.to_string()]);
        assert!(welcome.contains("; HttpOnly; SameSite=Strict; Secure\r\n"), "{welcome}");
    });
}
