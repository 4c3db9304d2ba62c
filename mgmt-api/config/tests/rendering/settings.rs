//! Each setting that becomes SecLang has its effect, on each release.

use std::fs;

use serde_json::{Value, json};
use weir_config::RuleFiles;

use crate::{Staged, get, resources, send};

/// The score of one critical rule.
const INJECTION: &str = "/?q=admin%27--";
/// Only rules of paranoia level 2 and up match it.
const SUSPECT: &str = "/?q=colour+0x41414141+please";

#[test]
fn paranoia_levels_and_the_threshold_decide() {
    for (policy, uri, status, logs) in [
        ("", SUSPECT, None, false),
        ("detection_paranoia = 2", SUSPECT, None, true),
        ("blocking_paranoia = 2", SUSPECT, Some(403), true),
        ("", INJECTION, Some(403), true),
        ("inbound_threshold = 6", INJECTION, None, true),
    ] {
        for staged in Staged::on_each_release(policy) {
            let outcome = staged.engines().judge(&get(uri));
            assert_eq!((outcome.status, !outcome.rules.is_empty()), (status, logs), "{policy}");
        }
    }
}

#[test]
fn only_the_allowed_methods_and_content_types_pass() {
    let policy = "allowed_methods = ['PUT']\nallowed_content_types = ['Text/CSV', 'image/*']";
    for engines in Staged::on_each_release(policy).iter().map(Staged::engines) {
        engines.expect(&send("PUT", "text/csv", "a,b"), None);
        engines.expect(&send("PUT", "image/png", "a"), None);
        engines.expect(&send("POST", "text/csv", "a,b"), Some(403));
        engines.expect(&send("PUT", "application/json", "{}"), Some(403));
    }
}

#[test]
fn responses_are_inspected_only_if_asked() {
    let mut request = get("/");
    let body = "<b>Warning</b>: You have an error in your SQL syntax; check the manual that \
                corresponds to your MySQL server version";
    let headers: Value = json!([["Content-Type", "text/html"]]);
    request["response"] = json!({ "status": 200, "headers": headers, "body": body });
    for (policy, status) in [
        ("", None),
        ("inspect_responses = true", Some(403)),
        ("inspect_responses = true\noutbound_threshold = 50", None),
    ] {
        Staged::on_each_release(policy).iter().for_each(|it| it.engines().expect(&request, status));
    }
}

#[test]
fn custom_rules_and_plugins_load_in_their_order() {
    let (mut resources, folder) = (resources(), tempfile::tempdir().unwrap());
    let note = |id| format!("SecAction \"id:{id},phase:2,pass,log,msg:here\"");
    let file = |name: &str, text: String| {
        fs::write(folder.path().join(name), text).unwrap();
        vec![folder.path().join(name)]
    };
    let (before, after) = (file("before.conf", note(2)), file("after.conf", note(4)));
    resources.rule_sets.insert("plugin".into(), RuleFiles::Plugin { before, after });
    let (setup, rules) = (file("setup.conf", String::new()).remove(0), file("rules.conf", note(3)));
    resources.rule_sets.insert("release".into(), RuleFiles::Release { major: 4, setup, rules });

    let (before, after) = (note(1), note(5));
    let policy = format!(
        "rule_set = 'release'\nplugins = ['plugin']\nrules_before = '{before}'\nrules_after = '{after}'"
    );
    let outcome = Staged::new(&policy, &resources).engines().judge(&get("/"));
    assert_eq!(
        outcome.log.iter().filter_map(|entry| entry.rule).collect::<Vec<_>>(),
        [1, 2, 3, 4, 5]
    );
}

#[test]
fn an_error_in_custom_rules_has_the_line_of_its_field() {
    let staged = Staged::new("rules_after = '''\n# Fine\n\nSecRul ARGS a\n'''", &resources());
    let error = weir_loader::check(&staged.source.file).err().unwrap().to_string();
    let (file, field) = staged.rendered.fields.first_key_value().unwrap();
    assert_eq!(field, "policies.tested.rules_after");
    assert!(error.starts_with(&format!("{}:3:1:", file.display())), "{error}");
}
