//! What the presets let pass, and that they find attacks there.

use std::path::Path;

use serde_json::{Value, json};
use weir_engine::matcher::Cache;
use weir_engine::{Core, Rules};

use crate::{Staged, get, send, with_header};

const ITEM: &str = r#"{"name": "blue shoes", "count": 2}"#;
const NDJSON: &str = "application/x-ndjson";
const LINES: [&str; 4] = [
    "{\"id\":1,\"name\":\"blue shoes\"}\n{\"id\":2,\"name\":\"\"}\n",
    "{\"index\": {\"_id\": \"1\"}}\n{\"tags\": [\"tea\", \"hot\"]}\n{\"delete\": {\"_id\": \"2\"}}\n",
    "{\"time\":\"2026-01-02T03:04:05Z\",\"msg\":\"disk 91% full\"}\r\n{\"user\":\"ann@shop.example\"}",
    "{\"name\":\"Zo\\u00eb O'Brien\",\"note\":\"Fish & chips\"}\n{\"note\":\"said \\\"hello\\\"\"}\n",
];
const ATTACKS: [&str; 9] = [
    "1' OR '1'='1",
    "admin'--",
    "1 or 1=1",
    "1; DROP TABLE users",
    "<img src=x onerror=alert(1)>",
    "../../secrets",
    "; cat /etc/passwd",
    "$(id)",
    "<?php system('x'); ?>",
];

/// The head of a call. Its messages are streamed past the rules.
fn grpc_call() -> Value {
    let headers = [
        ["host", "app.test"],
        ["content-type", "application/grpc"],
        ["te", "trailers"],
        ["grpc-accept-encoding", "identity, deflate, gzip"],
        ["grpc-timeout", "60S"],
        ["user-agent", "grpc-python/1.51.1 grpc-c/29.0.0 (linux; chttp2)"],
    ];
    json!({ "method": "POST", "uri": "/shop.Cart/Add", "version": "2.0", "headers": headers })
}

/// What an API gets and a website does not.
fn api_requests() -> Vec<Value> {
    let mut bulk = send("POST", "application/x-ndjson; charset=utf-8", LINES[1]);
    bulk["uri"] = "/_bulk?refresh=true".into();
    let mut requests = vec![
        send("PUT", "application/json", ITEM),
        send("PATCH", "application/merge-patch+json", ITEM),
        send("DELETE", "application/json", ""),
        send("POST", "application/vnd.api+json; charset=utf-8", ITEM),
        send("POST", "Application/LD+JSON", ITEM),
        grpc_call(),
        bulk,
    ];
    requests.extend(LINES.map(|lines| send("POST", NDJSON, lines)));
    for name in ["Expect", "expect"] {
        requests.push(with_header(send("PUT", "application/json", ITEM), name, "100-continue"));
    }
    requests
}

#[test]
fn an_api_s_requests_pass_its_preset_without_a_match() {
    for level in [1, 2] {
        for staged in
            Staged::on_each_release(&format!("preset = 'api'\nblocking_paranoia = {level}"))
        {
            let engines = staged.engines();
            for request in api_requests() {
                assert_eq!(engines.judge(&request).rules, [0; 0], "PL{level}: {request}");
            }
        }
    }
}

#[test]
fn a_website_takes_forms_and_json_only() {
    for engines in Staged::on_each_release("").iter().map(Staged::engines) {
        engines.expect(&send("POST", "application/json", ITEM), None);
        engines.expect(&send("POST", "application/x-www-form-urlencoded", "a=1"), None);
        api_requests().iter().for_each(|request| engines.expect(request, Some(403)));
    }
}

#[test]
fn attacks_are_found_in_what_the_api_preset_allows() {
    for engines in Staged::on_each_release("preset = 'api'").iter().map(Staged::engines) {
        for attack in ATTACKS {
            let item = json!({ "q": attack }).to_string();
            engines.expect(&send("PATCH", "application/vnd.api+json", &item), Some(403));
            engines.expect(&send("POST", NDJSON, &format!("{}{item}\n", LINES[0])), Some(403));
        }
        for hidden in [r#"{"q":"admin\u0027--"}"#, r#"{"q":"$\u0028id)"}"#, "\"\n[\"admin'--\"]"] {
            engines.expect(&send("POST", NDJSON, hidden), Some(403));
        }
        let mut in_query = send("POST", NDJSON, "{}");
        in_query["uri"] = "/?a%0Ab=1".into();
        assert!(engines.judge(&in_query).rules.contains(&921150));

        engines.expect(&send("POST", "application/problem+json", "{"), Some(400));
        engines.expect(&send("POST", "application/grpc", "q=1"), Some(502));
        engines.expect(&send("POST", "application/a+json-seq", "{}"), Some(403));
        engines.expect(&send("TRACE", "application/json", ""), Some(403));
        let expecting = with_header(get("/"), "Expect", "100-continue");
        engines.expect(&with_header(expecting, "Proxy", "a"), Some(403));
    }
}

#[test]
fn each_preset_loads_without_a_warning_and_can_block_early() {
    for policy in ["", "preset = 'api'", "preset = 'api'\nblocking_paranoia = 2"] {
        for staged in Staged::on_each_release(policy) {
            let rules: Rules = weir_loader::check(&staged.source.file).unwrap().rules;
            let ours = rules.warnings().iter().map(ToString::to_string);
            let ours: Vec<_> = ours.filter(|it| it.contains("/rules-")).collect();
            assert_eq!(ours, [""; 0], "{policy}");

            let matchers = Path::new(env!("CARGO_TARGET_TMPDIR")).join("matchers");
            let core = Core::new(rules.into(), &Cache::new(Some(&matchers)), None).unwrap();
            let (_, request_body) = &core.early_stopping()[1];
            assert!(request_body.is_ok(), "{policy}: {request_body:?}");
        }
    }
}
