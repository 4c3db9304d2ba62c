//! Passing a limit refuses the message or has its start inspected, and never drops input silently.

use super::*;
use crate::BodyLimit;
use crate::LimitAction::{self, ProcessPartial, Reject};
use crate::input::limits::KEPT_BODY;
use Variable::*;

fn body_limit(size: usize, action: Option<LimitAction>) -> Settings {
    Settings { request_body: BodyLimit { size: Some(size as u64), action }, ..Settings::default() }
}

fn no_files_limit(size: u64, action: Option<LimitAction>) -> Settings {
    Settings { request_body_no_files_limit: Some(size), ..body_limit(1 << 30, action) }
}

#[test]
fn a_long_body_is_refused_once_and_its_start_kept() {
    for action in [None, Some(Reject)] {
        let exchange =
            |size| Exchange::new(body_limit(size, action), "/", &[("Content-Type", FORM)]);
        assert_eq!(exchange(11).send(b"a=1&b=2&c=3", 2).statuses(), (vec![], None));
        let over = exchange(7).send(b"a=1&b=2&c=3", 2);
        assert_eq!(over.statuses(), (vec![413], None));
        assert_eq!(over.cause(), "the request body is over 7 bytes (SecRequestBodyLimit)");
        assert_eq!(over.pairs(Args), ["a=1", "b=2"]);
        assert_eq!(over.scalar(InboundDataError), "1");
    }
}

#[test]
fn a_valid_body_cut_anywhere_is_no_error() {
    let parts = multipart(&[("name=a", "1\r\n2"), ("name=\"f\"; filename=\"x\"", "3")]);
    for (content_type, body) in [
        (JSON, r#"{"a": [true, -1.5e+3, "é\u00e9\n", {}], "b": null}"#),
        (XML, "<?xml version='1.0'?><a x='1'>é&amp;<b/><![CDATA[2]]><!-- c --></a>"),
        (MULTIPART, &parts),
    ] {
        for size in 1..body.len() {
            let exchange =
                Exchange::post(body_limit(size, Some(ProcessPartial)), content_type, body);
            assert_eq!(exchange.statuses(), (vec![], None));
            assert_eq!(exchange.scalar(ReqbodyError), "0", "{size} bytes of {body}");
            assert_ne!(exchange.scalar(MultipartStrictError), "1", "{size} bytes of {body}");
            assert_eq!(exchange.scalar(InboundDataError), "1");
        }
    }
}

#[test]
fn the_start_of_a_cut_body_is_inspected() {
    let cut = |content_type, body: &str| {
        let settings = body_limit(body.find('|').unwrap(), Some(ProcessPartial));
        let mut exchange = Exchange::new(settings, "/", &[("Content-Type", content_type)]);
        assert_eq!(exchange.inputs.request_body(body.as_bytes()), None);
        assert!(!exchange.inputs.wants_request_body());
        exchange.send(b"", 1)
    };
    assert_eq!(cut(JSON, r#"{"a":1,"b":"seen|not"}"#).pairs(Args), ["json.a=1", "json.b=seen"]);
    assert_eq!(cut(JSON, r#"{"seen|not":1}"#).pairs(Args), ["json.seen="]);
    assert_eq!(cut(JSON, "[1,,2|]").scalar(ReqbodyError), "1");
    assert_eq!(cut(XML, "<a><b>1</b>seen|not</a>").xml(0), ["1seen"]);
    assert_eq!(cut(XML, "<a></b><c>|</c></a>").scalar(ReqbodyError), "1");
    let fields = multipart(&[("name=a", "1"), ("name=b", "seen|not")]);
    assert_eq!(cut(MULTIPART, &fields).pairs(Args), ["a=1", "b=seen"]);
    let file = multipart(&[("name=f; filename=x.php", "12|3")]);
    assert_eq!(cut(MULTIPART, &file).pairs(Files), ["f=x.php"]);
}

#[test]
fn the_no_files_limit_follows_the_action() {
    let post = |action| Exchange::post(no_files_limit(7, action), FORM, "a=1&b=2&c=3");
    assert_eq!(post(Some(Reject)).statuses(), (vec![413], None));
    assert!(post(Some(Reject)).cause().contains("SecRequestBodyNoFilesLimit"));
    assert_eq!(post(Some(ProcessPartial)).statuses(), (vec![], None));
    assert_eq!(post(Some(ProcessPartial)).pairs(Args), ["a=1", "b=2"]);
    assert_eq!(post(None).statuses(), (vec![], Some(413)));
    assert_eq!([ReqbodyError, InboundDataError].map(|flag| post(None).scalar(flag)), ["1", "1"]);
}

#[test]
fn files_do_not_count_against_the_no_files_limit() {
    let post = |header, action| {
        let body = multipart(&[(header, &"x".repeat(10_000))]);
        Exchange::post(no_files_limit(100, action), MULTIPART, body).statuses()
    };
    assert_eq!(post("name=a; filename=x", Some(Reject)), (vec![], None));
    assert_eq!(post("name=a", Some(Reject)), (vec![413], None));
    assert_eq!(post("name=a", None), (vec![], Some(413)));
}

#[test]
fn too_many_arguments_are_refused_once() {
    let settings = || Settings { arguments_limit: Some(2), ..Settings::default() };
    let send = |uri, content_type, body: &str| {
        Exchange::new(settings(), uri, &[("Content-Type", content_type)]).send(body.as_bytes(), 9)
    };
    assert_eq!(send("/?a", FORM, "b").statuses(), (vec![], None));
    assert_eq!(send("/?a&b&c", FORM, "d").statuses(), (vec![400], None));
    assert_eq!(send("/?a", FORM, "b&c").statuses(), (vec![], Some(400)));
    let json = send("/", JSON, "[1,2,3]");
    assert_eq!(json.cause(), "the request has over 2 arguments (SecArgumentsLimit)");
    assert_eq!(json.scalar(ReqbodyError), "1");
}

#[test]
fn deep_nesting_is_refused() {
    let settings = || Settings { json_depth_limit: Some(2), ..Settings::default() };
    assert_eq!(Exchange::post(settings(), JSON, "[[1]]").statuses(), (vec![], None));
    let deep = Exchange::post(settings(), JSON, "[[[1]]]");
    assert_eq!(deep.statuses(), (vec![], Some(400)));
    assert!(deep.cause().contains("SecRequestBodyJsonDepthLimit"));
}

#[test]
fn the_densest_mebibyte_of_json_passes_by_default() {
    let body = format!(r#"{{"measurements":[{}0]}}"#, "0,".repeat(1 << 19));
    let exchange = Exchange::post(Settings::default(), JSON, body);
    assert_eq!(exchange.statuses(), (vec![], None));
    assert_eq!(exchange.inputs.pairs(Args).len(), (1 << 19) + 1);
}

#[test]
fn a_body_that_would_cost_its_square_is_refused() {
    let long = "k".repeat(4000);
    let headers = format!("name={long}{}", "\r\nX:".repeat(4000));
    let folds = format!("name=a\r\nX:{}", "\r\n y".repeat(2000));
    let entities = format!("<!DOCTYPE a [<!ENTITY e '{long}'>]><a>{}</a>", "&e;".repeat(4000));
    for (content_type, body, what) in [
        (JSON, format!(r#"{{"{long}":[{}0]}}"#, "0,".repeat(4000)), "names of the JSON values"),
        (JSON, "[".repeat(2000) + &"0,".repeat(2000), "names of the JSON values"),
        (MULTIPART, multipart(&[(&headers, "")]), "multipart headers"),
        (MULTIPART, multipart(&[(&folds, "")]), "multipart headers"),
        (XML, entities, "XML entities"),
        (XML, "<a>".repeat(200) + &long + &"</a>".repeat(200), "selected XML values"),
    ] {
        let exchange = Exchange::post(Settings::default(), content_type, body);
        assert_eq!(exchange.statuses(), (vec![], Some(400)), "{what}");
        assert_eq!(exchange.cause(), format!("the {what} expand to over 32 times the body's size"));
    }
}

#[test]
fn xml_that_would_keep_its_parser_busy_is_refused() {
    let body = format!("<!DOCTYPE a [<!ATTLIST b x CDATA ''>]><a>{}</a>", "<b/>".repeat(3000));
    let refused = Exchange::post(Settings::default(), XML, &body);
    assert_eq!(refused.statuses(), (vec![], Some(400)));
    assert_eq!(refused.scalar(ReqbodyError), "1");
    let undone = Exchange::post(undoing(Deviation::ParsingCost), XML, &body);
    assert_eq!(undone.statuses(), (vec![], None));
}

#[test]
fn fields_after_a_large_upload_are_parsed_though_only_its_start_is_kept() {
    let file = "x".repeat(999) + "\n";
    let body = multipart(&[("name=f; filename=x", &file.repeat(14_000)), ("name=a", "last")]);
    let exchange = Exchange::new(Settings::default(), "/", &[("Content-Type", MULTIPART)]);
    let exchange = exchange.send(body.as_bytes(), 1 << 16);
    assert_eq!(exchange.statuses(), (vec![], None));
    assert_eq!(exchange.pairs(Args), ["a=last"]);
    assert_eq!(exchange.pairs(FilesSizes), ["f=14000000"]);
    assert_eq!(exchange.inputs.scalar(RequestBody).len() as u64, KEPT_BODY);
    assert_eq!(exchange.scalar(RequestBodyLength), body.len().to_string());
}

#[test]
fn a_long_response_is_refused_or_has_its_start_inspected() {
    for (action, refusals) in [(Some(Reject), 1), (Some(ProcessPartial), 0), (None, 0)] {
        let response_body = BodyLimit { size: Some(5), action };
        let mut exchange =
            Exchange::new(Settings { response_body, ..Settings::default() }, "/", &[]);
        let inputs = &mut exchange.inputs;
        inputs.response_head(&Response { status: 200, version: b"1.1", headers: &[] });
        let refused = b"0123456789".chunks(3).filter_map(|chunk| inputs.response_body(chunk));
        assert_eq!(refused.filter(|refusal| refusal.status == 403).count(), refusals);
        assert!(!inputs.wants_response_body());
        inputs.response_end();
        assert_eq!([ResponseBody, OutboundDataError].map(|v| exchange.scalar(v)), ["01234", "1"]);
    }
}
