//! Compressed request bodies.

use std::io::Read;

use flate2::bufread::{DeflateEncoder, ZlibEncoder};
use flate2::{Compression, GzBuilder};

use super::*;
use crate::{BodyLimit, LimitAction};
use Variable::*;

fn all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(text: &str) -> Vec<u8> {
    all(GzBuilder::new().read(text.as_bytes(), Compression::fast()))
}

fn start(settings: Settings, content_type: &str, coding: &str) -> Exchange {
    Exchange::new(settings, "/", &[("Content-Type", content_type), ("Content-Encoding", coding)])
}

#[test]
fn each_coding_is_decompressed_however_it_is_split() {
    let text = format!(r#"["{}","last"]"#, "x".repeat(100_000));
    let (bytes, level) = (text.as_bytes(), Compression::fast());
    let labelled = GzBuilder::new().extra(*b"ab\0\0").filename("a.json").comment("c");
    for (coding, body) in [
        ("gzip", gzip(&text)),
        ("X-GZip", all(labelled.read(bytes, level))),
        ("identity, gzip", [gzip(&text[..9]), gzip(""), gzip(&text[9..])].concat()),
        ("deflate", all(ZlibEncoder::new(bytes, level))),
        ("DEFLATE", all(DeflateEncoder::new(bytes, level))),
    ] {
        for chunk_size in [1, 7, 1 << 20] {
            let exchange = start(Settings::default(), JSON, coding).send(&body, chunk_size);
            assert_eq!(exchange.statuses(), (vec![], None), "{coding} by {chunk_size}");
            assert!(exchange.scalar(RequestBody) == text);
            assert_eq!(exchange.pairs(Args)[1], "json.array_1=last");
        }
    }
}

#[test]
fn a_body_that_does_not_decompress_is_refused() {
    let good = gzip("a=1");
    let mut bad_checksum = good.clone();
    bad_checksum[good.len() - 5] ^= 1;
    for (coding, body, inspected) in [
        ("gzip", &b"a=1"[..], true),
        ("gzip", &good[..good.len() - 1], true),
        ("gzip", &bad_checksum, true),
        ("gzip", &[&good[..], b"&b=2"].concat(), true),
        ("deflate", b"x", false),
        ("gzip, gzip", &good, false),
    ] {
        let exchange = start(Settings::default(), FORM, coding).send(body, 4);
        assert_eq!(exchange.statuses(), (vec![], Some(400)), "{}", body.escape_ascii());
        assert_eq!(exchange.scalar(ReqbodyError), "1");
        assert_eq!(exchange.pairs(Args) == ["a=1"], inspected);
    }
}

#[test]
fn other_bodies_are_taken_as_sent() {
    for (settings, coding, body) in [
        (Settings::default(), "gzip", ""),
        (Settings::default(), "br", "a=1"),
        (undoing(Deviation::CompressedBody), "gzip", "a=1"),
    ] {
        let exchange = start(settings, FORM, coding).send(body.as_bytes(), 9);
        assert_eq!(exchange.statuses(), (vec![], None));
        assert_eq!(exchange.scalar(RequestBody), body);
    }
}

#[test]
fn the_limit_holds_before_and_after_decompression() {
    let send = |action, body: &[u8]| {
        let request_body = BodyLimit { size: Some(1000), action: Some(action) };
        start(Settings { request_body, ..Settings::default() }, FORM, "gzip").send(body, 100)
    };
    let bomb = gzip(&"a".repeat(50_000));
    assert_eq!(send(LimitAction::Reject, &bomb).statuses(), (vec![413], None));
    assert_eq!(send(LimitAction::Reject, &gzip("").repeat(100)).statuses(), (vec![413], None));
    let partial = send(LimitAction::ProcessPartial, &bomb);
    assert_eq!(partial.statuses(), (vec![], None));
    assert_eq!(partial.scalar(RequestBody), "a".repeat(1000));
}

#[test]
fn an_origin_that_ignores_the_coding_finds_nothing_uninspected() {
    let hiding = |hidden: &str, text: &str| {
        all(GzBuilder::new().comment(hidden).read(text.as_bytes(), Compression::none()))
    };
    let form = start(Settings::default(), FORM, "gzip").send(&hiding("&q=attack&", "a=1"), 9);
    assert_eq!(form.pairs(Args), ["a=1", "q=attack"]);

    let harmless = multipart(&[("name=a", "1"), ("name=b", "2")]);
    let send = |hidden: &str| {
        start(Settings::default(), MULTIPART, "gzip").send(&hiding(hidden, &harmless), 9)
    };
    assert_eq!(send("").statuses(), (vec![], None));
    assert_eq!(send("").pairs(Args), ["a=1", "b=2"]);
    let attack = multipart(&[("name=q", "attack")]).replace("--b--\r\n", "--b");
    let readable = format!("\n{attack}\r\nContent-Disposition: form-data; name=noise\r\n\r\n");
    assert_eq!(send(&readable).pairs(Args)[..3], ["a=1", "b=2", "q=attack"]);
    assert_eq!(send(&format!("\n--b--\n{readable}")).statuses(), (vec![], Some(400)));
}
