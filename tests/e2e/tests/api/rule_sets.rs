//! Rule sets are imported and switched, and rules from the API keep to themselves.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use weir_e2e::Protocol::Http1;
use weir_e2e::{Launch, Origin, Weir, respond, site, skip};

/// Writes a release that blocks `word` into `folder`, and returns it as a tar.gz.
pub fn release(folder: &Path, word: &str) -> Vec<u8> {
    fs::create_dir_all(folder.join("rules")).unwrap();
    for (name, text) in [
        ("crs-setup.conf.example", "SecComponentSignature \"OWASP_CRS/4.1.0\"\n"),
        ("rules/words.data", word),
        (
            "rules/949.conf",
            "SecRule ARGS \"@pmFromFile words.data\" \"id:949110,phase:2,deny,log\"\n",
        ),
    ] {
        fs::write(folder.join(name), text).unwrap();
    }
    packed(folder)
}

fn packed(folder: &Path) -> Vec<u8> {
    Command::new("tar")
        .args(["--create", "--gzip", "."])
        .current_dir(folder)
        .output()
        .unwrap()
        .stdout
}

/// An instance whose site `shop` has the policy `web`, on a release `first` that blocks `one`.
pub fn with_release(launch: Launch, origin: &Origin) -> Weir {
    let weir = launch.start();
    weir.api().send("PUT", "/rule-sets/first", release(&weir.dir().join("first"), "one")).ok();
    let add = |config: &mut Value| {
        config["sites"]["shop"] = site(weir.address, &origin.url, "web");
        config["policies"]["web"] = json!({ "rule_set": "first" });
    };
    weir.api().change(add).ok();
    weir
}

pub fn statuses(weir: &Weir) -> [u16; 2] {
    ["/?q=one", "/?q=two"].map(|uri| weir.curl(Http1, uri, &[]).status())
}

fn with_policy(key: &str, value: impl Into<Value>) -> impl FnOnce(&mut Value) {
    move |config| config["policies"]["web"][key] = value.into()
}

#[test]
fn a_release_is_fetched_with_its_checksum_switched_to_and_left_again() {
    let weir = with_release(Launch::empty(), &Origin::plain());
    let (api, archive) = (weir.api(), release(&weir.dir().join("second"), "two"));
    fs::write(weir.dir().join("second.tgz"), &archive).unwrap();
    let checksum =
        Command::new("sha256sum").arg(weir.dir().join("second.tgz")).output().unwrap().stdout;
    let served = archive.clone();
    let mirror = Origin::new(move |_, out| respond(out, 200, "", &served));
    let fetch = |sha256: &str| {
        api.post("/rule-sets/second/fetch", &json!({ "url": mirror.url, "sha256": sha256 }))
    };
    assert!(fetch(&"0".repeat(64)).detail(422).contains("another checksum"));
    assert_eq!(fetch(&String::from_utf8(checksum).unwrap()).ok()["rule_set"]["version"], "4.1.0");
    assert_eq!(api.send("PUT", "/rule-sets/second", &archive).ok()["changed"], false);

    api.send("PUT", "/rule-sets/first", &archive).problem(409);
    api.delete("/rule-sets/first").problem(409);
    assert_eq!(statuses(&weir), [403, 200]);
    api.put("/config?confirm_seconds=600", &api.edited(with_policy("rule_set", "second"))).ok();
    assert_eq!(statuses(&weir), [200, 403]);
    assert!(api.delete("/rule-sets/first").detail(409).contains("web in revision 2"));
    api.send("POST", "/config/rollback", "").ok();
    assert_eq!(statuses(&weir), [403, 200]);

    api.delete("/rule-sets/second").ok();
    let listed = api.get("/rule-sets").ok()["rule_sets"].take();
    let brief = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["name"], it["past_support"], it["policies"]]));
    assert_eq!(brief.collect::<Value>(), json!([["debian", true, []], ["first", false, ["web"]]]));
}

#[test]
fn crs_4_protects_a_site() {
    let Some(shared) = weir_conformance::shared() else { return skip("CRS 4", "../shared") };
    let weir = with_release(Launch::empty(), &Origin::plain());
    let imported =
        weir.api().send("PUT", "/rule-sets/crs", packed(&shared.join("data/crs-4.28.0"))).ok();
    assert_eq!(imported["rule_set"]["version"], "4.28.0");
    assert_eq!(weir.api().change(with_policy("rule_set", "crs")).ok()["warnings"], json!([]));
    assert_eq!(
        ["/?q=one", "/?q=%3Cscript%3E"].map(|uri| weir.curl(Http1, uri, &[]).status()),
        [200, 403]
    );
}

#[test]
fn rules_reach_the_machine_only_if_it_trusts_them() {
    let weir = with_release(Launch::empty(), &Origin::plain());
    let (api, outside) = (weir.api(), weir.dir().join("outside.conf"));
    fs::write(&outside, "SecRule ARGS \"@rx two\" \"id:5,phase:2,deny\"\n").unwrap();
    let path = outside.display();
    for text in [
        format!("Include {path}"),
        format!("SecRuleScript {path} \"id:6\""),
        format!("SecAction \"id:6,exec:{path}\""),
        format!("SecRule ARGS \"@inspectFile {path}\" \"id:6\""),
        format!("SecRule ARGS \"@pmFromFile {path}\" \"id:6\""),
        format!("SecAuditLog {path}"),
        format!("SecDebugLog {path}"),
    ] {
        let invalid = &api
            .change(with_policy("rules_after", format!("# First\n{text}")))
            .problem(422)["invalid"];
        assert_eq!(
            json!([invalid["field"], invalid["line"]]),
            json!(["policies.web.rules_after", 2]),
            "{text}"
        );
        let folder = weir.dir().join("plugin");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("a-before.conf"), &text).unwrap();
        assert!(
            api.send("PUT", "/rule-sets/plugin", packed(&folder))
                .detail(422)
                .contains("--trust-rules"),
            "{text}"
        );
    }
    assert_eq!(statuses(&weir), [403, 200]);

    let weir = weir.restart_with(|command| command.arg("--trust-rules"));
    weir.api().change(with_policy("rules_after", format!("Include {path}"))).ok();
    assert_eq!(statuses(&weir), [403, 403]);
}
