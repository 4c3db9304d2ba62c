//! Backups, and what earlier releases have stored.

use serde_json::json;
use weir_e2e::{Answer, Api, Launch, Origin};

use crate::access::{PASSWORD, add_user, session, sign_in, token};
use crate::events::event;
use crate::rule_sets::{statuses, with_release};
use weir_e2e::in_own_network;

const PASSPHRASE: &str = "a long passphrase";

fn restore(api: &Api, backup: &[u8], passphrase: &str) -> Answer {
    api.with("Weir-Passphrase", &passphrase.replace(' ', "%20")).send("POST", "/restore", backup)
}

#[test]
fn a_new_machine_becomes_the_old_one() {
    let origin = Origin::plain();
    let mut old = with_release(Launch::empty(), &origin);
    let api = old.api();
    add_user(&api, "ops", "operator");
    let deploy = token(&session(&api, "ops"), json!({ "name": "deploy" }));
    api.post("/certificates/shop/self-signed", &json!({ "hosts": ["shop.test"] })).ok();
    statuses(&old);
    let blocked = event(&api, "rule=949110");
    api.send("PUT", "/models/mine", weir_e2e::model_that_scores(50)).ok();
    let shadow = json!({ "shadow_model": "mine" });
    api.change(|it| {
        it["policies"]
            .as_object_mut()
            .unwrap()
            .values_mut()
            .for_each(|it| it["attack_score"] = shadow.clone())
    })
    .ok();
    let views = |api: &Api| {
        ["/config", "/certificates", "/rule-sets", "/users", "/models"].map(|it| api.get(it).ok())
    };
    let before = views(&api);
    api.post("/backup", &json!({ "passphrase": "short" })).problem(422);
    let backup = api.post("/backup", &json!({ "passphrase": PASSPHRASE })).body;
    assert!(backup.starts_with(b"age-encryption.org/v1\n-> scrypt "));
    old.stop();

    let new = Launch::empty().listen(old.address).start();
    let api = new.api();
    add_user(&api, "other", "admin");
    for (bytes, passphrase, cause) in [
        (&backup[..], "another passphrase", "passphrase is wrong"),
        (&backup[..backup.len() - 1], PASSPHRASE, "damaged or incomplete"),
        (b"version = 1", PASSPHRASE, "no backup"),
    ] {
        assert!(restore(&api, bytes, passphrase).detail(422).contains(cause), "{cause}");
    }
    let squatter = std::net::TcpListener::bind(old.address).unwrap();
    assert!(restore(&api, &backup, PASSPHRASE).detail(422).contains("sites.shop.listeners[0]"));
    assert_eq!(api.get("/rule-sets").ok()["rule_sets"].as_array().unwrap().len(), 1);
    sign_in(&api, "other", PASSWORD).ok();
    drop(squatter);

    assert_eq!(restore(&api, &backup, PASSPHRASE).ok()["warnings"], json!([]));
    assert_eq!((views(&api), event(&api, "rule=949110")), (before, blocked));
    assert_eq!(statuses(&new), [403, 200]);
    sign_in(&api, "other", PASSWORD).problem(401);
    assert_eq!(deploy.at(&api.url).get("/session").ok()["name"], "ops");
    assert_eq!(api.get("/audit?action=certificate").ok()["entries"].as_array().unwrap().len(), 1);

    let again = restore(&api, &backup, PASSPHRASE).ok();
    assert_eq!(again["revision"]["number"], 6, "the history should be taken in once");
    assert!(again["warnings"][0].as_str().unwrap().contains("events are left out"));
}

/// The fixture holds each stored format in its version 1. It never changes.
#[test]
fn what_format_1_stored_opens_whole() {
    in_own_network(|| {
        let _origin = Origin::plain_on("127.0.0.1:3000");
        let weir = Launch::empty().listen("127.0.0.1:8080".parse().unwrap()).start();
        let api = weir.api();
        restore(&api, include_bytes!("../../fixtures/format-1/backup.age"), PASSPHRASE).ok();
        let document = include_str!("../../fixtures/format-1/config.toml");
        assert_eq!(api.send("PUT", "/config", document).ok()["changed"], false);

        let found = event(&api, "site=shop&rule=949110&path=/cart&client=127.0.0.1");
        assert_eq!(found["matches"][0]["hits"][0]["excerpt"], "one");
        let traffic =
            api.get("/traffic?since=2026-12-01T00:00:00Z&until=2027-01-01T00:00:00Z").ok();
        assert_eq!(traffic["total"]["blocked"], 1);
        assert_eq!(statuses(&weir), [403, 200]);
        assert_eq!(sign_in(&api, "ops", PASSWORD).ok()["role"], "operator");
        assert_eq!(api.get("/tokens").ok()["tokens"][0]["owner"], "ops");
        assert_eq!(api.get("/certificates").ok()["certificates"][0]["sites"], json!(["shop"]));
        assert_eq!(api.get("/revisions").ok()["revisions"][1]["comment"], "The shop");
        assert_eq!(
            api.get("/audit?action=user.add").ok()["entries"][0]["detail"],
            "ops as operator"
        );
    });
}
