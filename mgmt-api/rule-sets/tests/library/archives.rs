use std::fs;

use weir_rule_sets::{Content, pack, unpack};

use super::*;

fn refusal(archive: &[u8]) -> String {
    Content::read(archive, false).unwrap_err().to_string()
}

fn with(extra: &[(&str, &str)]) -> Files {
    release("").into_iter().chain(extra.iter().map(|(path, text)| file(path, text))).collect()
}

#[test]
fn however_it_is_packed_or_saved_it_is_the_same() {
    let saved = |change: fn(&str) -> Vec<u8>| -> Files {
        let each = |(path, text): (_, Vec<u8>)| (path, change(str::from_utf8(&text).unwrap()));
        release("").into_iter().map(each).collect()
    };
    let windows = release("crs/").into_iter().map(|(path, it)| (path.replace('/', "\\"), it));
    let litter = [("__MACOSX/rules/a.conf", "\0"), ("rules/._REQUEST-949.conf", "\0")];
    let deeper = [release(""), release("tests/old/")].concat();
    let archives = [
        gzip(&tar(&release("coreruleset-4.1.0/"))),
        tar(&release("./")),
        tar(&release("home/a b/crs/")),
        tar(&deeper),
        tar(&with(&[("docs/link.txt", "-> /etc/hostname")])),
        zip(&release("coreruleset-4.1.0/")),
        zip(&windows.collect()),
        zip(&with(&litter)),
        tar(&saved(|it| format!("\u{feff}{}\r\n", it.replace('\n', "\r\n")).into())),
        tar(&saved(|it| it.replace("\\\n", "\\ \t\n").trim_end().into())),
        tar(&saved(|it| it.encode_utf16().flat_map(u16::to_le_bytes).collect())),
    ];
    let clean = content(&release("")).digest();
    for (index, archive) in archives.iter().enumerate() {
        let read = Content::read(archive, false).unwrap_or_else(|it| panic!("{index}: {it}"));
        assert_eq!((read.digest(), read.warnings), (clean.clone(), vec![]), "{index}");
    }
}

#[test]
fn a_folder_packs_to_the_same() {
    let folder = tempfile::tempdir().unwrap();
    for (path, bytes) in release("") {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let list = folder.path().join("rules/words.data");
    fs::rename(&list, folder.path().join("kept")).unwrap();
    std::os::unix::fs::symlink("../kept", list).unwrap();
    let packed = Content::read(&pack(folder.path()).unwrap(), false).unwrap();
    assert_eq!(packed.digest(), content(&release("")).digest());
}

#[test]
fn an_edited_setup_wins_and_what_is_left_out_is_named() {
    let edited = content(&with(&[
        ("crs-setup.conf", "SecAction \"id:900000,pass\""),
        ("plugins/shop-before.conf", "SecAction \"id:1,pass\""),
    ]));
    assert_ne!(edited.digest(), content(&release("")).digest());
    assert!(matches!(&edited.warnings[..], [it] if it.starts_with("plugins/shop-before.conf")));
}

#[test]
fn what_cannot_be_used_is_refused_with_its_cause() {
    let whole = tar(&release(""));
    let rules = |text| tar(&with(&[("rules/REQUEST-949.conf", text)]));
    let cases = [
        (b"<!DOCTYPE html>".to_vec(), "a web page"),
        (Vec::new(), "empty"),
        (whole[..whole.len() - 2048].to_vec(), "incomplete"),
        (gzip(&whole)[..200].to_vec(), "incomplete"),
        (zip(&release(""))[..300].to_vec(), "incomplete"),
        (gzip(RULES.as_bytes()), "found neither"),
        (tar(&with(&[("../rules/a.conf", "")])), "leads out"),
        (tar(&with(&[("/tmp/a.conf", "")])), "leads out"),
        (zip(&with(&[("rules\\..\\..\\a.conf", "")])), "leads out"),
        (tar(&with(&[("rules/words.data", "-> /etc/hostname")])), "`rules/words.data` is a link"),
        (tar(&with(&[("rules/*.conf", "")])), "needs a name"),
        (tar(&[release("a/"), release("b/")].concat()), "two releases"),
        (tar(&with(&[("rules/a.conf", "\nSecRul ARGS")])), "a.conf:2:1: unknown directive"),
        (tar(&with(&[("rules/a.conf", "Include /etc/hostname")])), "a.conf:1:1: Include"),
        (rules(&RULES.replace("words", "absent")), "REQUEST-949.conf:3:15: @pmFromFile"),
        (rules(&RULES.replace("949110", "1")), "would block nothing"),
        (rules(&RULES.replace("4.1.0", "5.0.0")), "version is 5.0.0"),
    ];
    for (archive, cause) in cases {
        let refusal = refusal(&archive);
        assert!(refusal.contains(cause), "{cause}: {refusal}");
    }
}

#[test]
fn trust_lifts_confinement() {
    let archive = tar(&with(&[("rules/a.conf", "SecAction id:1,exec:a.lua"), ("rules/a.lua", "")]));
    assert!(refusal(&archive).contains("--trust-rules"));
    assert!(Content::read(&archive, true).is_ok());
}

#[test]
fn unpacking_stops_at_its_bound() {
    let halves: Files = ["a", "b"].map(|name| (name.to_owned(), vec![0; 600 << 10])).into();
    for archive in [tar(&halves), gzip(&tar(&halves)), zip(&halves)] {
        let error = unpack(&archive, 1 << 20, |_| true).unwrap_err();
        assert_eq!(error.to_string(), "the archive unpacks to over 1 MiB");
        assert_eq!(unpack(&archive, 2 << 20, |_| true).unwrap().len(), 2);
    }
}
