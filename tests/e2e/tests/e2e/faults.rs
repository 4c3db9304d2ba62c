//! A panic in an engine, injected by the `faulty` example of the module.

use weir_e2e::{Launch, Origin, PROTOCOLS};

use crate::RULES;

#[test]
fn a_panic_costs_one_request_and_never_the_worker() {
    let origin = Origin::plain();
    let weir = Launch::with_module(Some("examples/libfaulty.so"), &origin.url).rules(RULES).start();
    let worker = weir.worker();
    for (step, status, forwarded) in [
        ("request_headers", 500, false),
        ("request_body", 500, false),
        ("request_end", 500, false),
        ("response_headers", 500, true),
        ("response_body", 500, true),
        ("response_end", 500, true),
        // By now the client has its response.
        ("finish", 200, true),
        ("reset", 200, true),
    ] {
        for protocol in PROTOCOLS {
            let reply = weir.curl(protocol, &format!("/panic/{step}"), &["--data", "a=1"]);
            assert_eq!(reply.status(), status, "{step}");
            assert_eq!(reply.contains("hello"), status == 200, "{step}");
            assert_eq!(origin.take().len(), usize::from(forwarded), "{step}");
            weir.logged(&format!("fault injected in {step}"));

            assert_eq!(weir.curl(protocol, "/", &[]).status(), 200, "after {step}");
            assert_eq!(weir.curl(protocol, "/?q=attack", &[]).status(), 403, "after {step}");
            origin.take_one();
        }
    }
    weir.logged(r#"uri="/panic/request_end" status=500 [refused "the rule engine panicked"]"#);
    assert_eq!(weir.worker(), worker);
}
