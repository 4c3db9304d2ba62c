//! The command line on rules that need the assisted engine.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

const WEIR: &str = env!("CARGO_BIN_EXE_weir");
const SCRIPT: &str = "function main() if m.getvar('ARGS.q') == 'red' then return 'red' end end";

/// A folder with `rules.conf`, a script, and a request for each of three colours.
fn folder(rules: &str) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    let get = |colour| format!(r#"{{"method": "GET", "uri": "/?q={colour}", "headers": []}}"#);
    fs::write(dir.path().join("traffic"), ["red", "green", "blue"].map(get).join("\n")).unwrap();
    fs::write(dir.path().join("rules.conf"), format!("SecRuleEngine On\n{rules}\n")).unwrap();
    fs::write(dir.path().join("red.lua"), SCRIPT).unwrap();
    dir
}

/// The exit code, and standard output followed by standard error.
fn run(dir: &TempDir, command: &[&str]) -> (Option<i32>, String) {
    let mut child = Command::new(command[0]);
    child.args(&command[1..]).current_dir(dir).env("XDG_CACHE_HOME", dir.path());
    let output = child.env("no_proxy", "127.0.0.1").output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn assert_says((code, text): (Option<i32>, String), expected_code: i32, parts: &[&str]) {
    assert_eq!(code, Some(expected_code), "{text}");
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
}

const CHECK: [&str; 3] = [WEIR, "check", "--rules=rules.conf"];

#[test]
fn check_names_all_that_forces_the_assisted_engine() {
    let dir = folder("SecRuleScript red.lua \"id:7,deny\"\nSecAuditEngine On\nSecAuditLog audit");
    let notes = [
        "rules.conf: 1 rules load, on the assisted engine",
        "rules.conf:2:1: note: rule 7: SecRuleScript runs a Lua script",
        "rules.conf:3:1: note: SecAuditEngine writes an audit log",
    ];
    assert_says(run(&dir, &CHECK), 0, &notes);
}

#[test]
fn check_refuses_what_neither_engine_can_run() {
    let removal = r#"SecAction "id:1,ctl:ruleRemoveTargetById=7;ARGS:/^a/""#;
    let dir = folder(&format!("{removal}\nSecRuleScript red.lua \"id:7,deny\""));
    let parts = ["rules.conf:2:17: a regular-expression key", "rules.conf:3:1: note: rule 7"];
    assert_says(run(&dir, &CHECK), 1, &parts);
}

#[test]
fn replay_compares_the_assisted_engine_with_the_library() {
    let both = [WEIR, "replay", "--rules=rules.conf", "--engine=both", "traffic"];
    let dir = folder("SecRuleScript red.lua \"id:7,deny\"");
    assert_says(run(&dir, &both), 0, &["comparing the assisted engine", "1 blocked, 2 passed"]);
    // The library keeps the carriage return as a part of the phrase.
    let dir = folder("SecRule ARGS \"@pmFromFile list\" \"id:1,deny,exec:red.lua\"");
    fs::write(dir.path().join("list"), "blue\r\n").unwrap();
    assert_says(run(&dir, &both), 1, &["line 3: the engines differ"]);
}

/// Serves a folder over HTTPS on loopback, under a certificate that is `trust/ca-certificates.crt`
/// there.
struct Server(Child, String);

impl Server {
    fn start(dir: &TempDir) -> Self {
        fs::create_dir(dir.path().join("trust")).unwrap();
        let make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
            -subj /CN=test -addext subjectAltName=IP:127.0.0.1 \
            -keyout key -out trust/ca-certificates.crt";
        assert_says(run(dir, &Vec::from_iter(make.split(' '))), 0, &[]);
        let serve = "s_server -WWW -accept 127.0.0.1:0 -key key -cert trust/ca-certificates.crt";
        let mut command = Command::new("openssl");
        command
            .args(serve.split(' '))
            .current_dir(dir)
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut server = Self(command.spawn().unwrap(), String::new());
        let mut lines =
            BufReader::new(server.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let address = lines.find_map(|line| Some(line.strip_prefix("ACCEPT ")?.to_owned()));
        server.1 = format!("https://{}", address.unwrap());
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn rules_and_lists_come_from_a_trusted_server_alone() {
    let dir = folder("");
    let server = Server::start(&dir);
    let url = &server.1;
    let rules = format!(
        "SecRuleEngine On\nSecRemoteRulesFailAction Abort\n\
         SecRule ARGS \"@pmFromFile {url}/list\" \"id:1,deny\"\n\
         SecRule ARGS:other \"@streq green\" \"id:2,deny\"\n\
         SecRemoteRules key {url}/remote\n"
    );
    fs::write(dir.path().join("rules.conf"), rules).unwrap();
    fs::write(dir.path().join("list"), "red\n").unwrap();
    fs::write(dir.path().join("remote"), "SecRuleUpdateTargetById 2 ARGS:q\n").unwrap();
    assert_says(run(&dir, &CHECK), 1, &["rules.conf:3:1: libmodsecurity", "certificate"]);

    // The library trusts the system's certificates and no others, so it gets a system of its own.
    let trusting = r#"mount --bind trust /etc/ssl/certs && exec "$@""#;
    let isolated = ["unshare", "--map-root-user", "--mount", "sh", "-c", trusting, "sh"];
    if run(&dir, &[&isolated[..], &["true"]].concat()).0 != Some(0) {
        return writeln!(io::stderr(), "SKIPPED for want of namespaces: remote rules").unwrap();
    }
    let replay = [&isolated[..], &[WEIR, "replay", "--rules=rules.conf", "traffic"]].concat();
    let parts = [r#""rules":[1]"#, r#""rules":[2]"#, "2 blocked, 1 passed", "skips no rule"];
    assert_says(run(&dir, &replay), 0, &parts);
}
