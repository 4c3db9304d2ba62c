//! The faults of libmodsecurity's parsers: each mended, and reproduced when undone.

use super::*;
use Variable::*;

/// What `read` finds with a deviation in force, and with it undone.
fn both<T>(deviation: Deviation, read: impl Fn(Settings) -> T) -> [T; 2] {
    [read(Settings::default()), read(undoing(deviation))]
}

#[test]
fn an_encoded_question_mark_stays_in_the_path() {
    let path = |settings| Exchange::new(settings, "/a%3f.php?q", &[]).scalar(RequestFilename);
    assert_eq!(both(Deviation::EncodedQuestionMark, path), ["/a?.php", "/a"]);
}

#[test]
fn a_bad_escape_in_a_name_is_flagged() {
    let flag = |settings| Exchange::new(settings, "/?a%zz=1", &[]).scalar(UrlencodedError);
    assert_eq!(both(Deviation::BadEscapeInName, flag), ["1", "0"]);
}

#[test]
fn an_unpaired_surrogate_hides_nothing() {
    let body = r#""\ud800\u003cb\ud83d\ude00""#;
    let values = |settings| Exchange::post(settings, JSON, body).pairs(Args);
    assert_eq!(both(Deviation::UnpairedSurrogate, values), [["json=?<b😀"], ["json=\u{1003c}b😀"]]);
}

#[test]
fn a_field_keeps_its_line_breaks() {
    let body = multipart(&[("name=a", "1\r\n2\n\r\n3\n")]);
    let values = |settings| Exchange::post(settings, MULTIPART, &body).pairs(ArgsPost);
    assert_eq!(both(Deviation::MultipartLineBreaks, values), [["a=1\r\n2\n\r\n3\n"], ["a=123"]]);
}

#[test]
fn a_field_survives_line_breaks_at_the_edge_of_the_line_buffer() {
    for length in 4092..4099 {
        let value = format!("{0}\r\n{0}\r\r\n{0}", "x".repeat(length));
        let body = multipart(&[("name=a", &value)]);
        let exchange = Exchange::post(Settings::default(), MULTIPART, body);
        assert!(exchange.pairs(Args) == [format!("a={value}")], "{length}");
    }
}

#[test]
fn part_headers_have_no_line_ends() {
    let body = multipart(&[("name=a", "1")]);
    let lines = |settings| Exchange::post(settings, MULTIPART, &body).pairs(MultipartPartHeaders);
    let line = "a=Content-Disposition: form-data; name=a";
    assert_eq!(both(Deviation::PartHeaderLineEnd, lines), [[line], [&format!("{line}\r\n")]]);
}

#[test]
fn a_repeated_part_header_is_inspected() {
    let body = multipart(&[("name=a\r\nX: 1\r\nx: 2", "")]);
    let last = |settings| {
        let exchange = Exchange::post(settings, MULTIPART, &body);
        assert_eq!(exchange.scalar(ReqbodyError), "0");
        exchange.pairs(MultipartPartHeaders).pop().unwrap()
    };
    assert_eq!(both(Deviation::RepeatedPartHeader, last), ["a=x: 2", "a=X: 1"]);
}

#[test]
fn ambiguous_multipart_bodies_are_flagged() {
    let second = "name=a\r\nContent-Disposition: form-data; name=b; filename=x.php";
    for (deviation, content_type, header, flag) in [
        (Deviation::PartHeaderName, MULTIPART, "name=a\r\nX\x0e: 1", ReqbodyError),
        (Deviation::RepeatedPartHeader, MULTIPART, second, ReqbodyError),
        (Deviation::EmptyBoundary, "multipart/form-data; boundary=", "name=a", ReqbodyError),
        (Deviation::UnclosedQuote, MULTIPART, "name=\"a", MultipartStrictError),
    ] {
        let body = multipart(&[(header, "1")]);
        let flag = |settings| Exchange::post(settings, content_type, &body).scalar(flag);
        assert_eq!(both(deviation, flag), ["1", "0"], "{deviation}");
    }
}

#[test]
fn xml_reads_no_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().display();
    let declaration = "<!ENTITY e 'secret'>";
    for (content, doctype) in [
        ("secret", format!("[<!ENTITY e SYSTEM 'file://{path}'>]")),
        (declaration, format!("SYSTEM 'file://{path}'")),
        (declaration, format!("[<!ENTITY % p SYSTEM 'file://{path}'>%p;]")),
    ] {
        std::fs::write(&file, content).unwrap();
        let body = format!("<!DOCTYPE a {doctype}><a>1&e;</a>");
        assert_eq!(Exchange::post(Settings::default(), XML, body).xml(0), ["1"], "{doctype}");
    }
}

#[test]
fn an_xpath_is_checked() {
    let check = |text: &str| XPath { expression: text.into(), namespaces: vec![] }.check();
    assert_eq!(check("//p:a/@*"), Ok(()));
    assert_eq!(check("//a["), Err("`//a[` is not valid XPath".into()));
    assert!(check("/\0").is_err());
}

#[test]
fn the_full_request_has_its_headers_in_order() {
    let exchange = Exchange::new(Settings::default(), "/", &[("B", "1"), ("A", "2")]).send(b"x", 1);
    assert_eq!(exchange.scalar(FullRequest), "B: 1\nA: 2\n\n\nx");
}

#[test]
fn each_request_has_its_own_id() {
    let id = || Exchange::new(Settings::default(), "/", &[]).scalar(UniqueId);
    assert_ne!(id(), id());
}

#[test]
fn a_variable_does_not_change_once_settled() {
    let headers = [("Content-Type", MULTIPART), ("Cookie", "c=1")];
    let mut exchange = Exchange::new(Settings::default(), "/p?q=1", &headers);
    let body = multipart(&[("name=a", "1"), ("name=f; filename=x", "2")]);
    let response = Response { status: 200, version: b"1.1", headers: &[(b"Content-Type", b"a/b")] };
    let mut settled = std::collections::BTreeMap::new();
    for stage in [Stage::RequestHead, Stage::RequestBody, Stage::ResponseHead, Stage::ResponseBody]
    {
        match stage {
            Stage::RequestHead => {}
            Stage::RequestBody => exchange = exchange.send(body.as_bytes(), 7),
            Stage::ResponseHead => exchange.inputs.response_head(&response),
            Stage::ResponseBody => {
                assert_eq!(exchange.inputs.response_body(b"hello"), None);
                exchange.inputs.response_end();
            }
        }
        for variable in Variable::iter().filter(|&v| settled_at(v).is_some_and(|at| at <= stage)) {
            let now = (exchange.scalar(variable), exchange.pairs(variable));
            assert_eq!(settled.entry(variable).or_insert(now.clone()), &now, "{variable}");
        }
    }
}
