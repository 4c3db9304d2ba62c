//! Rule files work on the assisted engine as they do on the core.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Deserialize;
use weir_loader::EngineKind::{Assisted, Core};

use crate::site::{Site, assert_verdicts, get, outcome, post, status};

#[derive(Deserialize)]
struct Case {
    files: BTreeMap<String, String>,
    #[serde(default)]
    blocks: Vec<String>,
    #[serde(default)]
    passes: Vec<String>,
    refused_at: Option<String>,
}

#[test]
fn the_shared_cases() {
    let Ok(cases) = std::fs::read("../../../shared/cases/rule-files.json") else {
        return writeln!(io::stderr(), "SKIPPED for want of ../shared: rule files").unwrap();
    };
    for case in serde_json::from_slice::<Vec<Case>>(&cases).unwrap() {
        let site =
            case.files.iter().fold(Site::new(""), |site, (name, text)| site.with(name, text));
        if let Some(place) = case.refused_at {
            assert!(site.refusal().starts_with(&place), "{}", site.refusal());
        } else if case.files["main.conf"].contains(";ARGS:/") {
            assert!(site.refusal().starts_with("main.conf:2:36: a regular-expression key"));
        } else {
            let [blocks, passes] = [&case.blocks, &case.passes]
                .map(|it| Vec::from_iter(it.iter().map(String::as_str)));
            assert_verdicts(&site.load(Assisted), &blocks, &passes);
        }
    }
}

#[track_caller]
fn assert_both(site: &Site, blocked: &[&str], passed: &[&str]) {
    for kind in [Core, Assisted] {
        assert_verdicts(&site.load(kind), blocked, passed);
    }
}

#[test]
fn operators_and_keys_that_the_librarys_scanner_misreads() {
    for (condition, blocked, passed) in [
        (r#"ARGS "@streq \"a\"""#, "/?q=%22a%22", "/?q=%22a%22%0a"),
        (r#"ARGS "@beginsWith \"""#, "/?q=%22a", "/?q=a%22"),
        (r#"ARGS "@endsWith 100%""#, "/?q=x100%25", "/?q=100%25x"),
        (r#"ARGS "@rx \"\Q.\"\E%{2}%""#, "/?q=%22.%22%25%25%25", "/?q=%22a%22%25%25%25"),
        (r#"ARGS " a\\""#, "/?q=%20a%5c", "/?q=a%5c"),
        (r#"ARGS "@pm x \"y 5%""#, "/?q=%22Y", "/?q=y"),
        (r#"ARGS "@pm x|4142|""#, "/?q=xab", "/?q=x4142"),
        (r#"ARGS "@streq ""#, "/?q=", "/?q=a"),
        (r#"ARGS "@rx ""#, "/?q=a", "/"),
        (r#"ARGS "@ipMatch 10.0.0.1, 10.1.0.0/16""#, "/?q=10.1.2.3", "/?q=10.0.0.2"),
        (r#""ARGS:'a b'" "x""#, "/?A%20b=x", "/?a=x"),
        (r#"ARGS|!ARGS:/^(a|b=)$/|!ARGS:/^c{1,2}\/$/ "x""#, "/?b=x", "/?b%3d=x&cc/=x&a=x"),
    ] {
        let site = Site::new(&format!("SecRule {condition} \"id:1,deny\""));
        assert_both(&site, &[blocked], &[passed]);
    }
}

#[test]
fn lists_in_any_encoding_beside_the_file_that_names_them() {
    let utf16: Vec<u8> = "\u{feff}blue\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let site = Site::new("Include \"my rules/*.conf\"")
        .with(
            "my rules/a.conf",
            "SecRule ARGS:q \"@pmFromFile a.data b.data\" \"id:1,deny\"\r\n\
             SecRule ARGS:ip \"@ipMatchFromFile ips\" \"id:2,deny\"\r\n",
        )
        .with("my rules/a.data", "\u{feff}red\r\n# green")
        .with("my rules/b.data", utf16)
        .with("my rules/ips", "10.0.0.1 # one\r\n10.2.0.0/16\r\n");
    let blocked = ["/?q=red", "/?q=blue", "/?ip=10.0.0.1", "/?ip=10.2.0.9"];
    assert_both(&site, &blocked, &["/?q=%23%20green", "/?ip=10.0.0.2"]);
}

#[test]
fn exclusions_in_forms_that_the_library_lacks() {
    for exclusion in [
        r#"SecAction "id:1,pass,ctl:ruleRemoveTargetById=5-20;ARGS:a@b""#,
        r#"SecAction "id:1,pass,ctl:ruleRemoveTargetByTag=my tag;ARGS:a@b""#,
        r#"SecAction "id:1,pass,ctl:ruleRemoveTargetByMsg=it's red;ARGS:a@b""#,
        r#"SecRule ARGS:a@b "." "id:1,pass,ctl:ruleRemoveByMsg=it's red""#,
        r#"SecRule ARGS:a@b "." "id:1,pass,ctl:ruleRemoveById=3 5-4000000000""#,
        r#"SecRule ARGS:a@b "." "id:1,pass,skipAfter:'the end'""#,
        r#"SecRuleUpdateTargetById 5-20 "!ARGS:c|!ARGS:a@b""#,
    ] {
        let rule = r#"SecRule ARGS "red" "id:10,deny,tag:'my tag',msg:'it\'s red'""#;
        let site = Site::new(&format!("{exclusion}\n{rule}\nSecMarker \"the end\""));
        assert_both(&site, &["/?q=red"], &["/?a@b=red"]);
    }
}

#[test]
fn xml_attributes_can_be_removed_from_a_rule() {
    let site = Site::new(
        r#"SecAction "id:1,pass,ctl:requestBodyProcessor=XML,ctl:ruleRemoveTargetByTag=t;XML://@*"
        SecRule XML:/*|XML://@* "red" "id:2,phase:2,deny,tag:t""#,
    );
    let loaded = site.load(Assisted);
    assert_eq!(status(&loaded, &post("text/xml", "<a b='red'/>")), None);
    assert_eq!(status(&loaded, &post("text/xml", "<a>red</a>")), Some(403));
}

#[test]
fn actions_keep_their_values() {
    let site = Site::new(
        r#"SecAction "id:1,pass,nolog,setvar:tx.gone=1,setvar:tx.empty=,setvar:'!tx.gone',chain"
        SecRule ARGS:q "red"
        SecRule &TX:gone|TX:empty "@rx ^0?$" "id:2,pass,msg:'5% isn\'t %{args.q}',logdata:''""#,
    );
    let log = outcome(&*site.load(Assisted).engine, &get("/?q=red")).log;
    assert_eq!((log.len(), &log[0].message[..]), (1, &b"5% isn't red"[..]));
}

#[test]
fn errors_name_the_place_in_the_operators_files() {
    for (rule, error) in [
        (r#"SecAction "id:9,setvar:'tx.a=b,c'""#, "more.conf:3:17: a quote, comma"),
        (r#"SecRule ARGS:/a|b/|ARGS:/c|d/ "x" "id:9""#, "more.conf:3:20: a rule's second key"),
        (r#"SecRuleScript absent.lua "id:9""#, "more.conf:3:1: cannot read absent.lua"),
        (r#"SecRuleScript broken.lua "id:9""#, "more.conf:3:1: libmodsecurity 3."),
    ] {
        let more = format!("SecRule ARGS \\\n \"x\" \"id:1\"\n{rule}\nSecAction \"id:2\"\n");
        let site = Site::new("Include more.conf").with("more.conf", more).with("broken.lua", "(");
        assert!(site.refusal().starts_with(error), "{}", site.refusal());
    }
}
