//! Starting, failing to start, and stopping.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Signal, geteuid};
use weir_e2e::Protocol::Http1;
use weir_e2e::{ENGINES, Launch, Origin, built, wait_for};

use crate::{RULES, launch};

const NOBODY: u32 = 65534;

#[test]
fn a_broken_rule_file_is_one_message() {
    let origin = Origin::plain();
    for engine in ENGINES {
        let launch = || Launch::new(&origin.url).flag("--engine", engine);
        let message = launch().rules("SecRuleEngine On\nSecRule ARGS\n").failure();
        assert!(message.contains("rules.conf"), "{message}");
        let message = launch().flag("--rules", "absent.conf").failure();
        assert!(message.contains("absent.conf"), "{message}");
        let message = launch().flag("--rules", "/dev/stdin").failure();
        assert!(message.contains("is a stream"), "{message}");
    }
}

#[test]
fn a_doubtful_rule_file_starts_with_a_warning() {
    let weir =
        Launch::new(&Origin::plain().url).rules("SecRuleEngine On\nSecRequestBodyAccess On\n");
    assert!(weir.start().logged("weir: warning: ")[0].contains("REQBODY_ERROR"));
}

#[test]
fn a_busy_port_is_one_message() {
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = holder.local_addr().unwrap();
    let message = launch(&Origin::plain(), "").listen(address).failure();
    assert!(message.contains(&format!("cannot listen on {address}: Address already in use")));
}

#[test]
fn a_missing_nginx_or_module_is_one_message() {
    let origin = Origin::plain();
    let message = launch(&origin, "").with(|it| it.env("WEIR_NGINX", "absent/nginx")).failure();
    assert!(message.contains("nginx is not at absent/nginx"), "{message}");
    let message = Launch::with_module(None, &origin.url).failure();
    assert!(message.contains("libweir_nginx.so is missing"), "{message}");
}

#[test]
fn an_nginx_that_does_not_start_is_one_message() {
    let message =
        launch(&Origin::plain(), "").with(|it| it.env("WEIR_NGINX", "/bin/false")).failure();
    assert!(message.contains("nginx did not start (exit status: 1)"), "{message}");
}

#[test]
fn bad_flags_are_named() {
    let site = "--listen 127.0.0.1:1 --upstream http://127.0.0.1:2";
    for (flags, named) in [
        ("--rules rules.conf".to_owned(), "--listen"),
        ("--listen 127.0.0.1:1".to_owned(), "--upstream"),
        ("--upstream http://127.0.0.1:2".to_owned(), "--listen"),
        ("--listen 8080 --upstream http://127.0.0.1:2".to_owned(), "an address and a port"),
        ("--listen 127.0.0.1:1 --upstream 127.0.0.1:2".to_owned(), "expected a URL"),
        (format!("{site} --workers 0"), "--workers"),
        (format!("{site} --window 0"), "--window"),
        (format!("{site} --blocking soon"), "complete, early, adaptive"),
        (format!("{site} --without language-php"), "--pruning stack"),
        (format!("{site} --pruning stack --engine modsecurity"), "cannot be `stack`"),
        (format!("{site} --engine fast"), "unknown engine"),
        (format!("{site} --admin 127.0.0.1:1"), "--admin"),
    ] {
        let mut weir = Command::new(built("weir"));
        let output = weir.arg("run").args(flags.split_whitespace()).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.contains(named), "{flags}: {message}");
    }
}

#[test]
fn a_signal_leaves_nothing_behind() {
    for signal in [Signal::INT, Signal::TERM] {
        let mut weir = launch(&Origin::plain(), "").flag("--state", "state").start();
        let (nginx, _idle_client) = ([weir.master(), weir.worker()], weir.connect());
        weir.process().signal(signal);
        assert!(weir.wait().success());
        assert!(!nginx.iter().any(|process| process.is_alive()));
        assert_eq!(fs::read_dir(weir.dir().join("state/run")).unwrap().count(), 0);
        assert_eq!(weir.log(), "");
    }
}

#[test]
fn nginx_stops_when_weir_is_killed_and_the_next_start_tidies_up() {
    let (origin, state) = (Origin::plain(), tempfile::tempdir().unwrap());
    let killed = launch(&origin, "").flag("--state", state.path()).start();
    let all = [killed.master(), killed.worker(), killed.learner()];
    killed.process().signal(Signal::KILL);
    wait_for("all to end", || all.iter().all(|process| !process.is_alive()).then_some(()));

    let _next = launch(&origin, "").flag("--state", state.path()).listen(killed.address).start();
    assert_eq!(fs::read_dir(state.path().join("run")).unwrap().count(), 1);
}

#[test]
fn weir_reports_the_death_of_nginx() {
    let mut weir = launch(&Origin::plain(), "").start();
    let worker = weir.worker();
    weir.master().signal(Signal::KILL);
    assert_eq!(weir.wait().code(), Some(1));
    assert!(weir.log().contains("nginx ended unexpectedly (signal: 9"));
    assert!(!worker.is_alive());
}

#[test]
fn two_instances_share_a_state_with_an_awkward_name() {
    let (origin, dir) = (Origin::plain(), tempfile::tempdir().unwrap());
    let state = dir.path().join(r#"a "b"; $c {d} #e \"#);
    let start = || launch(&origin, "").flag("--state", &state).start();
    for weir in [start(), start()] {
        assert_eq!(weir.curl(Http1, "/", &[]).status(), 200);
        assert_eq!(weir.curl(Http1, "/?q=attack", &[]).status(), 403);
    }
}

#[test]
fn it_needs_neither_root_nor_sbin_in_the_path() {
    let origin = Origin::plain();
    let mut launch = Launch::with_module(Some("libweir_nginx.so"), &origin.url).rules(RULES);
    if geteuid().is_root() {
        chown(launch.dir(), Some(NOBODY), Some(NOBODY)).unwrap();
        launch = launch.with(|it| it.uid(NOBODY).gid(NOBODY));
    }
    let weir = launch.with(|it| it.env("PATH", "/usr/bin:/bin")).start();
    fs::write(weir.dir().join("body"), "a".repeat(500_000)).unwrap();
    assert_eq!(weir.curl(Http1, "/", &["--data-binary", "@body"]).status(), 200);
    assert_eq!(weir.curl(Http1, "/?q=attack", &[]).status(), 403);
    assert_eq!(weir.log().lines().filter(|line| !line.contains("weir: ")).count(), 0);
}

#[test]
fn a_reload_takes_new_rules_and_survives_broken_ones() {
    for engine in ENGINES {
        let weir = launch(&Origin::plain(), "").flag("--engine", engine).start();
        let reload = |rules: &str| {
            fs::write(weir.dir().join("rules.conf"), rules).unwrap();
            weir.process().signal(Signal::HUP);
        };
        for word in ["first", "second"] {
            let old = weir.worker();
            reload(&RULES.replace("attack", word));
            wait_for("the old worker to end", || (!old.is_alive()).then_some(()));
            assert_eq!(weir.curl(Http1, &format!("/?q={word}"), &[]).status(), 403);
            assert_eq!(weir.curl(Http1, "/?q=attack", &[]).status(), 200);
        }
        let worker = weir.worker();
        reload("SecRule ARGS\n");
        assert!(weir.logged("not reloaded")[0].contains("rules.conf"));
        assert!(!weir.log().contains("[emerg]"));
        weir.master().signal(Signal::HUP);
        weir.logged("[emerg]");
        assert_eq!(weir.curl(Http1, "/?q=second", &[]).status(), 403);
        assert_eq!(weir.worker(), worker);
    }
}
