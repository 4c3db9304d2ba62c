//! What a user of `weir run` sees, through real nginx.

mod blocking;
mod default_rules;
mod faults;
mod forwarding;
mod handover;
mod lifecycle;
mod once;
mod own_nginx;
mod plans;
mod reports;
mod request_bodies;
mod responses;
mod streams;

use weir_e2e::{ENGINES, Launch, Origin, Weir};

/// Rules that read both bodies, and block the word `attack` in requests and `secret` in responses.
const RULES: &str = r#"
SecRuleEngine On
SecRequestBodyAccess On
SecResponseBodyAccess On
SecResponseBodyMimeType text/plain text/event-stream
SecRule REQUEST_HEADERS:Early "@contains attack" "id:1,phase:1,deny,log,msg:'Early'"
SecRule ARGS|REQUEST_HEADERS|REQUEST_BODY "@contains attack" "id:2,phase:2,deny,log,msg:'Attack'"
SecRule RESPONSE_HEADERS:X-Debug "@contains secret" "id:3,phase:3,deny,log,msg:'Header leak'"
SecRule RESPONSE_BODY "@contains secret" "id:4,phase:4,deny,log,msg:'Body leak'"
SecRule REQBODY_ERROR "!@eq 0" "id:5,phase:2,deny,status:400,log"
SecRule MULTIPART_STRICT_ERROR "!@eq 0" "id:6,phase:2,deny,status:400,log"
"#;

/// Runs `test` on each engine, with `rules` after [`RULES`].
fn on_each_engine(origin: &Origin, rules: &str, test: impl Fn(&Weir)) {
    for engine in ENGINES {
        eprintln!("engine: {engine}");
        test(&launch(origin, rules).flag("--engine", engine).start());
    }
}

/// For the default engine, with `rules` after [`RULES`].
fn launch(origin: &Origin, rules: &str) -> Launch {
    Launch::new(&origin.url).rules(&format!("{RULES}{rules}\n"))
}
