//! What the rules see, what a blocked client gets, and what the log says.

use weir_e2e::Protocol::{Http1, Http2};
use weir_e2e::{Origin, PROTOCOLS};

use crate::{launch, on_each_engine};

#[test]
fn rules_see_http2_as_they_would_http1() {
    let rules = r#"
SecRule REQUEST_PROTOCOL "@streq HTTP/2.0" "id:10,phase:1,deny,status:418,log,chain"
    SecRule REQUEST_HEADERS:Host "@streq app.test" chain
    SecRule REQUEST_HEADERS:Cookie "@streq a=1; b=2" chain
    SecRule REMOTE_ADDR "@ipMatch 127.0.0.0/8"
"#;
    on_each_engine(&Origin::plain(), rules, |weir| {
        let cookies = ["--header", "Cookie: a=1", "--header", "Cookie: b=2"];
        assert_eq!(weir.curl(Http2, "/", &cookies).status(), 418);
        assert_eq!(weir.curl(Http1, "/", &["--header", "Cookie: a=1; b=2"]).status(), 200);
    });
}

#[test]
fn a_block_writes_one_escaped_line() {
    on_each_engine(&Origin::plain(), "", |weir| {
        let mut client = weir.connect();
        client.send(b"DELETE /\"\xff?a%0a%1bb=attack HTTP/1.1\r\nHost: app.test\r\n\r\n");
        assert_eq!(client.message().status(), 403);
        let line = &weir.logged("weir: blocked client=127.")[0];
        let request = r#" method=DELETE uri="/\x22\xff" status=403 [2 "Attack" in "ARGS:a"#;
        assert!(line.contains(request), "{line}");
        assert!(line.bytes().all(|byte| matches!(byte, b' '..=b'~')), "{line}");
        assert_eq!(weir.log().lines().count(), 1);
    });
}

#[test]
fn detection_only_logs_and_forwards() {
    let origin = Origin::plain();
    on_each_engine(&origin, "SecRuleEngine DetectionOnly", |weir| {
        assert_eq!(weir.curl(Http1, "/quiet", &[]).status(), 200);
        assert_eq!(weir.curl(Http1, "/?q=attack", &[]).status(), 200);
        assert!(
            weir.logged("weir: detected")[0].contains(r#"status=200 [2 "Attack" in "ARGS:q"]"#)
        );
        assert!(!weir.log().contains("/quiet"));
        assert_eq!(origin.take().len(), 2);
    });
}

#[test]
fn a_redirect_cannot_inject_headers() {
    let rules = r#"SecRule ARGS:to "@rx ." "id:10,phase:1,log,redirect:'/go?to=%{MATCHED_VAR}'""#;
    on_each_engine(&Origin::plain(), rules, |weir| {
        for protocol in PROTOCOLS {
            let reply = weir.curl(protocol, "/?to=x%0d%0aSet-Cookie:%20a=1", &[]);
            assert_eq!(reply.status(), 302);
            assert_eq!(reply.header("location"), Some("/go?to=x%0D%0ASet-Cookie:%20a=1"));
            assert_eq!(reply.header("set-cookie"), None);
        }
    });
}

#[test]
fn any_status_gives_a_whole_response_in_any_phase() {
    let statuses = [(100, 403), (202, 202), (204, 204), (300, 300), (304, 304), (408, 408)];
    let statuses = statuses.into_iter().chain([(495, 495), (499, 499), (599, 599), (999, 403)]);
    let cases: Vec<_> = statuses.flat_map(|case| (1..=4).map(move |phase| (case, phase))).collect();
    let rule = |&((status, _), phase): &((u16, u16), u8)| {
        let actions = format!("id:{status}{phase},phase:{phase},deny,log,status:{status}");
        format!("SecRule REQUEST_URI \"@streq /{status}/{phase}\" \"{actions}\"\n")
    };
    on_each_engine(&Origin::plain(), &cases.iter().map(rule).collect::<String>(), |weir| {
        for (&((status, sent), phase), protocol) in cases.iter().zip(PROTOCOLS.iter().cycle()) {
            let uri = format!("/{status}/{phase}");
            let reply = weir.curl(*protocol, &uri, &["--data", "a=1"]);
            assert_eq!(reply.status(), sent, "{uri}");
            assert!(!reply.contains("hello"), "{uri}");
            weir.logged(&format!("uri=\"{uri}\" status={sent} "));
        }
    });
}

#[test]
fn status_444_closes_the_connection() {
    let rules = r#"SecRule ARGS:q "@streq go-away" "id:10,phase:1,deny,log,status:444""#;
    let weir = launch(&Origin::plain(), rules).start();
    let mut client = weir.connect();
    client.send("GET /?q=go-away HTTP/1.1\r\nHost: app.test\r\n\r\n");
    assert_eq!(client.head().head, "");
    weir.logged("status=none [10 ");
}

#[test]
fn a_connection_goes_on_after_a_block_in_any_phase() {
    let origin = crate::responses::leaky_origin();
    on_each_engine(&origin, "", |weir| {
        let mut client = weir.connect();
        for (uri, header, body, status) in [
            ("/", "Early: attack", "a=benign", 403),
            ("/", "Late: no", "a=attack", 403),
            ("/header", "Late: no", "a=benign", 403),
            ("/body", "Late: no", "a=benign", 403),
            ("/", "Late: no", "a=benign", 200),
        ] {
            client.send(format!(
                "POST {uri} HTTP/1.1\r\nHost: app.test\r\n{header}\r\nContent-Length: 8\r\n\
                 Content-Type: application/x-www-form-urlencoded\r\n\r\n{body}"
            ));
            assert_eq!(client.message().status(), status, "{uri} {header} {body}");
        }
    });
}
