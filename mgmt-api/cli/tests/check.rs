//! `weir check`, and the pruning levels that it reports.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

const RULES: &str = r#"SecRuleEngine On
SecAction "id:1,pass,nolog,setvar:tx.level=1"
SecRule ARGS "@contains php" "id:2,deny,tag:language-php,tag:platform-multi"
SecRule ARGS "@contains both" "id:3,deny,tag:language-php,tag:language-java"
SecRule REQUEST_HEADERS:Host "@contains evil" "id:4,deny"
SecRule TX:level "@lt 2" "id:5,pass,nolog,skipAfter:END"
SecRule ARGS "@contains strict" "id:6,deny"
SecMarker END
"#;
const STACK: [&str; 3] = ["--pruning=stack", "--without=language-php", "--static-path=/img/"];

/// The exit code, standard output and standard error.
fn weir(rules: &str, traffic: &str, arguments: &[&str]) -> (Option<i32>, String, String) {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("rules.conf"), rules).unwrap();
    fs::write(dir.path().join("traffic"), traffic).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
    command.current_dir(&dir).env("XDG_CACHE_HOME", dir.path());
    let output = command.args(arguments).arg("--rules=rules.conf").output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code(), text(output.stdout), text(output.stderr))
}

#[test]
fn a_broken_file_gives_one_message_with_its_place() {
    let (code, output, errors) = weir("SecRuleEngine On\nSecRule ARGZ x id:1\n", "", &["check"]);
    assert_eq!((code, output.as_str()), (Some(1), ""));
    assert_eq!(errors, "rules.conf:2:9: unknown variable `ARGZ`; did you mean `ARGS`?\n");
}

#[test]
fn each_level_says_what_it_keeps_and_why() {
    let (code, output, errors) = weir(RULES, "", &[&["check"], &STACK[..]].concat());
    assert_eq!(code, Some(0), "{errors}");
    assert!(errors.contains("warning: no rule refuses a request with REQBODY_ERROR set"));
    let expected = "rules.conf:3:1: rule 2 is pruned, for the site runs no language-php\n\
        plain GETs of /img/ are not inspected\n\
        pruning off:   6 rules kept\n\
        pruning exact: 3 kept; 1 are skipped by every request, 2 are constant\n\
        pruning stack: 2 kept; 1 more are for what the site does not run\n\
        rules.conf: 6 rules load\n";
    assert_eq!(output, expected);
}

#[test]
fn stack_pruning_passes_what_it_names_and_nothing_else() {
    let cases = [
        ("GET", "/?q=php", "a.test", false),
        ("GET", "/?q=both", "a.test", true),
        ("GET", "/img/a/b.png", "evil", false),
        ("GET", "/img/b.png?x", "evil", true),
        ("GET", "/img/../admin", "evil", true),
        ("GET", "/img/%2e%2e/admin", "evil", true),
        ("GET", "/imgs/b.png", "evil", true),
        ("POST", "/img/b.png", "evil", true),
    ];
    let line =
        |(method, uri, host, _)| json!({"method": method, "uri": uri, "headers": [["Host", host]]});
    let traffic = cases.map(|case| line(case).to_string()).join("\n");
    let blocked = |flags: &[&str]| -> Vec<bool> {
        let (_, output, _) = weir(RULES, &traffic, &[&["replay", "traffic"], flags].concat());
        output.lines().map(|line| line.parse::<Value>().unwrap()["blocked"] == true).collect()
    };
    assert_eq!(blocked(&STACK), cases.map(|case| case.3));
    assert_eq!(blocked(&["--pruning=off"]), [true; 8]);
    assert_eq!(blocked(&[]), [true; 8]);
}

#[test]
fn what_changes_verdicts_must_be_asked_for_by_its_level() {
    let (code, _, errors) = weir(RULES, "", &["check", STACK[1]]);
    assert!(code == Some(1) && errors.contains("need --pruning stack"), "{errors}");
}

#[test]
fn explain_gives_the_reason_why_a_phase_cannot_stop_early() {
    let (_, output, _) = weir(RULES, "", &["check", "--explain"]);
    assert!(
        output.contains("rules.conf:7:1: rule 6, phase 1: skipped by every request"),
        "{output}"
    );
    assert!(output.contains("phase 1 can stop early"), "{output}");

    let counting = format!("{RULES}SecAction \"id:9,phase:5,pass,setvar:ip.seen=+1\"");
    let (_, output, _) = weir(&counting, "", &["check", "--explain"]);
    assert!(output.contains("phase 1 cannot stop early: rule 9 writes a persistent"), "{output}");
}

#[test]
fn a_profile_says_what_would_make_a_rule_cheaper() {
    let rules = r#"SecRuleEngine On
SecRule ARGS "@rx needle" "id:1,deny"
SecRule ARGS "@rx ." "id:2,pass,nolog"
SecRule ARGS "!@rx e" "id:3,deny"
SecRule ARGS "@rx ^zzz" "id:4,deny,t:hexEncode,t:base64Encode,t:sha1,t:hexEncode"
"#;
    let uri = format!("/?q={}", "some+text+".repeat(300));
    let traffic = format!("{}\n", json!({"method": "GET", "uri": uri, "headers": []})).repeat(50);
    let (code, output, errors) = weir(rules, &traffic, &["check", "--profile=traffic"]);
    assert_eq!(code, Some(0), "{errors}");
    let advice = |rule: u32| {
        let lines = output.lines().skip_while(|line| !line.contains(&format!(": rule {rule}: ")));
        lines.skip(1).take_while(|line| line.starts_with(' ')).collect::<String>()
    };
    assert!(output.contains("over 50 requests") && output.contains("bytes scanned"), "{output}");
    assert!(advice(2).contains("has no gate") && !advice(1).contains("has no gate"), "{output}");
    assert!(advice(3).contains("a negated operator"), "{output}");
    assert!(advice(4).contains("no other rule has its chain"), "{output}");
}

#[test]
fn a_profile_needs_sound_traffic() {
    for (traffic, cause) in [("", "traffic holds no request"), ("\n{\n", "traffic: line 2")] {
        let (code, _, errors) = weir(RULES, traffic, &["check", "--profile=traffic"]);
        assert!(code == Some(1) && errors.contains(cause), "{errors}");
    }
}
