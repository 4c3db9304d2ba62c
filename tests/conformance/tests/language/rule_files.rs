//! Rule, phrase and address files, as people and their editors write them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;

use serde::Deserialize;

use crate::site::Site;

const RED: &[&str] = &["/?q=red"];
const BLUE: &[&str] = &["/?q=blue"];

fn denying(id: u32, operator: &str) -> String {
    format!("SecRule ARGS:q \"{operator}\" \"id:{id},phase:1,deny\"\n")
}

/// `text` with each kind of line end, in each encoding, with and without its last line end.
fn spellings(text: &str) -> Vec<Vec<u8>> {
    let texts = ["\n", "\r\n", "\r", "\r\r\n"].map(|end| text.replace('\n', end));
    let texts = texts.iter().flat_map(|text| [text.as_str(), text.trim_end()]);
    let texts = texts.flat_map(|text| [text.to_owned(), format!("\u{feff}{text}")]);
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
    texts
        .flat_map(|it| [utf16(&it, u16::to_le_bytes), utf16(&it, u16::to_be_bytes), it.into()])
        .collect()
}

#[test]
fn every_kind_of_file_takes_any_encoding_and_line_end() {
    let rules = "# café\nSecRuleEngine On\nSecRule ARGS:q \\\n \"@streq red\" \"id:1,\\\n deny\"\n";
    for bytes in spellings(rules) {
        Site::new(bytes).assert_verdicts(RED, BLUE);
    }
    for bytes in spellings("red\n\n# blue\ncafé\n") {
        let site = Site::blocking(&denying(1, "@pmFromFile list")).with("list", bytes);
        site.assert_verdicts(&["/?q=red", "/?q=caf%c3%a9"], &["/?q=%23%20blue"]);
    }
    for bytes in spellings("192.0.2.1 # one\n\n# 192.0.2.2\n\t2001:db8::/32, 10.0.0.0/8\n") {
        let site = Site::blocking(&denying(1, "@ipMatchFromFile list")).with("list", bytes);
        site.assert_verdicts(
            &["/?q=192.0.2.1", "/?q=2001:db8::1", "/?q=10.1.1.1"],
            &["/?q=192.0.2.2"],
        );
    }
}

#[test]
fn bytes_that_are_not_utf8_stay_as_they_are() {
    let site = Site::new(b"SecRuleEngine On # \xe9\nSecRule ARGS \"@streq \xe9\" \"id:1,deny\"");
    site.assert_verdicts(&["/?q=%e9"], &["/?q=%c3%a9"]);
}

#[test]
fn one_rule_may_be_written_in_many_ways() {
    for rule in [
        // Case and spacing.
        r#"secrule args:Q "@STREQ red" "ID:1,Phase:Request,T:LOWERCASE,DENY""#,
        "\t SecRule\tARGS:q\t\"@streq\tred\"\t\" id : 1 , deny , \"  ",
        r#"SecRule ARGS:q " @streq  red" "id:1,,deny""#,
        r#"SecRule ARGS:p | ARGS:q "@streq red" "id:1,deny""#,
        r#"SecRule "ARGS:p, ARGS.q" "@streq red" "id:1,deny""#,
        r#"SecRule ARGS:q"@streq red""id:1,deny""#,
        // Quoting.
        r#"SecRule 'ARGS:q' '@streq red' 'id:1,deny'"#,
        r"SecRule ARGS:q ^red$ id:1,deny",
        r#"SecRule ARGS:'q' "red" "id:'1',phase:'1',deny,status:'403',severity:'CRITICAL'""#,
        r#"SecRule ARGS:q "red" "id:1,msg:'it\'s, \"red\" # really',deny""#,
        r#"SecRule ARGS:q "red|a:" "id:1,msg:"Red, again",deny,tag:"a"""#,
        r#"SecRule ARGS:q "red|\\" "id:1,deny""#,
        r#"SecRule ARGS:/^(p|q){1,2}$/|ARGS:r "red" "id:1,deny""#,
        r#"SecRule ARGS:'/^(p|q)$/'|!ARGS:p "red" "id:1,deny""#,
        // Continuations.
        "SecRule ARGS:p|\\\n   ARGS:q \\ \t\n \"red\" \\\n \"id:1,\\\n deny\" \\\n",
        "SecRule ARGS:q \"red\"\n  \"id:1,\n  deny\"",
        // Comments.
        "SecRule ARGS:q \"red\" \"id:1,deny\" # it's \"red",
        "SecRule ARGS:q \"red\" \\\n# why\n  \"id:1,\\\n  # pass,\\\n  deny\"",
        "# C:\\\nSecRule ARGS:q \"red\" \"id:1,deny\"",
        "#SecRule ARGS \"blue\" \\\n  \"id:2,\\\n  deny\"\nSecRule ARGS:q \"red\" \"id:1,deny\"",
        "SecRule ARGS \"r\" \"id:1,deny,chain\"\n\n# and\n  SecRule ARGS \"ed\"",
    ] {
        Site::blocking(rule).assert_verdicts(RED, BLUE);
    }
}

#[test]
fn macros_take_each_of_their_forms() {
    let set = "SecAction \"id:1,nolog,setvar:tx.a=re,setvar:'TX.b=d',setvar:tx.c=%{tx.a}%\"\n";
    for operator in [
        "@streq %{tx.a}d",
        "@streq %{TX:A}%{tx.b}",
        "@streq %{tx.a}%d",
        "@streq %{tx.c}%%{tx.b}",
        "@streq red%{tx.absent}",
        "@rx ^%{tx.a}d%{0}$",
    ] {
        Site::blocking(&(set.to_owned() + &denying(2, operator))).assert_verdicts(RED, BLUE);
    }
    let by_pattern = "SecRule TX:/^(x|b)$/|STATUS_LINE \"@streq d\" \"id:2,deny\"";
    Site::blocking(&(set.to_owned() + by_pattern)).assert_verdicts(RED, &[]);
}

#[test]
fn an_exclusion_may_be_written_in_many_ways() {
    let rules = "SecRule ARGS \"red\" \"id:5,phase:2,deny,tag:'a/b',msg:'Too red',chain\"\n\
        SecRule ARGS \"e\"\nSecRule ARGS \"blue\" \"id:50,deny\"";
    for exclusion in [
        "SecRuleRemoveById 5",
        "SecRuleRemoveById \"1 5\"",
        "SecRuleRemoveById 1, 5 # why",
        "SecRuleRemoveById \"1\" '4-6'",
        "SecRuleRemoveById 4 - 10",
        "SecRuleRemoveByTag a/b",
        "SecRuleRemoveByMsg \"Too red\"",
        "SecRuleRemoveByMsg Too red",
        "SecRuleUpdateTargetById 5 !ARGS:q",
        "SecRuleUpdateTargetById \"4-6\" \"!ARGS:p | !ARGS:/^q$/\"",
        "SecRuleUpdateTargetByMsg 'Too red' \"!ARGS\"",
        "SecRuleUpdateActionById 5 \"pass,chain\"",
        "SecAction \"id:1,nolog,ctl:ruleRemoveById=4-6\"",
        "SecAction \"id:1,nolog,ctl:ruleRemoveTargetById=5;ARGS:q;ARGS:p\"",
        "SecAction \"id:1,nolog,ctl:'ruleRemoveByMsg=Too red'\"",
        "SecAction \"id:1,ctl:ruleRemoveTargetByTag=a/b;ARGS:/^(p|q){1,2}$/,nolog\"",
    ] {
        Site::blocking(&format!("{exclusion}\n{rules}")).assert_verdicts(BLUE, RED);
        Site::blocking(&format!("{rules}\n{exclusion}")).assert_verdicts(BLUE, RED);
    }
}

#[test]
fn wildcards_include_in_order_and_skip_what_editors_leave() {
    for pattern in ["d/*.conf", "\"d/[0-9]?.conf\"", "d", "d/", "*/*.conf"] {
        Site::blocking(&format!("Include {pattern}\nIncludeOptional absent/*.conf"))
            .with("d/20.conf", denying(2, "red|blue"))
            .with("d/10.conf", "SecRule ARGS \"blue\" \"id:1,allow\"")
            .with("d/.#10.conf", "a lock")
            .with("d/10.conf~", "a backup")
            .assert_verdicts(RED, BLUE);
    }
}

#[test]
fn paths_are_relative_to_the_file_that_names_them() {
    Site::blocking("Include \"my rules [1]/a.conf\"")
        .with("my rules [1]/a.conf", "Include deeper/*.conf")
        .with("my rules [1]/deeper/b.conf", denying(1, "@pmf ../my list"))
        .with("my rules [1]/my list", "red")
        .with("my list", "blue")
        .assert_verdicts(RED, BLUE);
}

#[test]
fn an_operator_takes_several_files() {
    let site = Site::blocking(&(denying(1, "@pmFromFile a  d/b") + &denying(2, "@ipMatchF c d/e")));
    let site = site.with("a", "red").with("d/b", "green").with("c", "::1").with("d/e", "10.0.0.1");
    site.assert_verdicts(&["/?q=red", "/?q=green", "/?q=::1", "/?q=10.0.0.1"], BLUE);
}

#[test]
fn a_cycle_is_refused_and_a_repeated_include_is_not() {
    let site = Site::blocking("Include d/a.conf").with("d/a.conf", "\nInclude ../main.conf");
    site.assert_refused("d/a.conf:2:1: include cycle: main.conf includes d/a.conf includes main");
    Site::blocking("Include *.conf").assert_refused("main.conf:2:1: include cycle");
    let site = Site::blocking("Include link");
    symlink(site.path("main.conf"), site.path("link")).unwrap();
    site.assert_refused("main.conf:2:1: include cycle");

    let twice = || Site::blocking("Include a\nInclude a");
    twice().with("a", "SecRequestBodyAccess On").assert_verdicts(&[], RED);
    twice().with("a", denying(1, "red")).assert_refused("a:1:23: duplicate id 1: a is included");
}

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
fn the_shared_cases_hold() {
    let Some(file) = crate::shared("cases/rule-files.json") else { return };
    let cases: Vec<Case> = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let site =
            case.files.iter().fold(Site::new(""), |site, (name, text)| site.with(name, text));
        let [blocks, passes] = [&case.blocks, &case.passes]
            .map(|uris| uris.iter().map(String::as_str).collect::<Vec<_>>());
        match case.refused_at {
            Some(place) => site.assert_refused(&format!("{place}:")),
            None => site.assert_verdicts(&blocks, &passes),
        }
    }
}
