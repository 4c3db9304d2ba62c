//! Skipping rules changes nothing but the cost.

use fastrand::Rng;
use weir_loader::EngineKind::{Assisted, Modsecurity};
use weir_replay::{Record, play};

use crate::site::{Site, get, multipart, outcome, post, status};

#[test]
fn a_rule_that_cannot_match_is_not_run() {
    let site = Site::new(
        r#"SecDebugLog $SITE/debug.log
        SecDebugLogLevel 4
        SecRule ARGS "@rx red" "id:1,phase:1,pass"
        SecRule ARGS "@rx blue" "id:2,phase:1,pass"
        SecRule ARGS "@pm red" "id:3,phase:2,pass"
        SecRule ARGS "@pm green" "id:4,phase:2,pass""#,
    );
    let mut request = post("application/x-www-form-urlencoded", "a=green");
    request.uri = "/?q=blue".into();
    assert_eq!(outcome(&*site.forced().engine, &request).rules, [2, 4]);
    let log = std::fs::read_to_string(site.path("debug.log")).unwrap();
    let ran = [1, 2, 3, 4].map(|id| log.contains(&format!("(Rule: {id}) Executing operator")));
    assert_eq!(ran, [false, true, false, true], "{log}");
}

#[test]
fn values_that_only_the_library_has_are_inspected() {
    // Each reader makes a `UNIQUE_ID` of its own, and only the library runs the `ctl`.
    let site = Site::new(
        r#"SecRule REQUEST_METHOD "@streq POST" "id:1,phase:1,pass,ctl:requestBodyProcessor=URLENCODED"
        SecRule ARGS "@streq red" "id:2,phase:2,deny"
        SecRule UNIQUE_ID "@rx ^\d+\.\d+$" "id:3,phase:1,pass""#,
    );
    let request = post("text/plain", "a=red");
    let [ours, theirs] =
        [Assisted, Modsecurity].map(|it| outcome(&*site.load(it).engine, &request));
    assert_eq!((ours.status, ours.rules), (Some(403), theirs.rules));
}

#[test]
fn a_script_can_reach_rules_that_constants_would_skip() {
    let site = Site::new(
        r#"SecAction "id:1,phase:1,pass,nolog,setvar:tx.level=1"
        SecRuleScript raise.lua "id:2,phase:1,pass,nolog"
        SecRule TX:level "@lt 2" "id:3,phase:1,pass,nolog,skipAfter:END"
        SecRule ARGS "@rx red" "id:4,phase:1,deny"
        SecMarker END"#,
    );
    let site = site.with("raise.lua", "function main() m.setvar('tx.level', '2') end");
    assert_eq!(status(&site.forced(), &get("/?q=red")), Some(403));
}

#[test]
fn updates_that_only_the_library_can_foresee_are_followed() {
    for update in [
        r#"SecRuleUpdateTargetByTag site "ARGS:other""#,
        r#"SecRuleUpdateActionById 1 "t:hexDecode,t:base64Decode""#,
    ] {
        let rule = r#"SecRule ARGS:q "@streq red" "id:1,deny,tag:'%{server_name}'""#;
        let site = Site::new(&format!("{rule}\n{update}"));
        let [ours, theirs] = [Assisted, Modsecurity].map(|kind| {
            let loaded = site.load(kind);
            ["/?other=red", "/?q=636d566b", "/?q=NzI2NTY0"].map(|uri| status(&loaded, &get(uri)))
        });
        assert!(ours == theirs && ours.contains(&Some(403)), "{update}: {ours:?}, {theirs:?}");
    }
}

fn pick<'a>(rng: &mut Rng, choices: &'a str) -> &'a str {
    rng.choice(choices.split(' ').collect::<Vec<_>>()).unwrap()
}

fn condition(rng: &mut Rng) -> String {
    let target = pick(
        rng,
        "ARGS ARGS ARGS ARGS:a ARGS|!ARGS:b ARGS_NAMES ARGS:/^a/|REQUEST_FILENAME REQUEST_BODY \
         REQUEST_COOKIES XML:/* FILES|FILES_NAMES MULTIPART_PART_HEADERS MATCHED_VAR MATCHED_VARS \
         &MATCHED_VARS MATCHED_VAR_NAME MATCHED_VARS_NAMES TX:n",
    );
    let operator = pick(
        rng,
        r"@rx_red @rx_^blue$ @rx_<s @rx_\A(?:re|blu)\z @pm_red_green @streq_blue !@rx_e @contains_? @ge_1 @eq_0 @rx_X:N",
    );
    format!("SecRule {target} \"{}\"", operator.replace('_', " "))
}

/// A rule like those that steer CRS's paranoia levels, or one that upsets them.
fn steering(rng: &mut Rng, id: u32, phase: &str) -> String {
    let (target, operator) = (pick(rng, "TX:n TX:N TX:N &TX:n"), pick(rng, "@lt @ge @eq !@gt @le"));
    let actions = pick(
        rng,
        "nolog,skipAfter:M nolog,skipAfter:M nolog,tag:t,skipAfter:M skipAfter:M t:length \
         setvar:tx.n=+4 nolog,setvar:tx.n=1 nolog ctl:ruleRemoveTargetByTag=t;TX:N",
    );
    let start = pick(rng, "0 1 2 2 12 x");
    let rule = format!("SecRule {target} \"{operator} {}\"", rng.u8(..4));
    let first = format!(
        "SecRule &TX:n \"@eq 0\" \"id:{},phase:{phase},pass,nolog,setvar:tx.n={start}\"",
        id + 200
    );
    let first = if rng.bool() { first } else { "SecMarker M".into() };
    format!("{first}\n{rule} \"id:{id},phase:{phase},pass,{actions}\"\n")
}

fn rule_set(rng: &mut Rng) -> String {
    let mut rules = String::from(
        r#"SecRule REQUEST_HEADERS:Content-Type "@rx json" "id:100,phase:1,pass,ctl:requestBodyProcessor=JSON"
        SecRule REQUEST_HEADERS:Content-Type "@rx xml" "id:101,phase:1,pass,ctl:requestBodyProcessor=XML"
        "#,
    );
    for id in 1..=14 {
        let step =
            pick(rng, "none none lowercase cssDecode htmlEntityDecode sqlHexDecode utf8toUnicode");
        let effect = pick(
            rng,
            "pass pass pass pass,tag:t pass,tag:t,multiMatch pass,setvar:tx.n=+1 pass,skip:1 \
             pass,skipAfter:M pass,ctl:ruleRemoveById=6-9 pass,ctl:ruleRemoveByTag=t allow:phase \
             pass,ctl:ruleRemoveTargetById=12;ARGS:a deny,status:418",
        );
        let phase = pick(rng, "1 2 2 2 5");
        let effect = if phase == "5" { "pass" } else { effect };
        if rng.u8(..3) == 0 {
            rules += &steering(rng, id, phase);
            continue;
        }
        rules += &format!("{} \"id:{id},phase:{phase},t:{step},{effect}", condition(rng));
        rules += &match rng.u8(..8) {
            0 => format!(",chain\"\n{} \"t:none\"\n", condition(rng)),
            1 => "\"\nSecMarker M\n".into(),
            2 => format!("\"\nSecRuleRemoveById {}\n", rng.u8(1..=14)),
            3 => format!("\"\nSecRuleUpdateTargetById {id} REQUEST_COOKIES\n"),
            4 => ",msg:'%{matched_var_name}',logdata:'%{matched_vars_names}'\"\n".into(),
            _ => "\"\n".into(),
        };
    }
    rules
}

fn request(rng: &mut Rng) -> Record {
    let mut word = || pick(rng, "red RED blue blue%00x re%00d %26lt;s %26lts 0x726564 redx x x x");
    let (a, b, c, d) = (word(), word(), word(), word());
    let mut record = match rng.u8(..7) {
        0 => post("application/x-www-form-urlencoded", format!("b={c}")),
        1 => post("application/json", format!(r#"{{"a":"{c}"{}"#, pick(rng, "} , }x"))),
        2 => post("text/xml", format!("<a>{c}{}", pick(rng, "</a> </b>"))),
        3 => multipart(&format!("name=\"{d}\""), &format!("{c}\r\n\r\n")),
        4 => multipart(&format!("name=\"a\"; filename=\"{c}\""), d),
        _ => get("/"),
    };
    record.uri = format!("/{}?a={a}&{}={b}", pick(rng, "x red x%3fred"), pick(rng, "b red"));
    record.request.headers.push(("Cookie".into(), format!("c={d}")));
    record
}

#[test]
fn random_rules_log_what_they_log_in_the_stock_library() {
    let cases = std::env::var("WEIR_CASES").map_or(50, |cases| cases.parse().unwrap());
    let mut logged = 0;
    for seed in 0..cases {
        let rng = &mut Rng::with_seed(seed);
        let rules = rule_set(rng);
        let site = Site::new(&rules);
        let [mut ours, mut theirs] =
            [Assisted, Modsecurity].map(|it| site.load(it).engine.transaction());
        for _ in 0..60 {
            let record = request(rng);
            let (ours, theirs) = (play(&mut *ours, &record), play(&mut *theirs, &record));
            let body = record.request.body.escape_ascii();
            let case = format!("seed {seed}\n{rules}\n{} {body}", record.uri);
            assert_eq!((ours.status, &ours.log), (theirs.status, &theirs.log), "{case}");
            logged += ours.rules.len() as u64;
        }
    }
    assert!(logged > cases * 60, "only {logged} rules logged");
}
