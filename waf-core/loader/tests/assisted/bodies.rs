//! Limits and compression work on the assisted engine as they do on the core.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use weir_loader::EngineKind::{Assisted, Core};
use weir_replay::{Message, Record, RecordedResponse};

use crate::site::{Site, get, multipart, outcome, post};

const FORM: &str = "application/x-www-form-urlencoded";
const JSON: &str = "application/json";
const RULES: &str = r#"
    SecRule REQUEST_HEADERS:Content-Type "json" "id:1,pass,nolog,ctl:requestBodyProcessor=JSON"
    SecRule REQUEST_HEADERS:Content-Type "xml" "id:2,pass,nolog,ctl:requestBodyProcessor=XML"
    SecRule REQUEST_URI "^/exempt" "id:3,allow,nolog"
    SecRule INBOUND_DATA_ERROR "@eq 1" "id:4,phase:2,pass"
    SecRule REQBODY_ERROR|MULTIPART_STRICT_ERROR "@eq 1" "id:5,phase:2,deny,status:422"
    SecRule ARGS|XML:/* "@contains red" "id:6,phase:2,deny"
    SecRule RESPONSE_BODY "@contains red" "id:7,phase:4,deny"
"#;

#[track_caller]
fn assert_statuses(settings: &str, cases: &[(Record, Option<u16>)]) {
    let site = Site::new(&format!("{settings}{RULES}"));
    let [core, assisted] = [Core, Assisted].map(|kind| site.load(kind).engine);
    for (number, (record, status)) in cases.iter().enumerate() {
        let (core, assisted) = (outcome(&*core, record), outcome(&*assisted, record));
        assert_eq!(assisted.status, *status, "case {number}: {assisted}");
        assert_eq!(assisted.to_string(), core.to_string(), "case {number}");
    }
}

fn long(start: &str, end: &str) -> String {
    format!("{start}{}{end}", "x".repeat(300))
}

#[test]
fn a_body_over_the_limit_gets_413() {
    let settings = "SecRequestBodyLimit 200\nSecRequestBodyLimitAction Reject";
    assert_statuses(
        settings,
        &[(post(FORM, long("a=", "")), Some(413)), (post(FORM, "a=x"), None)],
    );
    let detecting = format!("{settings}\nSecRuleEngine DetectionOnly");
    assert_statuses(&detecting, &[(post(FORM, long("a=red", "")), None)]);
}

#[test]
fn process_partial_inspects_the_start() {
    for limit in ["SecRequestBodyLimit", "SecRequestBodyNoFilesLimit"] {
        assert_statuses(
            &format!("{limit} 200\nSecRequestBodyLimitAction ProcessPartial"),
            &[
                (post(FORM, long("a=red", "")), Some(403)),
                (post(FORM, long("a=", "red")), None),
                (post(JSON, long(r#"{"a":"red"#, r#""}"#)), Some(403)),
                (post(JSON, long(r#"{"a":""#, r#"red"}"#)), None),
                (post("text/xml", long("<a><b>red</b>", "</a>")), Some(403)),
                (post("text/xml", long("<a>red", "</a>")), Some(403)),
                (post("text/xml", long("<a>", "red</a>")), None),
                (multipart("name=\"a\"", &long("red", "")), Some(403)),
                (multipart("name=\"a\"", &long("", "")), None),
            ],
        );
    }
}

#[test]
fn compressed_bodies_are_inspected_decompressed() {
    let coded = |coding: &str, body: Vec<u8>| {
        let mut record = post(JSON, body);
        record.request.headers.push(("Content-Encoding".into(), coding.into()));
        record
    };
    let gzip = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        encoder.write_all(text.as_bytes()).unwrap();
        coded("gzip", encoder.finish().unwrap())
    };
    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::best());
    deflated.write_all(br#"["red"]"#).unwrap();
    assert_statuses(
        "SecRequestBodyLimit 200",
        &[
            (gzip(r#"["red"]"#), Some(403)),
            (coded("deflate", deflated.finish().unwrap()), Some(403)),
            (gzip(r#"["blue"]"#), None),
            (gzip(&long("[\"", "\"]")), Some(413)),
            (coded("gzip", b"[]".into()), Some(422)),
        ],
    );
}

#[test]
fn nothing_over_the_argument_or_nesting_limit_is_dropped() {
    assert_statuses(
        "SecArgumentsLimit 2\nSecRequestBodyJsonDepthLimit 2",
        &[
            (get("/?a&b"), None),
            (get("/?a&b&c=red"), Some(400)),
            (get("/exempt?a&b&c"), None),
            (post(FORM, "a&b&c=red"), Some(400)),
            (post(JSON, r#"[[["red"]]]"#), Some(422)),
        ],
    );
}

#[test]
fn the_start_of_a_long_response_is_inspected() {
    let answered = |body: String| {
        let headers = vec![("Content-Type".into(), "text/plain".into())];
        let message = Message { headers, body: body.into() };
        Record { response: Some(RecordedResponse { status: 200, message }), ..get("/") }
    };
    assert_statuses(
        "SecResponseBodyAccess On\nSecResponseBodyLimit 200",
        &[(answered(long("red", "")), Some(403)), (answered(long("", "red")), None)],
    );
}
