//! A site's exclusions mean the same on every engine, and sites that share rules keep their own.

use std::fs;

use serde_json::{Value, json};
use weir_loader::{Blocking, EngineKind, Exclusion, Loaded, Options};
use weir_replay::{Record, play};

const RULES: &str = r#"
SecRuleEngine On
SecRequestBodyAccess On
SecRule REQUEST_HEADERS:Content-Type "@rx json" "id:10,phase:1,pass,nolog,tag:all,ctl:requestBodyProcessor=JSON"
SecAction "id:11,phase:1,pass,nolog,tag:all,setvar:tx.score=0,setvar:tx.level=1"
SecRule TX:level "@lt 2" "id:12,phase:2,pass,nolog,skipAfter:STRICT"
SecRule ARGS "@rx strict" "id:13,phase:2,pass,log,setvar:tx.score=+5"
SecMarker STRICT
SecRule ARGS|REQUEST_COOKIES "@rx sql" "id:20,phase:2,pass,log,tag:all,tag:sqli,setvar:tx.score=+5"
SecRule ARGS "@rx xss" "id:21,phase:2,pass,log,tag:all,setvar:tx.score=+5"
SecRule REQUEST_METHOD "@rx ." "id:22,phase:2,pass,log,chain"
    SecRule ARGS "@rx link" "setvar:tx.score=+5"
SecRule TX:score "@ge 5" "id:90,phase:2,deny,log"
"#;

/// One for each way of running rules.
fn engines(folder: &tempfile::TempDir, exclusion: Exclusion) -> Vec<Loaded> {
    let file = folder.path().join("rules.conf");
    fs::write(&file, RULES).unwrap();
    let ways = [
        (EngineKind::Core, Blocking::Complete),
        (EngineKind::Core, Blocking::Early),
        (EngineKind::Assisted, Blocking::Complete),
        (EngineKind::Modsecurity, Blocking::Complete),
    ];
    let load = |(kind, blocking)| {
        let options =
            Options { blocking, exclusions: vec![exclusion.clone()], ..Options::default() };
        weir_loader::load(kind, &file, &options).unwrap()
    };
    ways.map(load).into()
}

fn request(line: &str, body: Value) -> Record {
    let (method, uri) = line.split_once(' ').unwrap();
    let (headers, body) = match body {
        Value::Null => (json!([]), String::new()),
        Value::String(cookie) => (json!([["Cookie", cookie]]), String::new()),
        _ => (json!([["Content-Type", "application/json"]]), body.to_string()),
    };
    Record::parse(
        &json!({ "method": method, "uri": uri, "headers": headers, "body": body }).to_string(),
    )
    .unwrap()
}

fn get(uri: &str) -> Record {
    request(&format!("GET {uri}"), Value::Null)
}

/// Each transaction serves all the requests, twice, so that none may leave anything to the next.
#[track_caller]
fn check(engines: &[Loaded], passing: &[Record], blocked: &[Record]) {
    for loaded in engines {
        let mut transaction = loaded.engine.transaction();
        for (records, expected) in [(passing, false), (blocked, true)].repeat(2) {
            for record in records {
                assert_eq!(
                    play(&mut *transaction, record).blocked(),
                    expected,
                    "{}: {record:?}",
                    loaded.kind
                );
            }
        }
    }
}

fn of(rule: u32) -> Exclusion {
    Exclusion { ids: vec![rule..=rule], ..Exclusion::default() }
}

#[test]
fn a_path_and_a_method_narrow_it() {
    let exclusion =
        Exclusion { path: Some("/blog/*".into()), methods: vec!["GET".into()], ..of(20) };
    let others = [
        "/blog?q=sql",
        "/blog/../admin?q=sql",
        "/blog/%2e%2e/a?q=sql",
        "/blog/..;/a?q=sql",
        "/blog/a?q=xss",
    ];
    let blocked = [&others.map(get)[..], &[request("PUT /blog/a?q=sql", Value::Null)]].concat();
    check(&engines(&tempfile::tempdir().unwrap(), exclusion), &[get("/blog/a?q=sql")], &blocked);
}

#[test]
fn a_target_narrows_it_in_every_link_and_with_any_index() {
    let targets = ["ARGS:json.items.*.text", "ARGS:q", "REQUEST_COOKIES"].map(String::from).into();
    let exclusion = Exclusion { ids: vec![20..=20, 22..=22], targets, ..Exclusion::default() };
    let post = |items| request("POST /", json!({ "items": items }));
    let passing = [
        post(json!([{ "text": "sql" }, { "text": "link" }])),
        get("/?Q=sql&q=link"),
        request("GET /", json!("a=sql")),
    ];
    let blocked = [
        post(json!([{ "text": "sql", "title": "sql" }])),
        post(json!({ "other": { "text": "sql" } })),
        post(json!([{ "text": "xss" }])),
        get("/?q=sql&qq=link"),
    ];
    check(&engines(&tempfile::tempdir().unwrap(), exclusion), &passing, &blocked);
}

#[test]
fn a_tag_or_a_range_spares_the_rules_that_others_depend_on() {
    let by_tag = Exclusion { tags: vec!["all".into()], ..Exclusion::default() };
    for exclusion in [by_tag, Exclusion { ids: vec![1..=21], ..Exclusion::default() }] {
        let blocked = [request("POST /", json!({ "a": "link" }))];
        check(
            &engines(&tempfile::tempdir().unwrap(), exclusion),
            &[get("/?a=sql&b=xss")],
            &blocked,
        );
    }
}

#[test]
fn a_steering_rule_that_is_named_goes_although_it_was_folded() {
    let exclusion = Exclusion { path: Some("/admin".into()), ..of(12) };
    check(
        &engines(&tempfile::tempdir().unwrap(), exclusion),
        &[get("/?q=strict")],
        &[get("/admin?q=strict")],
    );
}

#[test]
fn sites_share_a_matcher_and_no_exclusion_or_cache() {
    let folder = tempfile::tempdir().unwrap();
    let (first, second) = (engines(&folder, of(20)), engines(&folder, of(21)));
    check(&first, &[get("/?q=sql")], &[get("/?q=xss")]);
    let [used, fresh] = [&first, &second].map(|site| site[0].engine.pupil().unwrap());
    assert_eq!(used.fingerprint(), fresh.fingerprint());
    assert!(used.counters().worker_cache_hits > 0 && fresh.counters().requests == 0);
    check(&second, &[get("/?q=xss")], &[get("/?q=sql")]);
    assert_eq!(
        engines(&folder, of(7))[0].warnings.last().unwrap(),
        "exclusions[0]: no rule to exclude has the id 7"
    );
}

#[test]
fn a_changed_file_is_not_taken_for_the_one_in_use() {
    let folder = tempfile::tempdir().unwrap();
    let (_in_use, file) = (engines(&folder, of(20)), folder.path().join("rules.conf"));
    fs::write(&file, RULES.replace("@rx xss", "@rx rce")).unwrap();
    let changed = weir_loader::load(EngineKind::Core, &file, &Options::default()).unwrap();
    check(&[changed], &[get("/?q=xss")], &[get("/?q=rce")]);
}
