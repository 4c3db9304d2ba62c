//! `weir replay`, as an operator runs it.

use std::fs;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const RULES: &str = r#"SecRuleEngine On
SecRule ARGS "@contains attack" "id:20,phase:2,deny,status:403,log"
SecRule ARGS "@pm abcx bx cd" "id:10,phase:1,pass,log"
"#;

fn get(uri: &str) -> String {
    format!("{}\n", json!({"method": "GET", "uri": uri, "headers": [["Host", "a.test"]]}))
}

fn replay(traffic: &str, flags: &[&str]) -> (Command, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("rules.conf"), RULES).unwrap();
    fs::write(dir.path().join("traffic.jsonl"), traffic).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
    command.current_dir(&dir).env("XDG_CACHE_HOME", dir.path());
    command.args(["replay", "--rules", "rules.conf"]).args(flags);
    (command, dir)
}

/// The exit code, the lines of output and standard error.
fn results(output: Output) -> (Option<i32>, Vec<Value>, String) {
    let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let lines = lines.map(Result::unwrap).collect();
    (output.status.code(), lines, String::from_utf8(output.stderr).unwrap())
}

fn run(traffic: &str, flags: &[&str]) -> (Option<i32>, Vec<Value>, String) {
    let (mut command, _dir) = replay(traffic, flags);
    results(command.arg("traffic.jsonl").output().unwrap())
}

#[test]
fn every_engine_prints_a_line_for_each_request() {
    let traffic = get("/?q=hello") + &get("/?q=attack+bcd");
    for flags in [&["--engine=modsecurity"][..], &[], &["--blocking=early"], &["--engine=both"]] {
        let (code, lines, errors) = run(&traffic, flags);
        assert_eq!(code, Some(0), "{flags:?}: {errors}");
        let passed = json!({"blocked": false, "status": null, "rules": []});
        assert_eq!(lines, [passed, json!({"blocked": true, "status": 403, "rules": [10, 20]})]);
        assert!(errors.contains("2 requests: 1 blocked, 1 passed"), "{errors}");
    }
}

#[test]
fn both_names_the_deviation_behind_a_difference() {
    let (code, lines, errors) = run(&get("/?q=abcd"), &["--engine=both"]);
    assert_eq!(code, Some(0), "{errors}");
    assert_eq!(lines[0]["rules"], json!([10]));
    assert_eq!(lines[0]["modsecurity"]["rules"], json!([]));
    assert_eq!(lines[0]["deviations"], json!(["phrase-after-partial-phrase"]));
    assert!(errors.contains("1 explained (phrase-after-partial-phrase 1), 0 unexplained"));
}

#[test]
fn both_fails_on_a_difference_that_no_deviation_explains() {
    // The library cannot be given a NUL in the URI, so its engine refuses the request.
    let (code, lines, errors) = run(&(get("/") + &get("/\0")), &["--engine=both"]);
    assert_eq!(code, Some(1), "{errors}");
    assert_eq!(lines[1]["deviations"], json!([]));
    assert!(errors.contains("line 2: the engines differ") && errors.contains("1 unexplained"));
}

#[test]
fn a_bad_line_stops_the_run_with_its_number() {
    let (code, lines, errors) =
        run(&(get("/") + "\n{\"uri\": \"/\"}\n"), &["--engine=modsecurity"]);
    assert_eq!((code, lines.len()), (Some(1), 1));
    assert_eq!(errors, "weir: traffic.jsonl: line 3: `method` is missing\n");
}

#[test]
fn a_dash_reads_standard_input() {
    let (mut command, dir) = replay(&get("/?q=attack"), &["--engine=modsecurity", "-"]);
    command.stdin(fs::File::open(dir.path().join("traffic.jsonl")).unwrap());
    let (code, lines, _) = results(command.output().unwrap());
    assert_eq!((code, &lines[0]["blocked"]), (Some(0), &json!(true)));
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    // More output than a pipe holds, in case another test's child has briefly inherited `reader`.
    let (mut command, _dir) = replay(&get("/").repeat(3000), &["--engine=modsecurity"]);
    command.arg("traffic.jsonl").stdout(writer).stderr(Stdio::piped());
    assert_eq!(results(command.output().unwrap()), (Some(0), vec![], String::new()));
}

#[test]
fn scores_are_added_and_change_nothing_else() {
    let traffic =
        get("/?q=chair") + &get("/?q=%3Cscript%3Ealert(1)%3C/script%3E") + &get("/?q=attack");
    let (code, mut lines, errors) = run(&traffic, &["--scores", "--engine=both"]);
    assert!(code == Some(0) && errors.contains("flagged by the attack score: 1"), "{errors}");
    let is_low = |line: &Value| line["attack_score"].as_u64().unwrap() <= 20;
    assert_eq!(Vec::from_iter(lines.iter().map(is_low)), [false, true, false]);
    for line in &mut lines {
        line.as_object_mut()
            .unwrap()
            .retain(|key, _| !key.starts_with("attack_score") && key != "flagged");
    }
    assert_eq!(lines, run(&traffic, &[]).1);

    for (flag, cause) in
        [("--engine=assisted", "needs the core"), ("--model=rules.conf", "not a model")]
    {
        let (code, lines, errors) = run(&traffic, &["--scores", flag]);
        assert!(code == Some(1) && lines.is_empty() && errors.contains(cause), "{errors}");
    }
}
