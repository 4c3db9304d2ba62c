//! From a false positive to its exclusion, and previews, through nothing but the API.

use serde_json::{Value, json};
use weir_e2e::Protocol::Http1;
use weir_e2e::{Api, Launch, Origin, free_address, wait_for};

use crate::certificates::{https, tls_site};
use crate::events::event;
use crate::launch;

const REVIEW: &str = "The chapter on 1' OR '1'='1 is great";

/// Waits until the request of an event has reached the archive.
fn replayed_proposal(api: &Api, id: &str) -> Value {
    let proposal = || api.get(&format!("/events/{id}/proposal")).ok();
    wait_for("the archive", || Some(proposal()).filter(|it| it["basis"] == "replayed"))
}

#[test]
fn a_false_positive_is_found_excluded_narrowly_and_rolled_back() {
    let (origin, weir, address) = (Origin::plain(), Launch::empty().start(), free_address());
    let api = weir.api();
    let made = api.post("/certificates/shop/self-signed", &json!({ "hosts": ["shop.test"] })).ok();
    api.change(|config| {
        config["sites"]["shop"] = tls_site(address, &origin, "shop.test", "shop");
        config["policies"]["web"] = json!({ "preset": "api" });
        config["learner"]["window_seconds"] = json!(1);
    })
    .ok();
    let send = |method: &str, path: &str, body: Value| {
        let flags =
            ["--request", method, "--json", &body.to_string(), "--cookie", "sid=c00kie-value"];
        https(address, "shop.test", &made["chain"], path, &flags).unwrap()
    };
    let review = |text: &str| json!({ "items": [{ "text": "fine" }, { "text": text }] });
    assert_eq!(send("POST", "/reviews", review("fine")).status(), 200);
    let blocked = send("POST", "/reviews", review(REVIEW));
    assert_eq!(blocked.status(), 403);

    let found = event(&api, "site=shop&action=blocked&path=/reviews");
    let id = found["id"].as_str().unwrap();
    assert!(String::from_utf8_lossy(&blocked.body).contains(id));
    let proposal = replayed_proposal(&api, id);
    let [exclusion] = &proposal["exclusions"].as_array().unwrap()[..] else { panic!("{proposal}") };
    assert_eq!(
        json!([exclusion["rules"], exclusion["methods"], exclusion["path"], exclusion["targets"]]),
        json!([[942100], ["POST"], "/reviews", ["ARGS:json.items.*.text"]])
    );
    let effect = &proposal["preview"]["shop"]["replayed"];
    assert_eq!(effect["newly_passing"]["examples"][0]["event"], id);
    assert_eq!(effect["newly_blocked"]["count"], 0);
    assert!(!proposal.to_string().contains("c00kie"));

    let learning = || {
        let learner = &api.get("/learner").ok()["learner"];
        Some(json!([learner["process"], learner["sites"]["shop"]["matcher"]]))
            .filter(|it| it[1].is_string())
    };
    let before = wait_for("the learner", learning);
    assert_eq!(api.post("/policies/web/exclusions", &proposal).ok()["changed"], true);
    assert_eq!(api.post("/policies/web/exclusions", &proposal).ok()["changed"], false);
    assert_eq!(send("POST", "/reviews", review(REVIEW)).status(), 200);
    for (method, path, body) in [
        ("POST", "/reviews", json!({ "items": [{ "title": REVIEW }] })),
        ("POST", "/reviews", review("<script>alert(1)</script>")),
        ("POST", "/orders", review(REVIEW)),
        ("POST", "/reviews/../orders", review(REVIEW)),
        ("PUT", "/reviews", review(REVIEW)),
    ] {
        assert_eq!(send(method, path, body.clone()).status(), 403, "{method} {path} {body}");
    }
    assert_eq!(api.get(&format!("/events/{id}/proposal")).ok()["remedy"], "not_needed");
    let window = api.get("/learner").ok()["learner"]["window"].as_u64();
    wait_for("a window", || {
        (api.get("/learner").ok()["learner"]["window"].as_u64() > window).then_some(())
    });
    assert_eq!(learning(), Some(before), "the learner and its matcher should stay");

    api.send("POST", "/config/rollback", "").ok();
    assert_eq!(send("POST", "/reviews", review(REVIEW)).status(), 403);
}

#[test]
fn a_preview_replays_recent_requests_and_scores_older_events_again() {
    let weir = launch(&Origin::plain()).start();
    assert_eq!(weir.curl(Http1, "/old?q=attack", &[]).status(), 403);
    let old = event(&weir.api(), "path=/old");
    // The archive ends with the instance, and the events stay.
    let weir = weir.restart();
    let api = weir.api();
    assert_eq!(weir.curl(Http1, "/new?q=attack&password=hunter22", &[]).status(), 403);
    replayed_proposal(&api, event(&api, "path=/new")["id"].as_str().unwrap());
    let rescored = api.get(&format!("/events/{}/proposal", old["id"].as_str().unwrap())).ok();
    assert_eq!(json!([rescored["basis"], rescored["remedy"]]), json!(["rescored", "exclusions"]));

    let preview = |key: &str, value: Value| {
        let new = api.edited(|config| config["policies"]["default"][key] = value);
        api.post("/config/preview", &new).ok()["sites"]["default"].take()
    };
    let looser = preview("exclusions", json!([{ "tags": ["attack-test"] }]));
    let passing = |basis: &str| &looser[basis]["newly_passing"]["examples"][0]["uri"];
    assert_eq!(
        json!([passing("replayed"), passing("rescored")]),
        json!(["/new?q=attack&password=[masked]", "/old?q=attack"])
    );

    let stricter = wait_for("a sample of a request that passed", || {
        assert_eq!(weir.curl(Http1, "/fine", &[]).status(), 200);
        let found =
            preview("deny_addresses", json!(["127.0.0.0/8"]))["replayed"]["newly_blocked"].take();
        Some(found).filter(|it| it["count"] != 0)
    });
    assert_eq!(
        json!([stricter["examples"][0]["uri"], stricter["examples"][0]["cause"]]),
        json!(["/fine", "address"])
    );
    let limited = preview("rate_limits", json!([{ "requests": 1, "seconds": 1 }]));
    assert_eq!(limited["not_previewed"], json!(["the change to the rate limits"]));
    assert_eq!(api.get("/status").ok()["revision"]["number"], 1);
}

#[test]
fn no_exclusion_is_proposed_for_a_body_that_no_rule_can_read() {
    let weir = launch(&Origin::plain()).start();
    let flags =
        ["--header", "Content-Type: multipart/form-data; boundary=b", "--data", "--b\r\nnonsense"];
    assert_eq!(weir.curl(Http1, "/", &flags).status(), 400);
    let proposal =
        replayed_proposal(&weir.api(), event(&weir.api(), "rule=2")["id"].as_str().unwrap());
    assert_eq!(json!([proposal["remedy"], proposal["exclusions"]]), json!(["impossible", []]));
}

#[test]
fn a_request_is_tested_and_pruning_levels_are_compared_without_any_traffic() {
    let origin = Origin::plain();
    let weir = launch(&origin).start();
    let api = weir.api();
    let test = |uri| {
        api.post("/policies/default/test", &json!({ "method": "GET", "uri": uri, "headers": [] }))
    };
    let verdict = test("/?q=an+attack").ok();
    assert_eq!(json!([verdict["blocked"], verdict["status"]]), json!([true, 403]));
    assert_eq!(
        verdict["matches"][0]["hits"],
        json!([{ "target": "ARGS:q", "excerpt": "an attack", "span": { "start": 3, "end": 9 }, "masked": false }])
    );
    assert_eq!(test("/").ok()["blocked"], false);
    assert!(
        api.post("/policies/default/test", &json!({ "uri": "/" })).detail(422).contains("`method`")
    );

    let levels = api.get("/policies/default/pruning").ok()["levels"].take();
    assert_eq!(json!([levels[1]["level"], levels[1]["kept"]]), json!(["exact", [2, 1]]));
    assert_eq!(api.get("/policies/default/rules").ok()["rules"][1]["message"], "An attack");
    assert!(origin.take().is_empty() && api.get("/events").ok()["events"] == json!([]));
}
