//! The attack score through nginx: its policy, models, events and marks.

use serde_json::{Value, json};
use weir_e2e::Protocol::Http1;
use weir_e2e::{Api, Launch, Origin, Weir, model_that_scores, wait_for};

use crate::events::{event, metric};
use crate::launch;

const INJECTION: &str = "/?q=1%27+union+select+pass+from+users--";

fn status(weir: &Weir, uri: &str) -> u16 {
    weir.curl(Http1, uri, &[]).status()
}

fn set(api: &Api, settings: Value) -> weir_e2e::Answer {
    api.change(|config| config["policies"]["default"]["attack_score"] = settings)
}

/// Sends `uri` until the verifier has agreed a few more times, and never disagreed.
fn assert_verified(weir: &Weir, uri: &str) {
    let counts = || weir.api().get("/learner").ok()["verifier"]["sites"]["default"].take();
    let agreed = || counts()["agreed"].as_u64().unwrap_or(0);
    let before = agreed();
    wait_for("the verifier", || {
        status(weir, uri);
        assert!(counts()["unexplained"].as_u64() < Some(1), "{}", counts());
        (agreed() > before + 20).then_some(())
    });
}

fn verifying(launch: Launch) -> Weir {
    let weir = launch.start();
    let learner = json!({ "window_seconds": 1, "verifier_percent": 50 });
    weir.api().change(|config| config["learner"] = learner).ok();
    weir
}

#[test]
fn what_the_rules_miss_is_logged_then_blocked_then_excluded() {
    let origin = Origin::plain();
    let weir = verifying(launch(&origin));
    let api = weir.api();
    assert_eq!([status(&weir, "/?q=chair"), status(&weir, INJECTION)], [200, 200]);
    let logged = event(&api, "rule=200190&action=logged&max_attack_score=20");
    assert_eq!(logged["matches"][0]["hits"][0]["target"], "ARGS:q");
    assert_eq!(logged["attack_score"]["model"], api.get("/models").ok()["models"][0]["version"]);
    wait_for("the counters", || {
        let scores = api.get("/traffic").ok()["total"]["attack_scores"].take();
        (scores[0] == 1 && scores[9].as_u64() > Some(0)).then_some(())
    });
    assert_eq!(
        metric(&api, r#"weir_attack_score_bucket{le="20.0",site="default",model="active""#),
        1.0
    );

    set(&api, json!({ "mode": "block" })).ok();
    assert_eq!([status(&weir, "/?q=chair"), status(&weir, INJECTION)], [200, 403]);
    let blocked = event(&api, "rule=200190&action=blocked");
    assert_verified(&weir, INJECTION);

    let proposal = api.get(&format!("/events/{}/proposal", blocked["id"].as_str().unwrap())).ok();
    assert_eq!(api.post("/policies/default/exclusions", &proposal).ok()["warnings"], json!([]));
    assert_eq!(
        [status(&weir, INJECTION), status(&weir, &INJECTION.replace("q=", "r="))],
        [200, 403]
    );
}

#[test]
fn a_model_is_swapped_under_traffic_and_a_damaged_one_is_refused() {
    let origin = Origin::plain();
    let weir = launch(&origin).start();
    let (api, master) = (weir.api(), weir.master().id());
    assert!(set(&api, json!({ "model": "mine" })).detail(422).contains("no model is named"));
    let stored = api.send("PUT", "/models/mine", model_that_scores(10)).ok();
    set(&api, json!({ "mode": "block", "shadow_model": "mine" })).ok();
    assert_eq!([status(&weir, "/"), status(&weir, "/?q=attack")], [200, 403]);
    let shadow = &event(&api, "rule=1")["shadow_score"];
    assert_eq!(json!([shadow["overall"], shadow["model"]]), json!([10, stored["version"]]));
    wait_for("the counters", || {
        (metric(&api, "weir_attack_score_disagreements") == 2.0).then_some(())
    });

    set(&api, json!({ "mode": "block", "model": "mine" })).ok();
    assert_eq!(status(&weir, "/"), 403);
    let (sound, mut damaged) = (model_that_scores(90), model_that_scores(90));
    damaged[100] ^= 1;
    for file in [&damaged[..], &sound[..sound.len() - 1]] {
        assert!(api.send("PUT", "/models/mine", file).detail(422).contains("damaged"));
    }
    api.send("PUT", "/models/built-in", &sound).problem(409);
    api.delete("/models/mine").problem(409);
    assert_eq!(status(&weir, "/"), 403);

    api.send("PUT", "/models/mine", &sound).problem(409);
    api.send("PUT", "/models/next", &sound).ok();
    set(&api, json!({ "mode": "block", "model": "next" })).ok();
    assert_eq!((status(&weir, INJECTION), weir.master().id()), (200, master));
    assert_eq!(status(&weir.restart(), INJECTION), 200);
}

#[test]
fn a_lifted_block_is_marked_and_still_verified() {
    const REVIEW: &str = "/reviews?text=Nice+colour;+more+like+grey+than+blue";
    let origin = Origin::plain();
    let weir = verifying(Launch::new(&origin.url).managed());
    let api = weir.api();
    assert_eq!([status(&weir, INJECTION), status(&weir, REVIEW)], [403, 403]);
    event(&api, "path=/reviews");
    let groups = api.get("/events/false-positives").ok()["groups"].take();
    assert!(
        groups[0]["path"] == "/reviews" && groups[0]["attack_score"].as_u64() > Some(90),
        "{groups}"
    );

    set(&api, json!({ "lift": true })).ok();
    assert_eq!([status(&weir, INJECTION), status(&weir, REVIEW)], [403, 200]);
    assert_eq!(status(&weir, &format!("{REVIEW}&file=../../secret")), 403);
    let lifted = event(&api, "lifted=true");
    assert_eq!(
        json!([lifted["action"], lifted["status"], lifted["lifted"]]),
        json!(["logged", 200, true])
    );
    assert_verified(&weir, REVIEW);
}

#[test]
fn events_and_marks_keep_no_secret() {
    let origin = Origin::plain();
    let xml = r#"SecRule REQUEST_HEADERS:Content-Type "xml" "id:3,phase:1,nolog,ctl:requestBodyProcessor=XML"
        SecRule XML:/* "@rx attack" "id:4,phase:2,deny""#;
    let weir = Launch::new(&origin.url).rules(&format!("{}{xml}", crate::RULES)).managed().start();
    let api = weir.api();
    let marks = |uri: &str| {
        assert_eq!(status(&weir, uri), 403);
        let path = uri.split('?').next().unwrap();
        format!("/events/{}/marks", event(&api, &format!("path={path}"))["id"].as_str().unwrap())
    };
    let (plain, secret) = (marks("/a?q=heart+attack"), marks("/b?password=attack1234"));
    api.send("PUT", &secret, "").problem(409);
    for _ in 0..2 {
        api.send("PUT", &plain, "").ok();
    }
    let body = ["--header", "Content-Type: text/xml", "--data", "<a>hunter22' or 1=1--</a>"];
    assert_eq!(weir.curl(Http1, "/xml", &body).status(), 200);
    assert!(!event(&api, "path=/xml&rule=200190").to_string().contains("hunter22"));
    let exported = api.get("/marks").ok();
    assert_eq!(json!([exported["target"], exported["value"]]), json!(["ARGS:q", "heart attack"]));
    api.delete(&plain).ok();
    assert_eq!(api.get("/marks").text(), "");
}

#[test]
fn custom_rules_may_read_the_scores_and_no_other_environment() {
    let origin = Origin::plain();
    let weir = Launch::new(&origin.url).managed().start();
    let with = |name: &str| {
        let rule = format!(r#"SecRule ENV:{name} "@le 20" "id:1,phase:1,deny,status:418""#);
        weir.api().change(|config| config["policies"]["default"]["rules_before"] = json!(rule))
    };
    assert!(with("WEIR_STATE").detail(422).contains("ENV"));
    with("WEIR_ATTACK_SCORE").ok();
    assert_eq!([status(&weir, "/"), status(&weir, INJECTION)], [200, 418]);
}
