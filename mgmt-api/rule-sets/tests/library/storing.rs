use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use tempfile::TempDir;
use weir_rule_sets::{self as rule_sets, BUILT_IN, FOLDER, Library, RuleSetKind};

use super::*;

/// A library with the release `crs`, and that one's folder.
fn library() -> (TempDir, Library, PathBuf) {
    let state = tempfile::tempdir().unwrap();
    let library = Library::new(state.path());
    let url = "https://name:secret@rules.example/a@b.zip?token=secret";
    library.put("crs", &content(&release("")), Some(url)).unwrap();
    let folder = state.path().join(FOLDER).join("crs");
    (state, library, folder)
}

#[test]
fn a_release_is_stored_replaced_and_removed() {
    let (_state, library, folder) = library();
    let stored = library.get("crs").unwrap().unwrap();
    assert_eq!((stored.version.as_deref(), stored.rules), (Some("4.1.0"), 3));
    assert_eq!(stored.url.as_deref(), Some("https://rules.example/a@b.zip"));
    assert!(!stored.past_support);
    let (setup, rules) = (folder.join("crs-setup.conf"), vec![folder.join("REQUEST-949.conf")]);
    let files = library.files("crs").unwrap().unwrap();
    assert_eq!(files, rule_sets::Files::Release { major: 4, setup, rules });
    assert_eq!(files.catalogue().unwrap().get(942_100).unwrap().line, 3);

    let names = ["a-after.conf", "a-before.conf", "a-config.conf.example"];
    let plugin = names.map(|name| file(&format!("a-main/plugins/{name}"), ""));
    library.put("crs", &content(&plugin.into()), None).unwrap();
    let before = vec![folder.join("a-config.conf"), folder.join("a-before.conf")];
    let after = vec![folder.join("a-after.conf")];
    assert_eq!(library.files("crs").unwrap(), Some(rule_sets::Files::Plugin { before, after }));
    assert!(!folder.join("words.data").exists());

    assert!(library.remove("crs").unwrap() && !library.remove("crs").unwrap());
    assert_eq!(fs::read_dir(folder.parent().unwrap()).unwrap().count(), 0);
}

#[test]
fn debians_release_is_built_in_and_past_support() {
    let (_state, library, _) = library();
    assert_eq!(library.names().unwrap(), [BUILT_IN, "crs"]);
    let debian = library.get(BUILT_IN).unwrap().unwrap();
    assert!(debian.built_in && debian.past_support, "{debian:?}");
    let catalogue = library.files(BUILT_IN).unwrap().unwrap().catalogue().unwrap();
    let rule = catalogue.get(942_100).unwrap();
    assert_eq!((rule.score, rule.paranoia_level), (5, Some(1)));
    assert!(library.remove(BUILT_IN).is_err());
    for name in [BUILT_IN, "..", "a/b", "", ".scratch"] {
        assert!(library.put(name, &content(&release("")), None).is_err(), "{name}");
    }
}

#[test]
fn what_a_killed_import_left_is_unseen_and_then_removed() {
    let (_state, library, folder) = library();
    let scratch = folder.with_file_name(".scratch");
    fs::create_dir(&scratch).unwrap();
    fs::write(scratch.join("half.conf"), "SecRu").unwrap();
    assert_eq!(library.names().unwrap(), [BUILT_IN, "crs"]);
    library.put("next", &content(&release("")), None).unwrap();
    assert!(!scratch.exists() && !folder.with_file_name("next").join("half.conf").exists());
}

#[test]
fn format_1_is_read_and_a_later_one_is_named() {
    let (_state, library, folder) = library();
    let first = r#"{"format": 1, "kind": "plugin", "version": "1.0.0", "rules": 2, "digest": "ab",
        "imported": "2026-01-01T00:00:00Z", "url": null}"#;
    fs::write(folder.join("manifest.json"), first).unwrap();
    assert_eq!(library.get("crs").unwrap().unwrap().kind, RuleSetKind::Plugin);
    fs::write(folder.join("manifest.json"), r#"{"format": 2}"#).unwrap();
    assert!(library.get("crs").unwrap_err().to_string().contains("has format 2"));
}

#[test]
fn a_restored_library_is_held_to_the_same_rules() {
    let (_state, library, folder) = library();
    library.check(false).unwrap();
    fs::write(folder.join("more.conf"), "SecDebugLog /tmp/a").unwrap();
    let refusal = library.check(false).unwrap_err().to_string();
    assert!(refusal.starts_with("rule set crs: more.conf:1:1: SecDebugLog"), "{refusal}");
    library.check(true).unwrap();
    symlink("words.data", folder.join("link.data")).unwrap();
    assert!(library.check(true).unwrap_err().to_string().contains("not a plain file"));
}
