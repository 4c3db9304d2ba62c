//! `@rbl` through the system's resolver, in namespaces where the only DNS server is the test's.

use std::io::Write;
use std::net::UdpSocket;
use std::process::Command;
use std::{env, fs, thread};

use weir_engine::operator::rbl::Blocklist;

const INSIDE: &str = "WEIR_TEST_INSIDE_NAMESPACES";

/// Gives the one listed name an IPv4 address, and denies that any other exists.
fn serve(socket: &UdpSocket) {
    const LISTED: &[u8] = b"\x011\x012\x010\x03192\x02bl\x04test\0";
    const TYPE_A: &[u8] = b"\0\x01\0\x01";
    let mut query = [0; 512];
    while let Ok((length, client)) = socket.recv_from(&mut query) {
        let question = &query[12..length];
        let mut reply = query[..length].to_vec();
        reply[2..4]
            .copy_from_slice(&[0x81, if question.starts_with(LISTED) { 0x80 } else { 0x83 }]);
        if question.strip_prefix(LISTED) == Some(TYPE_A) {
            reply[7] = 1;
            reply.extend([b"\xc0\x0c", TYPE_A, b"\0\0\0\x3c\0\x04", &[127, 0, 0, 2]].concat());
        }
        socket.send_to(&reply, client).unwrap();
    }
}

fn in_namespaces(script: &str) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "--mount", "sh", "-ec", script]);
    command
}

#[test]
fn a_listed_address_resolves() {
    if env::var_os(INSIDE).is_some() {
        let socket = UdpSocket::bind("127.0.0.1:53").unwrap();
        thread::spawn(move || serve(&socket));
        let list = Blocklist::new(b"bl.test", None);
        assert!(list.lists(b"192.0.2.1"));
        assert!(!list.lists(b"192.0.2.2"));
        return;
    }
    if !in_namespaces("ip link set lo up").status().is_ok_and(|status| status.success()) {
        // Written directly, since the test harness would swallow `eprintln!`.
        writeln!(std::io::stderr(), "SKIPPED: no namespaces here, or no `ip`").unwrap();
        return;
    }
    let etc = tempfile::tempdir().unwrap();
    fs::write(etc.path().join("resolv.conf"), "nameserver 127.0.0.1\n").unwrap();
    fs::write(etc.path().join("nsswitch.conf"), "hosts: dns\n").unwrap();
    // Hiding /run keeps the resolver from a caching daemon outside the namespaces.
    let script =
        r#"ip link set lo up; mount -t tmpfs none /run; mount --bind "$1" /etc; exec "$0""#;
    let output = in_namespaces(script)
        .args([&env::current_exe().unwrap(), etc.path()])
        .env(INSIDE, "1")
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}
