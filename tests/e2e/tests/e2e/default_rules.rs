//! The main job: Debian's CRS, as `weir run` loads it when given no rules.

use std::fs;

use weir_e2e::{Launch, Origin, PROTOCOLS, Weir};

const BENIGN: &str = "blue shoes";
const INJECTION: &str = "1' OR '1'='1' UNION SELECT password FROM users--";

/// A request that carries a value in one kind of field.
struct Carrier {
    uri: String,
    header: String,
    body: String,
}

fn carriers(value: &str) -> [Carrier; 6] {
    let encoded = value.replace(' ', "%20").replace('\'', "%27").replace('=', "%3d");
    let get = |uri, header| Carrier { uri, header, body: String::new() };
    let post = |kind, body| Carrier {
        uri: "/find".to_owned(),
        header: format!("Content-Type: {kind}"),
        body,
    };
    [
        get(format!("/find?q={encoded}"), "Accept: text/html".to_owned()),
        get("/find".to_owned(), format!("Cookie: theme=dark; q={encoded}")),
        post("application/x-www-form-urlencoded", format!("page=1&q={encoded}")),
        post("application/json", format!(r#"{{"filter": {{"q": ["{value}"]}}}}"#)),
        post("application/xml", format!("<filter><q>{value}</q></filter>")),
        post(
            "multipart/form-data; boundary=cut",
            format!(
                "--cut\r\nContent-Disposition: form-data; name=\"q\"\r\n\r\n{value}\r\n--cut--\r\n"
            ),
        ),
    ]
}

impl Carrier {
    fn flags(&self) -> Vec<&str> {
        let body = ["--data-binary", &self.body].into_iter().filter(|_| !self.body.is_empty());
        ["--header", &self.header].into_iter().chain(body).collect()
    }
}

fn blocks_injections_and_forwards_the_rest(weir: &Weir, origin: &Origin) {
    for protocol in PROTOCOLS {
        for carrier in carriers(INJECTION) {
            let reply = weir.curl(protocol, &carrier.uri, &carrier.flags());
            assert_eq!(reply.status(), 403, "{protocol:?} {}", carrier.header);
            assert!(origin.take().is_empty());
        }
        for carrier in carriers(BENIGN) {
            let reply = weir.curl(protocol, &carrier.uri, &carrier.flags());
            assert_eq!((reply.status(), &reply.body[..]), (200, &b"hello"[..]));
            let received = origin.take_one();
            let (name, value) = carrier.header.split_once(": ").unwrap();
            assert_eq!(received.uri(), carrier.uri);
            assert_eq!(received.header(name), Some(value));
            assert_eq!(received.body, carrier.body.as_bytes());
        }
    }
    assert!(weir.logged("[942100 ").iter().all(|line| line.contains("[949110 ")));
}

fn refuses_bodies_that_do_not_parse(weir: &Weir, origin: &Origin) {
    for (kind, body) in [
        ("application/json", r#"{"q": "#),
        ("application/xml", "<q>"),
        ("multipart/form-data; boundary=cut", "--cut\r\nContent-Disposition: form-data\r\n\r\nx"),
    ] {
        let header = format!("Content-Type: {kind}");
        for protocol in PROTOCOLS {
            let reply = weir.curl(protocol, "/", &["--header", &header, "--data-binary", body]);
            assert_eq!(reply.status(), 400, "{kind}");
            assert!(origin.take().is_empty());
        }
    }
    for header in ["Content-Type: application/json", "Content-Type: application/xml"] {
        assert_eq!(weir.curl(PROTOCOLS[0], "/", &["--header", header]).status(), 200, "{header}");
        origin.take_one();
    }
}

#[test]
fn the_core_protects_a_site() {
    let origin = Origin::plain();
    let weir = Launch::new(&origin.url).start();
    assert_eq!(weir.log(), "", "the default rules should give no warning");
    blocks_injections_and_forwards_the_rest(&weir, &origin);
    refuses_bodies_that_do_not_parse(&weir, &origin);

    let items: Vec<_> =
        (0..25_000).map(|n| format!(r#"{{"id":{n},"name":"blue shoes, size {n}"}}"#)).collect();
    let document = format!("[{}]", items.join(","));
    assert!(document.len() > 1 << 20);
    fs::write(weir.dir().join("document"), &document).unwrap();
    let flags = ["--header", "Content-Type: application/json", "--data-binary", "@document"];
    assert_eq!(weir.curl(PROTOCOLS[0], "/", &flags).status(), 200);
    assert!(origin.take_one().body == document.as_bytes());
}

#[test]
fn libmodsecurity_protects_a_site() {
    let origin = Origin::plain();
    let weir = Launch::new(&origin.url).flag("--engine", "modsecurity").start();
    blocks_injections_and_forwards_the_rest(&weir, &origin);
    refuses_bodies_that_do_not_parse(&weir, &origin);
}
