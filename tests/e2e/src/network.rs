//! A network of a test's own, which has nothing but loopback.

use std::process::Command;
use std::{env, fs, thread};

use rustix::process::geteuid;

use crate::{built, skip};

const INSIDE: &str = "WEIR_TEST_HAS_OWN_NETWORK";
/// It is on the loopback device there, and is no loopback address.
pub const OWN_ADDRESS: &str = "192.0.2.1";

/// A resolver behind a Unix socket would look names up outside, so only `/etc/hosts` is left.
const PREPARE: &str = r#"
    ip link set lo up
    ip address add "$1" dev lo
    mount --bind "$2" /etc/nsswitch.conf
    [ ! -d /run/nscd ] || mount -t tmpfs none /run/nscd
    shift 2
    exec "$@"
"#;

/// Runs the calling test again, in a process and in namespaces of its own, and there runs `body`.
pub fn in_own_network(body: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        let devices = fs::read_to_string("/proc/net/dev").unwrap();
        assert!(devices.contains("lo:") && !devices.contains("eth"), "{devices}");
        return body();
    }
    let test = thread::current().name().unwrap().to_owned();
    if !unshare().arg("true").status().unwrap().success() {
        return skip(&test, "the right to make a network namespace");
    }
    // Nothing could be downloaded in there.
    built("weir");
    let sources = tempfile::NamedTempFile::new().unwrap();
    fs::write(&sources, "passwd: files\ngroup: files\nhosts: files\n").unwrap();
    let mut command = unshare();
    command.args(["sh", "-ec", PREPARE, "sh", OWN_ADDRESS]).arg(sources.path());
    command
        .arg(env::current_exe().unwrap())
        .args(["--exact", "--show-output", &test])
        .env(INSIDE, "1");
    let output = command.output().unwrap();
    let [out, error] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    print!("{out}{error}");
    assert!(output.status.success() && out.contains(" 1 passed"));
}

fn unshare() -> Command {
    let mut unshare = Command::new("unshare");
    unshare.args(["--net", "--mount"]);
    if !geteuid().is_root() {
        unshare.args(["--map-current-user", "--keep-caps"]);
    }
    unshare
}
