//! Request bodies in every framing and size.

use std::io::{self, Read, Write};
use std::process::Stdio;
use std::{fs, iter};

use weir_e2e::Protocol::Http1;
use weir_e2e::{Launch, Origin, PROTOCOLS, respond, wait_for};

use crate::responses::{deflate, gzip};
use crate::{launch, on_each_engine};

const FORM: &str = "POST / HTTP/1.1\r\nHost: app.test\r\n\
                    Content-Type: application/x-www-form-urlencoded\r\n";

/// A form with a long field between two others.
fn form(first: &str, last: &str) -> String {
    format!("first={first}&middle={}&last={last}", "x".repeat(400_000))
}

#[test]
fn a_body_of_unknown_length_is_inspected_whole() {
    let origin = Origin::plain();
    on_each_engine(&origin, "", |weir| {
        // On HTTP/2, this header makes curl leave out the length.
        let flags = ["--header", "Transfer-Encoding: chunked", "--data-binary", "@body"];
        for protocol in PROTOCOLS {
            fs::write(weir.dir().join("body"), form("a", "attack")).unwrap();
            assert_eq!(weir.curl(protocol, "/", &flags).status(), 403);
            fs::write(weir.dir().join("body"), form("a", "b")).unwrap();
            assert_eq!(weir.curl(protocol, "/", &flags).status(), 200);
            assert!(origin.take_one().body == form("a", "b").as_bytes());
        }

        let mut client = weir.connect();
        client.send(format!("{FORM}Transfer-Encoding: chunked\r\n\r\n"));
        ["q=a", "tt", "ack", ""].into_iter().for_each(|chunk| client.send_chunk(chunk));
        assert_eq!(client.message().status(), 403);
    });
}

#[test]
fn continue_is_sent_only_after_phase_1() {
    let origin = Origin::plain();
    on_each_engine(&origin, "", |weir| {
        let head = format!("{FORM}Expect: 100-continue\r\nContent-Length: 8\r\n");
        let mut client = weir.connect();
        for (body, status) in [("q=attack", 403), ("q=benign", 200)] {
            client.send(format!("{head}\r\n"));
            assert_eq!(client.head().status(), 100);
            client.send(body);
            assert_eq!(client.message().status(), status);
        }
        assert_eq!(origin.take_one().body, b"q=benign");
        client.send(format!("{head}Early: attack\r\n\r\n"));
        assert_eq!(client.head().status(), 403);
    });
}

#[test]
fn a_client_that_is_still_sending_gets_its_answer() {
    let origin = Origin::plain();
    let weir =
        launch(&origin, "SecRequestBodyLimit 1000\nSecRequestBodyLimitAction Reject").start();
    for size in [16_000, 60_000, 400_000] {
        fs::write(weir.dir().join("body"), "a".repeat(size)).unwrap();
        // Whether the answer overtakes the body is a race, so it is run many times.
        for protocol in PROTOCOLS.repeat(10) {
            let flags = ["--header", "Early: attack", "--data-binary", "@body"];
            assert_eq!(weir.curl(protocol, "/", &flags).status(), 403);
            assert_eq!(weir.curl(protocol, "/", &flags[2..]).status(), 413);
        }
    }
    assert!(origin.take().is_empty());
}

#[test]
fn a_body_that_the_rules_do_not_want_is_streamed() {
    let origin = Origin::streaming(|_, out| {
        let start = out.bytes(8);
        respond(out, 200, "Connection: close\r\n", start);
    });
    on_each_engine(&origin, "SecRuleEngine Off", |weir| {
        let mut client = weir.connect();
        client.send(format!("{FORM}Content-Length: 1000000\r\n\r\nq=attack"));
        assert_eq!(client.message().body, b"q=attack");
    });
}

#[test]
fn over_the_limit_reject_answers_413_before_the_body_ends() {
    let origin = Origin::plain();
    let rules = "SecRequestBodyLimit 100000\nSecRequestBodyLimitAction Reject";
    let weir = launch(&origin, rules).start();

    let mut client = weir.connect();
    client.send(format!("{FORM}Transfer-Encoding: chunked\r\n\r\n"));
    client.send_chunk(form("a", "b"));
    assert_eq!(client.message().status(), 413);

    fs::write(weir.dir().join("body"), form("a", "b")).unwrap();
    for protocol in PROTOCOLS {
        assert_eq!(weir.curl(protocol, "/", &["--data-binary", "@body"]).status(), 413);
    }
    assert!(origin.take().is_empty());
    weir.logged("status=413 [refused ");
}

#[test]
fn over_the_limit_process_partial_inspects_the_start_and_forwards_the_rest() {
    let origin = Origin::plain();
    let rules = "SecRequestBodyLimit 100000\nSecRequestBodyLimitAction ProcessPartial";
    let weir = launch(&origin, rules).start();
    fs::write(weir.dir().join("body"), form("a", "attack")).unwrap();
    for protocol in PROTOCOLS {
        assert_eq!(weir.curl(protocol, "/", &["--data-binary", "@body"]).status(), 200);
        assert!(origin.take_one().body == form("a", "attack").as_bytes());
    }

    // What is left of a blocked body must not be read as a request.
    let mut client = weir.connect();
    client.send(format!("{FORM}Content-Length: 1000000\r\n\r\n{}", form("attack", "b")));
    assert_eq!(client.message().status(), 403);
    client.send("\r\nGET / HTTP/1.1\r\nHost: app.test\r\n\r\n");
    assert_eq!(client.head().head, "");
    assert!(origin.take().is_empty());
}

#[test]
fn a_compressed_body_is_inspected_decompressed_and_forwarded_as_sent() {
    let origin = Origin::plain();
    let weir = launch(&origin, "").start();
    for (coding, compress) in [("gzip", gzip as fn(&[u8]) -> Vec<u8>), ("deflate", deflate)] {
        let header = format!("Content-Encoding: {coding}");
        for protocol in PROTOCOLS {
            for (word, status) in [("attack", 403), ("benign", 200)] {
                fs::write(weir.dir().join("body"), compress(form("a", word).as_bytes())).unwrap();
                let flags = ["--header", &header, "--data-binary", "@body"];
                assert_eq!(weir.curl(protocol, "/", &flags).status(), status, "{coding}");
            }
            assert_eq!(origin.take_one().body, compress(form("a", "benign").as_bytes()));
        }
    }
}

#[test]
fn a_gigabyte_upload_takes_little_memory_and_keeps_no_client_waiting() {
    const START: &str =
        "--cut\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f\"\r\n\r\n";
    const END: &str = "\r\n--cut--\r\n";
    let origin = Origin::streaming(|request, out| {
        let length = out.copy_body(&request, &mut io::sink()).unwrap();
        respond(out, 200, "", length.to_string());
    });
    let rules = "SecRequestBodyLimit 2000000000\nSecRequestBodyNoFilesLimit 1048576";
    let rules = format!("SecRuleEngine On\nSecRequestBodyAccess On\n{rules}\n");
    let attack = "SecRule ARGS \"@contains attack\" \"id:1,phase:2,deny,log\"\n";
    let weir = Launch::new(&origin.url).rules(&(rules + attack)).start();
    let worker = weir.worker();
    let (before, files) = (worker.peak_memory(), worker.deleted_files());

    for protocol in PROTOCOLS {
        let mut curl = weir.curl_command(protocol, "/");
        curl.args(["--request", "POST", "--upload-file", "-"]);
        curl.args(["--header", "Content-Type: multipart/form-data; boundary=cut"]);
        let mut curl = curl.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut body = curl.stdin.take().unwrap();
        body.write_all(START.as_bytes()).unwrap();
        for (index, megabyte) in iter::repeat_n(&vec![b'x'; 1 << 20], 1024).enumerate() {
            body.write_all(megabyte).unwrap();
            if index % 256 == 128 {
                assert_eq!(weir.curl(Http1, "/", &[]).status(), 200);
            }
        }
        body.write_all(END.as_bytes()).unwrap();
        drop(body);
        let mut printed = String::new();
        curl.stdout.take().unwrap().read_to_string(&mut printed).unwrap();
        assert!(curl.wait().unwrap().success());
        assert!(
            printed.ends_with(&format!("\n{}", START.len() + (1 << 30) + END.len())),
            "{printed}"
        );
    }
    wait_for("the bodies to be freed", || (worker.deleted_files() == files).then_some(()));
    let growth = worker.peak_memory() - before;
    assert!(growth < 32 << 20, "the worker grew by {growth} bytes");
}
