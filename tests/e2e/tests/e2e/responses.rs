//! Phases 3 and 4: a denied response leaks nothing, and any other arrives whole.

use std::io::Read;

use flate2::Compression;
use flate2::read::{GzEncoder, ZlibEncoder};
use weir_e2e::{Message, Origin, PROTOCOLS, respond};

use crate::{launch, on_each_engine};

/// Every response has them, and no denial may.
const MARKED: &str = "Content-Type: text/plain\r\nSet-Cookie: origin=1\r\n";

fn all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

pub fn gzip(plain: &[u8]) -> Vec<u8> {
    all(GzEncoder::new(plain, Compression::fast()))
}

pub fn deflate(plain: &[u8]) -> Vec<u8> {
    all(ZlibEncoder::new(plain, Compression::fast()))
}

/// Many times nginx's buffers, and ending in `word`.
fn page(word: &str) -> Vec<u8> {
    let lines: String = (0..25_000).map(|n| format!("origin {n}\n")).collect();
    (lines + word).into_bytes()
}

/// Answers `/HOW?WORD` with a page that ends in the word, by default the forbidden one.
pub fn leaky_origin() -> Origin {
    Origin::new(|request, out| {
        let (how, word) = request.uri().split_once('?').unwrap_or((request.uri(), "secret"));
        let (page, coded) = (page(word), |name| format!("{MARKED}Content-Encoding: {name}\r\n"));
        let gzip_allowed = request.header("accept-encoding").is_some_and(|it| it.contains("gzip"));
        match how {
            "/" => respond(out, 200, MARKED, "origin"),
            "/header" => respond(out, 200, &format!("{MARKED}X-Debug: {word}\r\n"), "origin"),
            "/short" => respond(out, 200, MARKED, format!("origin {word}")),
            "/image" => {
                respond(out, 200, "Content-Type: image/png\r\nContent-Encoding: br\r\n", page)
            }
            "/gzip" => respond(out, 200, &coded("gzip"), gzip(&page)),
            "/negotiated" if gzip_allowed => respond(out, 200, &coded("gzip"), gzip(&page)),
            "/deflate" => respond(out, 200, &coded("deflate"), deflate(&page)),
            "/brotli" => respond(out, 200, &coded("br"), page),
            "/mislabelled" => respond(out, 200, &coded("gzip"), page),
            "/hinted" => {
                out.send("HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n");
                respond(out, 200, MARKED, page);
            }
            "/unbuffered" => respond(out, 200, &format!("{MARKED}X-Accel-Buffering: no\r\n"), page),
            "/chunked" | "/endless" | "/broken" => {
                out.send(format!("HTTP/1.1 200 OK\r\n{MARKED}Transfer-Encoding: chunked\r\n\r\n"));
                // The word is cut in two.
                let (front, back) = page.split_at(page.len() - 3);
                front.chunks(7000).chain([back]).for_each(|chunk| out.send_chunk(chunk));
                match how {
                    "/chunked" => out.send_chunk(""),
                    "/broken" => out.close(),
                    _ => {}
                }
            }
            _ => respond(out, 200, MARKED, page),
        }
    })
}

fn assert_replaced(reply: &Message, status: u16, uri: &str) {
    assert_eq!(reply.status(), status, "{uri}");
    assert!(!reply.contains("origin") && !reply.contains("secret"), "{uri}: {reply:?}");
    assert_eq!(reply.header("content-encoding"), None, "{uri}");
    assert_eq!(reply.header("content-length"), Some(&*reply.body.len().to_string()), "{uri}");
}

#[test]
fn a_denied_response_is_a_clean_403() {
    let ways = "/header /short /body /chunked /unbuffered /negotiated /gzip /deflate";
    on_each_engine(&leaky_origin(), "", |weir| {
        for protocol in PROTOCOLS {
            for uri in ways.split(' ') {
                let reply = weir.curl(protocol, uri, &["--header", "Accept-Encoding: gzip"]);
                assert_replaced(&reply, 403, uri);
                weir.logged(&format!("uri=\"{uri}\" status=403 "));
            }
        }
    });
}

#[test]
fn a_passed_response_arrives_whole() {
    let page = page("public");
    on_each_engine(&leaky_origin(), "", |weir| {
        for protocol in PROTOCOLS {
            for (how, body) in [
                ("/short", &b"origin public"[..]),
                ("/body", &page),
                ("/chunked", &page),
                ("/unbuffered", &page),
                ("/negotiated", &page),
                ("/image", &page),
                ("/gzip", &gzip(&page)),
            ] {
                let flags = ["--header", "Accept-Encoding: gzip"];
                let reply = weir.curl(protocol, &format!("{how}?public"), &flags);
                assert!(reply.status() == 200 && reply.body == body, "{how}: {}", reply.head);
            }
            assert_eq!(weir.curl(protocol, "/short", &["--head"]).status(), 200);
            assert_eq!(weir.curl(protocol, "/header", &["--head"]).status(), 403);
        }
    });
}

#[test]
fn a_response_that_cannot_be_read_is_not_passed() {
    let weir = launch(&leaky_origin(), "").start();
    for protocol in PROTOCOLS {
        for uri in ["/brotli", "/mislabelled", "/broken?public", "/hinted"] {
            assert_replaced(&weir.curl(protocol, uri, &[]), 502, uri);
        }
    }
    weir.logged("a content coding other than gzip or deflate");
    weir.logged("the response does not decompress");
}

#[test]
fn over_the_limit_reject_answers_without_waiting_for_the_end() {
    let rules = "SecResponseBodyLimit 100000\nSecResponseBodyLimitAction Reject";
    let weir = launch(&leaky_origin(), rules).start();
    for protocol in PROTOCOLS {
        for uri in ["/body?public", "/endless?public", "/unbuffered?public", "/gzip?public"] {
            let reply = weir.curl(protocol, uri, &[]);
            assert!(reply.status() >= 400, "{uri}");
            assert_replaced(&reply, reply.status(), uri);
        }
    }
}

#[test]
fn over_the_limit_process_partial_inspects_the_start_and_sends_the_rest() {
    let rules = r#"
SecResponseBodyLimit 100000
SecResponseBodyLimitAction ProcessPartial
SecRule ARGS_NAMES "@streq strict" "id:10,phase:4,deny,log,chain"
    SecRule RESPONSE_BODY "@contains origin 5000"
"#;
    let weir = launch(&leaky_origin(), rules).start();
    for protocol in PROTOCOLS {
        for uri in ["/body", "/chunked", "/unbuffered"] {
            assert!(weir.curl(protocol, uri, &[]).body == page("secret"), "{uri}");
        }
        assert_replaced(&weir.curl(protocol, "/endless?strict", &[]), 403, "/endless");
    }
}
