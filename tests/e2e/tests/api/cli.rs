//! The subcommands that manage an instance, and the playbook in the docs.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use weir_e2e::Protocol::Http1;
use weir_e2e::{Launch, Origin, Weir, built, wait_for};

use crate::access::{PASSWORD, sign_in};
use crate::events::event;
use crate::launch;
use crate::rule_sets::{release, statuses, with_release};

fn command(weir: &Weir, line: &str) -> Command {
    let mut command = Command::new(built("weir"));
    command.args(line.split(' ')).env("WEIR_STATE", weir.state()).current_dir(weir.dir());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Its standard output, or after a failure, its standard error.
fn attempt(mut command: Command, input: &str) -> Result<String, String> {
    let mut child = command.spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[track_caller]
fn run(weir: &Weir, line: &str) -> String {
    attempt(command(weir, line), "").unwrap()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} are not all in:\n{text}");
}

#[test]
fn a_configuration_is_edited_applied_confirmed_and_rolled_back() {
    let origin = Origin::plain();
    let weir = launch(&origin).start();
    let status = || weir.curl(Http1, "/?q=attack", &[]).status();
    let (old, file) = (run(&weir, "config get"), weir.dir().join("weir.toml"));
    let (filter, policies) = old.split_at(old.find("[policies.").unwrap());
    let with_mode = |mode| filter.to_owned() + &policies.replace("\"block\"", mode);
    fs::write(&file, with_mode("\"blok\"")).unwrap();
    let refusal = attempt(command(&weir, "config apply weir.toml"), "").unwrap_err();
    assert_has(&refusal, &["weir: weir.toml: policies.default.mode, line ", "`blok`"]);

    fs::write(&file, with_mode("\"detect\"")).unwrap();
    assert_has(
        &run(&weir, "config diff weir.toml"),
        &["\n-mode = \"block\"\n+mode = \"detect\"\n"],
    );
    assert_has(&run(&weir, "config preview weir.toml"), &["default: of 0 recent requests"]);
    run(&weir, "config apply weir.toml --dry-run");
    attempt(command(&weir, "config apply weir.toml --if-revision 7"), "").unwrap_err();
    assert_eq!(status(), 403);

    assert_has(
        &run(&weir, "config apply weir.toml --confirm 600 -m trial"),
        &["Revision 1 returns at"],
    );
    assert_has(
        &run(&weir, "status"),
        &["Revision 2, by local: trial", &origin.url, "detect", "weir config confirm"],
    );
    assert_eq!((status(), run(&weir, "config confirm")), (200, "Revision 2 stays.\n".to_owned()));
    assert_has(&run(&weir, "config rollback"), &["Revision 3 is in force."]);
    assert_has(&run(&weir, "config history"), &["back to revision 1", "trial"]);
    assert_eq!((status(), run(&weir, "config get")), (403, old));
    let as_json: Value = serde_json::from_str(&run(&weir, "config get --json")).unwrap();
    assert_eq!(as_json, weir.api().get("/config").ok());
}

#[test]
fn an_event_is_followed_listed_explained_and_excluded() {
    let weir = launch(&Origin::plain()).start();
    let status = || weir.curl(Http1, "/a?q=%1b[2Jattack", &[]).status();
    let mut follower = command(&weir, "events --follow --json").spawn().unwrap();
    let output = follower.stdout.take().unwrap();
    let reader = std::thread::spawn(|| BufReader::new(output).lines().next());
    wait_for("the stream", || (status() == 403 && reader.is_finished()).then_some(()));
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert_has(&reader.join().unwrap().unwrap().unwrap(), &[r#""path":"/a""#]);

    let id = event(&weir.api(), "rule=1")["id"].as_str().unwrap().to_owned();
    assert_has(&run(&weir, "events --since 1h --action blocked"), &[&id, "GET /a?q=%1b[2Jattack"]);
    assert_eq!(run(&weir, "events --until 2020-01-01"), "There is no such event.\n");
    assert_has(&run(&weir, "events --csv"), &["time,id,site", &id]);
    assert_has(
        &run(&weir, &format!("events show {id}")),
        &["An attack", r"ARGS:q = \x1b[2Jattack"],
    );
    assert_has(&run(&weir, &format!("events propose {id}")), &["ARGS:q", "would newly pass"]);
    assert_eq!(status(), 403);
    run(&weir, &format!("events propose {id} --apply"));
    assert_eq!(status(), 200);
}

#[test]
fn rule_sets_certificates_users_tokens_and_backups_are_managed() {
    let weir = with_release(Launch::empty(), &Origin::plain());
    let with_secret =
        |line: &str| attempt(command(&weir, line), &format!("{PASSWORD}\r\n")).unwrap();
    with_secret("user add ops --role viewer");
    run(&weir, "user role ops operator");
    assert_eq!(sign_in(&weir.api(), "ops", PASSWORD).ok()["role"], "operator");
    assert_has(&run(&weir, "certificate self-signed shop shop.test"), &["shop.test"]);
    with_secret("backup save all.age --without-events");

    release(&weir.dir().join("second"), "two");
    assert_has(&run(&weir, "ruleset import second second"), &["4.1.0", "weir ruleset use second"]);
    run(&weir, "ruleset use second");
    assert_eq!(statuses(&weir), [200, 403]);
    assert_has(&run(&weir, "ruleset"), &["past upstream support", "second"]);
    run(&weir, "user remove ops");
    with_secret("backup restore all.age");
    assert_eq!(statuses(&weir), [403, 200]);
    assert_has(&run(&weir, "user audit"), &["backup.restore", "user.remove"]);

    let secret = run(&weir, "token add remote --role viewer --owner ops");
    let remotely = |line: &str| {
        let mut command = command(&weir, line);
        command.env_remove("WEIR_STATE").env("WEIR_URL", weir.api().url).env("WEIR_TOKEN", &secret);
        attempt(command, "")
    };
    assert_eq!(
        serde_json::from_str::<Value>(&remotely("status --json").unwrap()).unwrap()["is_served"],
        json!(true)
    );
    assert_has(&remotely("config rollback").unwrap_err(), &["takes the role operator"]);
}

#[test]
fn the_instance_that_runs_is_found_without_any_flag() {
    let mut weir = Launch::new(&Origin::plain().url).rules(crate::RULES).start();
    let status = |weir: &Weir| {
        let mut command = Command::new(built("weir"));
        command.arg("status").env("XDG_CACHE_HOME", weir.dir()).env("XDG_STATE_HOME", weir.dir());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        attempt(command, "")
    };
    assert_has(&status(&weir).unwrap(), &[&weir.address.to_string()]);
    weir.stop();
    assert_has(&status(&weir).unwrap_err(), &["no running instance"]);
}

#[test]
fn bash_completes_subcommands() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(weir config r); COMP_CWORD=2
        _weir weir r config; echo "${COMPREPLY[@]}""#;
    let output = Command::new("bash").args(["-c", script]).arg(built("weir")).output().unwrap();
    assert_eq!(output.stdout, b"rollback\n");
}

#[test]
fn the_playbook_changes_nothing_the_second_time() {
    let weir = launch(&Origin::plain()).start();
    let config = run(&weir, "config get").replace("\"block\"", "\"detect\"");
    fs::write(weir.dir().join("weir.toml"), config + "\n# {{ no template }}\n").unwrap();
    let playbook = include_str!("../../../../docs/ansible.yml");
    fs::write(weir.dir().join("playbook.yml"), playbook).unwrap();
    for changed in ["changed=1", "changed=0"] {
        let mut ansible = Command::new("ansible-playbook");
        ansible.arg("playbook.yml").current_dir(weir.dir());
        ansible.env("WEIR_URL", weir.api().url).env(
            "WEIR_TOKEN",
            fs::read_to_string(weir.state().join("admin.token")).unwrap().trim(),
        );
        ansible.envs([("HOME", weir.dir()), ("LC_ALL", "C.UTF-8".as_ref())]);
        ansible.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        assert_has(&attempt(ansible, "").unwrap(), &[changed, "failed=0"]);
    }
    assert_eq!(weir.curl(Http1, "/?q=attack", &[]).status(), 200);
    assert_eq!(weir.api().get("/status").ok()["revision"]["number"], 2);
}
