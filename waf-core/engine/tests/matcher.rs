//! The matcher's cache on disk, its identity, and long values.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use weir_engine::learning::Fingerprint;
use weir_engine::matcher::Cache;
use weir_engine::{Core, Deviations, Engine, Interpreter, LogEntry, Request, Rules, Treatment};

const RULES: &str = r#"SecRuleEngine On
SecRule ARGS "@rx union\s+select" "id:1,phase:2,t:lowercase,pass"
SecRule ARGS "@pm passwd shadow" "id:2,phase:2,pass"
SecRule REQUEST_BODY "@rx <script\b" "id:3,phase:2,t:urlDecodeUni,t:htmlEntityDecode,t:lowercase,pass"
"#;

fn rules(text: &str) -> Arc<Rules> {
    let document = weir_seclang::parse(text.as_bytes(), Path::new("rules.conf")).unwrap();
    Arc::new(Rules::compile(&document, Deviations::NONE).unwrap())
}

/// The engine, its matcher's identity, and how many parts had to be built.
fn compile(text: &str, folder: &Path) -> (Core, Fingerprint, usize) {
    let cache = Cache::new(Some(folder));
    let core = Core::new(rules(text), &cache, None).unwrap();
    let fingerprint = core.pupil().unwrap().fingerprint();
    (core, fingerprint, cache.built())
}

fn logged(engine: &dyn Engine, uri: &str, body: &[u8]) -> Vec<u32> {
    log(engine, uri, body).iter().filter_map(|entry| entry.rule).collect()
}

fn log(engine: &dyn Engine, uri: &str, body: &[u8]) -> Vec<LogEntry> {
    let (address, mut transaction) = ("127.0.0.1:80".parse().unwrap(), engine.transaction());
    _ = transaction.request_headers(&Request {
        client: address,
        server: address,
        method: b"POST",
        uri: uri.as_bytes(),
        version: b"1.1",
        headers: &[],
    });
    _ = transaction.request_body(body);
    _ = transaction.request_end();
    transaction.log().to_vec()
}

#[test]
fn a_second_load_and_an_exclusion_build_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (_, first, built) = compile(RULES, folder.path());
    assert!(built > 0);
    let exclusions = ["", "SecRuleRemoveById 2", "SecRuleUpdateTargetById 1 !ARGS:q"];
    for exclusion in exclusions {
        let (_, fingerprint, built) = compile(&format!("{RULES}{exclusion}"), folder.path());
        assert_eq!((fingerprint, built), (first, 0), "{exclusion}");
    }
    let (_, other, built) = compile(&RULES.replace("shadow", "group"), folder.path());
    assert!(other != first && built > 0);
}

#[test]
fn a_damaged_cache_is_built_again() {
    let folder = tempfile::tempdir().unwrap();
    let (_, _, parts) = compile(RULES, folder.path());
    for path in fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()) {
        let mut bytes = fs::read(&path).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(path, bytes).unwrap();
    }
    let (core, _, built) = compile(RULES, folder.path());
    assert_eq!(built, parts);
    assert_eq!(logged(&core, "/?q=UNION+SELECT+passwd", b""), [1, 2]);
}

#[test]
fn a_match_is_found_wherever_it_lies_in_a_long_value() {
    let folder = tempfile::tempdir().unwrap();
    let (core, plain) = (compile(RULES, folder.path()).0, Interpreter::new(rules(RULES)).unwrap());
    // Around the lengths at which the matcher changes its method, and the edge of a stream's window.
    for length in [1 << 10, 4 << 10, 320 << 10].into_iter().flat_map(|edge| edge - 24..edge + 2) {
        let padding = " ".repeat(length);
        for (end, expected) in [("%26%23x3c;SCR%u0049PT", &[3][..]), ("%26%23x3c;SCRIPTS", &[])] {
            let body = format!("{padding}{end}").into_bytes();
            assert_eq!(logged(&core, "/", &body), expected, "{length}");
            assert_eq!(logged(&plain, "/", &body), expected, "{length}");
        }
        assert_eq!(logged(&core, &format!("/?q=Union{padding}Select"), b""), [1], "{length}");
    }
}

#[test]
fn no_shortcut_takes_one_case_for_another() {
    let text = r#"SecRule ARGS "@rx x(a)(?i:\1)y" "id:1,pass"
        SecRule ARGS:/(?-i)^Cmd/ "@contains evil" "id:2,pass"
        SecRule ARGS|!ARGS:/(?-i)^cmd$/ "@contains evil" "id:3,pass"
        SecRule ARGS:cmd "@contains other" "id:4,pass""#;
    let core = Core::new(rules(text), &Cache::default(), None).unwrap();
    assert_eq!(logged(&core, &format!("/?q={}xaAy", "-".repeat(2000)), b""), [1]);
    assert_eq!(logged(&core, "/?Cmd=evil", b""), [2, 3]);
    assert!(logged(&core, "/?cmd=evil", b"").is_empty());
}

#[test]
fn a_persistent_write_that_only_a_denial_reaches_forbids_stopping_early() {
    let text = r#"SecRuleEngine On
        SecRule ARGS "@contains a" "id:1,pass,setvar:tx.score=+5"
        SecRule TX:score "@ge 5" "id:2,deny"
        SecAction "id:3,pass,nolog,setvar:tx.passed=1"
        SecRule TX:passed "@eq 1" "id:4,phase:5,pass,nolog,skipAfter:END"
        SecRule TX:score "@ge 10" "id:5,phase:5,pass,setvar:ip.banned=1"
        SecMarker END"#;
    let first_phase = |text: &str| {
        Core::new(rules(text), &Cache::default(), None).unwrap().early_stopping().remove(0).1
    };
    assert!(first_phase(text).unwrap_err().contains("rule 5"));
    assert!(first_phase(&text.replace("ip.banned", "tx.banned")).is_ok());
}

/// A rule that takes nearly all the steps of its budget on each value of the query, and misses.
fn padding(values: usize) -> (&'static str, String) {
    let query: String = (0..values).map(|salt| format!("a={}!{salt}&", "a".repeat(22))).collect();
    ("SecRule ARGS \"@rx ^(a|aa)+\\1\\d\" \"id:1,phase:1,pass\"\n", query)
}

#[test]
fn many_costly_values_are_refused_though_each_is_within_its_budget() {
    let refusals = |values| {
        let (rule, query) = padding(values);
        let core = Core::new(rules(&format!("SecRuleEngine On\n{rule}")), &Cache::new(None), None);
        let log = log(&core.unwrap(), &format!("/?{query}"), b"");
        log.iter().filter(|entry| entry.reports_spent_ration()).count()
    };
    assert_eq!([1, 2000].map(refusals), [0, 1]);
}

#[test]
fn costly_values_that_no_rule_reaches_are_not_refused() {
    let (rule, query) = padding(2000);
    let removal = "SecRule ARGS:b \"@rx ^o+ff\" \"id:2,phase:1,pass,ctl:ruleRemoveById=1\"\n";
    let text = format!("SecRuleEngine On\n{removal}{rule}");
    let core = Core::new(rules(&text), &Cache::new(None), None).unwrap();
    let log = log(&core, &format!("/?{query}b=off"), b"");
    assert_eq!(Vec::from_iter(log.iter().map(|entry| entry.rule)), [Some(2)]);
}

#[test]
fn costly_values_hide_no_rule_from_an_engine_that_only_detects() {
    let (rule, query) = padding(2000);
    let switch = "SecRule ARGS:b \"@rx ^o+n\" \"id:2,phase:1,pass,ctl:ruleEngine=On\"";
    let text = format!("SecRuleEngine DetectionOnly\n{rule}{switch}");
    let core = Core::new(rules(&text), &Cache::new(None), None).unwrap();
    assert_eq!(logged(&core, &format!("/?{query}b=on"), b""), [2]);
}

#[test]
fn the_usual_chains_get_their_shortcuts() {
    let text = r#"SecRuleEngine On
SecAction "id:1,phase:1,pass,nolog,setvar:tx.score=0"
SecRule ARGS_NAMES "@rx ^.*$" "id:2,phase:1,pass,capture,setvar:'tx.name_%{tx.0}=/%{tx.0}/',chain"
    SecRule TX:/^name_/ "@within /%{tx.list}/debug/" "setvar:tx.score=+5"
SecRule TX:score "@ge 5" "id:3,phase:1,deny"
"#;
    let core = Core::new(rules(text), &Cache::new(None), None).unwrap();
    let treatments = Vec::from_iter(core.summary().iter().map(|rule| rule.treatment));
    assert_eq!(treatments, [Treatment::Folded, Treatment::Screened, Treatment::Calm]);
    assert_eq!(
        [logged(&core, "/?a=1", b""), logged(&core, "/?debug=1", b"")],
        [vec![], vec![2, 3]]
    );
}
