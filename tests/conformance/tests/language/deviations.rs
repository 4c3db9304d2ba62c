//! Each deviation has its row in `docs/compatibility.md`, and an example that shows it.

use std::io::Write;

use flate2::write::GzEncoder;
use strum::IntoEnumIterator;
use weir_engine::{Deviation, Deviations};
use weir_loader::EngineKind;
use weir_replay::{Outcome, Record, RecordedResponse, play};

use crate::site::{Site, get};

const FORM: &str = "application/x-www-form-urlencoded";
const JSON: &str = "SecAction id:9,nolog,ctl:requestBodyProcessor=JSON\n";
const DISPOSITION: &str = "Content-Disposition: form-data; name=\"q\"";

#[test]
fn the_table_has_a_row_for_each_deviation_and_no_other() {
    let page = include_str!("../../../../docs/compatibility.md");
    let section = page.split("\n## ").find(|section| section.starts_with("Deviations")).unwrap();
    let rows = section.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let mut rows: Vec<_> = rows.collect();
    let mut names: Vec<_> = Deviation::iter().map(|deviation| deviation.to_string()).collect();
    rows.sort_unstable();
    names.sort_unstable();
    assert_eq!(rows, names);
}

fn post(media_type: &str, body: impl Into<Vec<u8>>) -> Record {
    let mut record = Record { method: "POST".into(), ..get("/") };
    record.request.headers.push(("Content-Type".into(), media_type.into()));
    record.request.body = body.into();
    record
}

fn part(headers: &str, value: &str) -> Record {
    post("multipart/form-data; boundary=b", format!("--b\r\n{headers}\r\n\r\n{value}\r\n--b--\r\n"))
}

/// Rules, a request, and whether the core objects to it where the library does not, rather than
/// the other way round. To object is to log anything.
fn example(deviation: Deviation) -> (String, Record, bool) {
    use Deviation::*;
    let rule = |test: &str, actions: &str| format!("SecRule {test} id:1,phase:2,deny,{actions}\n");
    let red = rule("ARGS red", "");
    let flag = |name: &str| rule(&format!("{name} \"@eq 1\""), "");
    match deviation {
        CollectionOrder => {
            let rules = rule("ARGS:q .", "chain") + "SecRule MATCHED_VAR red";
            (rules, get("/?q=blue&q=red"), true)
        }
        PhraseAfterPartialPhrase => (rule("ARGS \"@pm abcx bd ce\"", ""), get("/?q=abce"), true),
        MultiMatchChanges => {
            let rules = rule("ARGS ^red$", "multiMatch,t:cmdLine");
            (rules, get("/?q=RED"), true)
        }
        BacktrackingBudget => {
            let rules = rule("ARGS ^(?:a|aa)+b\\d|red", "") + "SecPcreMatchLimit 10";
            (rules, get("/?q=aaaaaaaaaaaabred"), true)
        }
        ExclusionStaysInCollection => {
            let rules = rule("ARGS|ARGS_GET red", "") + "SecRuleUpdateTargetById 1 !ARGS:/q/";
            (rules, get("/?q=red"), true)
        }
        UpdateKeepsDisruption => {
            (rule("ARGS red", "") + "SecRuleUpdateActionById 1 \"nolog\"", get("/?q=red"), true)
        }
        LateDenialLogged => (rule("ARGS red", "phase:5"), get("/?q=red"), true),
        BodyAccessOff => {
            let response = Some(RecordedResponse { status: 200, message: Default::default() });
            let rules = rule("ARGS red", "phase:3") + "SecRequestBodyAccess Off";
            (rules, Record { response, ..post(FORM, "q=red") }, false)
        }
        VariablesExpire => {
            let set = "SecAction id:2,nolog,setvar:global.a=1,expirevar:global.a=0";
            (rule("GLOBAL:a 1", "") + set, get("/"), false)
        }
        EntityPrefix => (rule("ARGS <", "t:htmlEntityDecode"), get("/?q=%26ltscript"), true),
        BytesAfterNul => (rule("ARGS red", "t:cssDecode"), get("/?q=a%00red"), true),
        EncodedQuestionMark => (rule("REQUEST_FILENAME red", ""), get("/a%3fred"), true),
        MultipartLineBreaks => (rule("ARGS a\\r\\nb", ""), part(DISPOSITION, "a\r\nb"), true),
        PartHeaderLineEnd => (rule("MULTIPART_PART_HEADERS \\r", ""), part(DISPOSITION, ""), false),
        PartHeaderName => {
            (flag("REQBODY_ERROR"), part(&format!("é: 1\r\n{DISPOSITION}"), ""), true)
        }
        ArgumentLimit => (red + "SecArgumentsLimit 1", get("/?a=1&q=red"), true),
        BodyLimit => (red + "SecRequestBodyNoFilesLimit 4", post(FORM, "q=red"), true),
        CompressedBody => {
            let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::best());
            encoder.write_all(b"q=red&q=red&q=red&q=red").unwrap();
            let mut record = post(FORM, encoder.finish().unwrap());
            record.request.headers.push(("Content-Encoding".into(), "gzip".into()));
            (red, record, true)
        }
        UnpairedSurrogate => (red + JSON, post("application/json", r#"["\ud800\u0072ed"]"#), true),
        EmptyBoundary => (flag("REQBODY_ERROR"), post("multipart/form-data; boundary=", "a"), true),
        RepeatedPartHeader => {
            (flag("REQBODY_ERROR"), part(&format!("{DISPOSITION}\r\n{DISPOSITION}"), ""), true)
        }
        UnclosedQuote => {
            (flag("MULTIPART_INVALID_QUOTING"), part(DISPOSITION.trim_end_matches('"'), ""), true)
        }
        BadEscapeInName => (flag("URLENCODED_ERROR"), get("/?%zz=1"), true),
        ParsingCost => {
            let body = format!("{{\"{}\": [{}1]}}", "k".repeat(2000), "1,".repeat(2000));
            (red + JSON, post("application/json", body), true)
        }
    }
}

#[test]
fn each_deviation_changes_the_outcome_of_its_example() {
    let objects = |outcome: &Outcome| !outcome.log.is_empty();
    let mut failures = Vec::new();
    for deviation in Deviation::iter() {
        let (rules, record, core_objects) = example(deviation);
        let site = Site::blocking(&rules);
        let undone = Deviations::from_iter([deviation]);
        let undone = weir_loader::interpreter(&site.path("main.conf"), undone).unwrap();
        let [ours, theirs] = [site.load(EngineKind::Core).unwrap().engine, undone]
            .map(|engine| play(&mut *engine.transaction(), &record));
        if (objects(&ours), objects(&theirs)) != (core_objects, !core_objects) {
            failures.push(format!("{deviation}: the core gives {ours}, and undone {theirs}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
