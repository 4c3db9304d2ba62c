//! The verifier finds a wrong verdict, finds none where there is none, and stays shut in.

use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Signal, Uid, geteuid};
use serde_json::{Value, json};
use weir_e2e::Protocol::Http1;
use weir_e2e::{LOAD_RULES, Launch, Load, Origin, Process, Weir, built, wait_for};
use weir_engine::learning::{Entry, Lesson, build_table};
use weir_engine::matcher::{Matches, TestSet};
use weir_exchange::{Folders, Publisher, SiteId};
use weir_loader::{EngineKind, Options};
use weir_replay::Traffic;

use crate::launch;

fn status(weir: &Weir) -> Value {
    let text = wait_for("verifier.json", || fs::read(weir.dir().join("state/verifier.json")).ok());
    serde_json::from_slice(&text).unwrap()
}

/// Waits for a verifier that has reported.
fn verifier(weir: &Weir) -> Process {
    wait_for("the verifier", || {
        let id = status(weir)["process"].clone();
        weir.process().children().into_iter().find(|child| id == child.id())
    })
}

/// Calls `send` until the count at `path` is at least `least`, and returns the site's counts.
fn count_up(weir: &Weir, path: &str, least: u64, mut send: impl FnMut()) -> Value {
    wait_for(path, || {
        send();
        thread::sleep(Duration::from_millis(50));
        let site = status(weir)["sites"]["default"].take();
        (site.pointer(path).and_then(Value::as_u64) >= Some(least)).then_some(site)
    })
}

fn get(weir: &Weir, uri: &str) -> u16 {
    weir.curl(Http1, uri, &[]).status()
}

/// Publishes, as the learner would, a table in which no test matches any of `values`.
fn teach_that_harmless(weir: &Weir, values: &[String]) {
    let rules = weir.dir().join("rules.conf");
    let engine = weir_loader::load(EngineKind::Core, &rules, &Options::default()).unwrap().engine;
    let pupil = engine.pupil().unwrap();
    let mut entries = Vec::new();
    for value in values.iter().map(String::as_bytes) {
        for (bank, truth) in
            (0..).map_while(|it| pupil.matches(it, TestSet::ALL, value)).enumerate()
        {
            entries.push(Entry { bank, value, matches: Matches { hits: TestSet::EMPTY, ..truth } });
        }
    }
    let (matcher, table) = (pupil.fingerprint(), build_table(&entries, 1));

    let arguments = verifier(weir).arguments();
    let job = fs::read(arguments.split_once(" verifier ").unwrap().1.trim()).unwrap();
    let job: Value = serde_json::from_slice(&job).unwrap();
    let shared = serde_json::from_value(job["folders"]["shared"].clone()).unwrap();
    let folders = Folders { shared, huge: Err("not wanted".to_owned()) };
    let publish = move || {
        let owner = Uid::from_raw(fs::metadata(&folders.shared).unwrap().uid());
        rustix::thread::set_thread_uid(owner).unwrap();
        let mut publisher = Publisher::new(folders, SiteId::of(b"default"));
        publisher.publish(Lesson { matcher, table: &table, order: &[] }).unwrap();
        // Dropping it would remove its files.
        std::mem::forget(publisher);
    };
    thread::spawn(publish).join().unwrap();
}

#[test]
fn a_wrong_cache_entry_raises_the_alarm_with_a_masked_reproducer() {
    // In so long a window, the learner publishes nothing of its own.
    let launch = Launch::new(&Origin::forgetful().url).rules(LOAD_RULES);
    let weir = launch.flag("--window", "3600").flag("--state", "state").start();
    let before = count_up(&weir, "/agreed", 1, || assert_eq!(get(&weir, "/?q=attack"), 403));
    assert_eq!(before["unexplained"], 0);

    // Each try takes a new value, since the worker remembers the truth about those it has seen.
    let values: Vec<_> = (0..5000).map(|number| format!("attack{number}")).collect();
    teach_that_harmless(&weir, &values);
    let secrets = ["-b", "id=hush", "-H", "Authorization: Bearer hush", "-d", "password=hush"];
    let send = |value| weir.curl(Http1, &format!("/?q={value}&token=hush"), &secrets).status();
    let passed = values.iter().find(|&value| send(value) == 200).expect("no attack passed");
    count_up(&weir, "/unexplained", 3, || assert_eq!(send(passed), 200));

    let (alarm, file) = (&weir.logged("ALARM")[0], weir.dir().join("state/differences.jsonl"));
    for part in [r#"worker decided {"blocked":null"#, r#"libmodsecurity {"blocked":403"#] {
        assert!(alarm.contains(part) && alarm.ends_with("state/differences.jsonl"), "{alarm}");
    }
    let alarms = || weir.api().get("/status").ok()["alarms"].to_string();
    wait_for("the API's alarm", || alarms().contains("verifier:default").then_some(()));
    assert_eq!(fs::metadata(&file).unwrap().mode() & 0o777, 0o600);
    let saved = fs::read_to_string(&file).unwrap();
    assert!(![saved, alarm.clone(), status(&weir).to_string()].concat().contains("hush"));
    let record = Traffic::open(&file).unwrap().next().unwrap().unwrap();
    assert_eq!(record.uri, format!("/?q={passed}&token=xxxx"));
    assert!(record.request.headers.contains(&("Cookie".into(), "id=xxxx".into())));

    let mut replay = Command::new(built("weir"));
    replay.args(["replay", "--engine", "modsecurity", "--rules", "rules.conf"]).arg(&file);
    let output = replay.current_dir(weir.dir()).output().unwrap();
    assert!(output.stdout.starts_with(br#"{"blocked":true"#), "{output:?}");
}

#[test]
fn traffic_under_the_default_rules_agrees() {
    let weir = Launch::new(&Origin::forgetful().url).learning().flag("--verify", "100").start();
    let json = ["-H", "Content-Type: application/json", "-d", r#"{"a": "<script>alert(1)"}"#];
    let requests: [(&str, &[&str], u16); 6] = [
        ("/", &[], 200),
        ("/search?q=blue+shoes", &["-b", "cart=3"], 200),
        ("/upload", &["-F", "note=hello", "-F", "file=text;filename=a.txt"], 200),
        ("/?id=1%27+or+1=1--", &[], 403),
        ("/api", &json, 403),
        ("/?file=../../etc/passwd", &[], 403),
    ];
    let site = count_up(&weir, "/agreed", 30, || {
        for (uri, flags, status) in requests {
            assert_eq!(weir.curl(Http1, uri, flags).status(), status, "{uri}");
        }
    });
    assert_eq!(site["unexplained"], 0);
    assert!(site["skipped"].as_object().unwrap().keys().all(|why| why == "over_budget"), "{site}");
    assert!(!weir.log().contains("ALARM"));
}

#[test]
fn a_site_is_judged_with_its_exclusions() {
    let weir = Launch::new(&Origin::forgetful().url).learning().flag("--verify", "100").start();
    let exclusion = json!({ "rules": [942100], "path": "/notes", "targets": ["ARGS:text"] });
    weir.api()
        .change(|config| config["policies"]["default"]["exclusions"] = json!([exclusion]))
        .ok();
    let site = count_up(&weir, "/agreed", 30, || {
        for (field, status) in [("/notes?text", 200), ("/notes?id", 403), ("/other?text", 403)] {
            assert_eq!(get(&weir, &format!("{field}=1%27+or+1=1--")), status, "{field}");
        }
    });
    assert_eq!([&site["explained"], &site["unexplained"]], [0, 0]);
}

#[test]
fn it_follows_a_reload_and_never_judges_by_other_rules() {
    // The deviation is named only if the rules can be compiled again inside the sandbox.
    let rules = r#"SecRuleEngine On
        SecArgumentsLimit 2
        SecRule IP:banned|ARGS "@pmFromFile words.data" "id:1,phase:2,deny,log""#;
    let launch = Launch::new(&Origin::forgetful().url).rules(rules).learning();
    let words = launch.dir().join("words.data");
    fs::write(&words, "old\n").unwrap();
    let weir = launch.start();
    count_up(&weir, "/deviations/argument-limit", 1, || _ = get(&weir, "/?a=1&b=2&c=3"));

    fs::write(&words, "new\n").unwrap();
    verifier(&weir).end_with(Signal::KILL);
    let site =
        count_up(&weir, "/skipped/other_rules", 1, || assert_eq!(get(&weir, "/?q=new"), 200));
    assert_eq!(site["agreed"], 0);

    let outdated = verifier(&weir);
    fs::write(&words, "newest\n").unwrap();
    weir.process().signal(Signal::HUP);
    count_up(&weir, "/agreed", 3, || _ = get(&weir, "/?q=new"));
    assert!(!outdated.is_alive());
    assert!(!weir.log().contains("ALARM"));
}

#[test]
fn it_is_shut_in_comes_back_when_killed_and_ends_with_weir() {
    let mut weir = launch().start();
    let load = Load::on(&weir);
    weir.await_hits();
    assert_eq!(load.finish(), 0);
    let first = verifier(&weir);
    let sandbox = &status(&weir)["sandbox"];
    assert_eq!(sandbox["is_isolated"], geteuid().is_root() || sandbox["landlock"] == true);
    for (field, value) in [("Seccomp", "2"), ("CapPrm", "0000000000000000"), ("Threads", "1")] {
        assert_eq!(first.status(field).unwrap(), value, "{field}");
    }
    if geteuid().is_root() {
        assert!(![Some("0".into()), weir.worker().status("Uid")].contains(&first.status("Uid")));
        assert!(!first.mappings("libmodsecurity").is_empty());
        assert!(first.mappings("weir-rings").is_empty() && first.snapshot_buffers().is_empty());
    }

    first.end_with(Signal::KILL);
    let second = verifier(&weir);
    count_up(&weir, "/agreed", 1, || assert_eq!(get(&weir, "/?q=attack"), 403));
    weir.process().signal(Signal::KILL);
    weir.wait();
    wait_for("the verifier to end", || (!second.is_alive()).then_some(()));
}

#[test]
fn it_can_be_turned_off() {
    let weir = launch().flag("--verify", "0").start();
    weir.next_window("a window", |_| true);
    let others = [weir.master(), weir.learner(), weir.service("api")];
    assert_eq!(weir.process().children().len(), others.len());
}
