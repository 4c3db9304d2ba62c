//! Users, sessions, tokens and the audit trail.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use jiff::Timestamp;
use serde_json::{Value, json};
use weir_e2e::{Answer, Api, Launch, wait_for};

pub const PASSWORD: &str = "a pässword of 27 characters";
const WRONG: &str = "not the right password";

pub fn add_user(api: &Api, name: &str, role: &str) {
    api.post("/users", &json!({ "name": name, "role": role, "password": PASSWORD })).ok();
}

pub fn sign_in(api: &Api, name: &str, password: &str) -> Answer {
    api.post("/session", &json!({ "name": name, "password": password }))
}

/// What a browser would send back.
pub fn cookies(answer: &Answer) -> String {
    let all = answer.headers.get_all("set-cookie").iter().map(|it| it.to_str().unwrap());
    all.map(|it| it.split(';').next().unwrap()).collect::<Vec<_>>().join("; ")
}

fn browser(api: &Api, welcome: &Answer) -> Api {
    let api = api.anonymous().with("Cookie", &cookies(welcome));
    api.with("X-CSRF-Token", welcome.ok()["csrf_token"].as_str().unwrap())
}

pub fn session(api: &Api, name: &str) -> Api {
    browser(api, &sign_in(&api.anonymous(), name, PASSWORD))
}

/// A client with a token that `api` makes.
pub fn token(api: &Api, order: Value) -> Api {
    api.anonymous().with_token(api.post("/tokens", &order).ok()["secret"].as_str().unwrap())
}

#[test]
fn the_first_admin_is_made_once_with_the_code() {
    let weir = Launch::empty().start();
    let (api, file) = (weir.api().anonymous(), weir.state().join("setup.code"));
    assert_eq!(api.get("/setup").ok()["is_due"], true);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let code = fs::read_to_string(&file).unwrap();
    let set_up = |code: &str, name: &str, password: &str| {
        api.post("/setup", &json!({ "code": code, "name": name, "password": password }))
    };
    set_up("", "admin", PASSWORD).problem(401);
    assert_eq!(set_up(&code, "admin", "short").problem(422)["invalid"]["field"], "password");
    assert_eq!(set_up(&code, "Local", PASSWORD).problem(422)["invalid"]["field"], "name");

    let admin = browser(&api, &set_up(&code, "admin", PASSWORD));
    assert_eq!(admin.get("/session").ok()["role"], "admin");
    assert_eq!((&api.get("/setup").ok()["is_due"], file.exists()), (&json!(false), false));
    set_up(&code, "second", PASSWORD).problem(409);

    assert!(admin.delete("/users/admin").detail(409).contains("last admin"));
    admin.json("PATCH", "/users/admin", &json!({ "role": "viewer" })).problem(409);
    add_user(&admin, "second", "admin");
    admin.delete("/users/admin").ok();
    admin.get("/session").problem(401);
}

#[test]
fn a_session_ends_with_signing_out_or_a_change_to_its_user() {
    let weir = Launch::empty().start();
    let api = weir.api();
    add_user(&api, "ops", "operator");
    let welcome = sign_in(&api.anonymous(), "OPS", PASSWORD);
    assert!(welcome.header("set-cookie").unwrap().ends_with("; HttpOnly; SameSite=Strict"));
    let first = browser(&api, &welcome);
    first.with("X-CSRF-Token", "a guess").delete("/session").problem(403);
    first.delete("/session").ok();
    first.get("/session").problem(401);

    let second = session(&api, "ops");
    for role in ["viewer", "operator"] {
        api.json("PATCH", "/users/ops", &json!({ "role": role })).ok();
    }
    second.get("/session").problem(401);

    let [own, other] = [(); 2].map(|()| session(&api, "ops"));
    let change = |current: &str| {
        let change = json!({ "current_password": current, "password": "another long password" });
        own.put("/session/password", &change)
    };
    assert_eq!(change(WRONG).problem(422)["invalid"]["field"], "current_password");
    assert_eq!(browser(&api, &change(PASSWORD)).get("/session").ok()["name"], "ops");
    other.get("/session").problem(401);
    sign_in(&api, "ops", PASSWORD).problem(401);
    sign_in(&api, "ops", "another long password").ok();
}

#[test]
fn wrong_passwords_are_throttled_alike_for_any_name_and_spare_a_known_browser() {
    let weir = Launch::empty().start();
    add_user(&weir.api(), "ops", "operator");
    add_user(&weir.api(), "other", "viewer");
    let stranger = weir.api().anonymous();
    let known = stranger.with("Cookie", &cookies(&sign_in(&stranger, "ops", PASSWORD)));
    let [real, unreal] = ["ops", "nobody"].map(|name| {
        let refusals: Vec<_> =
            (0..5).map(|_| sign_in(&stranger, name, WRONG).problem(401)).collect();
        let throttled = sign_in(&stranger, name, PASSWORD);
        assert!(throttled.status == 429 && throttled.header("retry-after").is_some());
        refusals
    });
    assert_eq!(real, unreal);
    sign_in(&stranger, "other", PASSWORD).ok();

    let tries = (0..20).position(|n| sign_in(&stranger, &format!("n{n}"), WRONG).status == 429);
    assert!(tries.is_some(), "the address should be throttled");
    sign_in(&known, "other", PASSWORD).problem(429);
    sign_in(&known, "ops", PASSWORD).ok();
}

#[test]
fn a_token_expires_and_never_exceeds_its_owner() {
    let weir = Launch::empty().start();
    let api = weir.api();
    add_user(&api, "ops", "operator");
    let ops = session(&api, "ops");
    ops.post("/tokens", &json!({ "name": "x", "role": "admin" })).problem(403);
    ops.post("/tokens", &json!({ "name": "x", "owner": "other" })).problem(403);
    api.post("/tokens", &json!({ "name": "x", "owner": "ops", "role": "admin" })).problem(403);
    ops.post("/tokens", &json!({ "name": "x", "expires": "2020-01-01T00:00:00Z" })).problem(422);

    let made = ops.post("/tokens", &json!({ "name": "deploy" })).ok();
    let secret = made["secret"].as_str().unwrap();
    let deploy = api.with_token(secret);
    let child = deploy.post("/tokens", &json!({ "name": "child" })).ok();
    assert_eq!((&child["expires"], &child["role"]), (&made["expires"], &json!("operator")));
    let stored =
        String::from_utf8_lossy(&fs::read(weir.state().join("weir.db")).unwrap()).into_owned();
    assert!(
        stored.contains("$argon2id$") && !stored.contains(secret) && !stored.contains(PASSWORD)
    );

    // An expiry is kept to the millisecond.
    let soon = Timestamp::from_millisecond(Timestamp::now().as_millisecond() + 3000).unwrap();
    let brief = api.post("/tokens", &json!({ "name": "brief", "expires": soon })).ok();
    ops.delete(&format!("/tokens/{}", brief["id"])).problem(404);
    assert_eq!(ops.get("/tokens").ok()["tokens"].as_array().unwrap().len(), 2);
    ops.delete(&format!("/tokens/{}", child["id"])).ok();
    api.with_token(child["secret"].as_str().unwrap()).get("/session").problem(401);

    api.json("PATCH", "/users/ops", &json!({ "role": "viewer" })).ok();
    assert_eq!(deploy.get("/session").ok()["role"], "viewer");
    api.delete("/users/ops").ok();
    add_user(&api, "ops", "admin");
    deploy.get("/session").problem(401);

    let brief = api.with_token(brief["secret"].as_str().unwrap());
    let refusal =
        wait_for("the expiry", || Some(brief.get("/session")).filter(|it| it.status != 200));
    assert!(refusal.detail(401).contains("expired"));
    assert!(Timestamp::now() >= soon);
}

#[test]
fn the_audit_trail_has_changes_and_sign_ins_and_no_secret() {
    let weir = Launch::empty().start();
    let api = weir.api();
    add_user(&api, "ops", "operator");
    sign_in(&api, "ops", WRONG).problem(401);
    sign_in(&api, PASSWORD, "").problem(401);
    let deploy = token(&session(&api, "ops"), json!({ "name": "deploy" }));
    deploy.change(|config| config["events"]["retention_days"] = json!(7)).ok();

    let weir = weir.restart();
    let (api, mut entries, mut path) = (weir.api(), Vec::new(), "/audit?limit=2".to_owned());
    loop {
        let page = api.get(&path).ok();
        entries.extend(page["entries"].as_array().unwrap().clone());
        let Some(next) = page["next"].as_u64() else { break };
        path = format!("/audit?limit=2&before={next}");
    }
    let brief = |it: &Value| json!([it["actor"], it["token"], it["action"], it["detail"]]);
    assert_eq!(
        entries.iter().rev().map(brief).collect::<Value>(),
        json!([
            ["local", null, "user.add", "ops as operator"],
            ["", null, "session.refuse", "as ops"],
            ["", null, "session.refuse", "no such user"],
            ["ops", null, "session.begin", ""],
            ["ops", null, "token.add", "1 (deploy) for ops as operator"],
            ["ops", "deploy", "config.apply", "revision 2"],
        ])
    );
    assert!(entries.iter().all(|it| it["address"] == "127.0.0.1"));
    assert_eq!(api.get("/audit?actor=ops&action=session.").ok()["entries"], json!([entries[2]]));
}
