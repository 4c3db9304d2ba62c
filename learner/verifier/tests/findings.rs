//! Samples that a real engine has decided, judged by the real library.

use std::fs;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use tempfile::TempDir;
use weir_engine::{Deviation, Engine, Interpreter, Rules};
use weir_exchange::{Content, Generation, Message, Recorder, Sample, Sampler, SiteId};
use weir_replay::{Record, Traffic, play};
use weir_verifier::{Alarm, Finding, Reference, Skip, Unverifiable};

const RULES: &str = r#"
SecRuleEngine On
SecRequestBodyAccess On
SecAction "id:1,phase:1,pass,nolog,initcol:ip=%{REMOTE_ADDR}"
SecRule IP:banned "@eq 1" "id:2,phase:1,deny,log"
SecRule ARGS:ban "@rx ." "id:3,phase:1,pass,log,setvar:ip.banned=1"
SecRule ARGS "@pmFromFile words.data" "id:4,phase:2,deny,status:406,log"
SecRule ARGS:time "@rx ." "id:5,phase:2,deny,log,chain"
SecRule TIME_SEC "@lt 30" "t:none"
SecRule ARGS:id "@rx ." "id:6,phase:2,deny,log,chain"
SecRule UNIQUE_ID "@rx 1$" "t:none"
SecRule ARGS:host "@rbl blocklist.invalid" "id:7,phase:2,deny,log"
"#;

struct Encoder(Sender<Vec<u8>>);

impl Sampler for Encoder {
    fn wants_request(&mut self) -> bool {
        true
    }

    fn request(&mut self, sample: Sample<'_>) {
        let (site, content, mut record) = (SiteId::of(b"a"), Content::Request(sample), Vec::new());
        Message { site, generation: Generation::now(), rules: 0, content }.encode(&mut record);
        self.0.send(record).unwrap();
    }
}

/// The rule files are gone once it returns.
fn load(worker_rules: &str, rules: &str) -> (Interpreter, Result<Reference, Unverifiable>) {
    let dir = TempDir::new().unwrap();
    for (name, text) in [("worker", worker_rules), ("rules", rules), ("words.data", "attack\n")] {
        fs::write(dir.path().join(name), text).unwrap();
    }
    let worker = Interpreter::new(Arc::new(Rules::load(&dir.path().join("worker")).unwrap()));
    (worker.unwrap(), Reference::new(weir_seclang::load(&dir.path().join("rules")).unwrap(), None))
}

fn with_sample<T>(worker: &Interpreter, uri: &str, then: impl FnOnce(Sample<'_>) -> T) -> T {
    let line = format!(r#"{{"method": "GET", "uri": "{uri}", "headers": [["Cookie", "a=b"]]}}"#);
    let (sender, records) = channel();
    play(&mut Recorder::new(worker.transaction(), Encoder(sender)), &Record::parse(&line).unwrap());
    match Message::decode(&records.recv().unwrap()).unwrap().content {
        Content::Request(sample) => then(sample),
        _ => unreachable!(),
    }
}

#[test]
fn only_the_requests_that_cannot_be_repeated_are_skipped() {
    // The worker here must ask no blocklist either.
    let (worker, reference) = load(&RULES.replace("@rbl", "@streq"), RULES);
    let reference = reference.unwrap();
    for (uri, finding) in [
        ("/?q=1", Finding::Agreed),
        ("/?q=attack", Finding::Agreed),
        ("/?time=1", Finding::Skipped(Skip::Time)),
        ("/?id=1", Finding::Skipped(Skip::Time)),
        ("/?host=a", Finding::Skipped(Skip::Outside)),
        ("/?ban=1", Finding::Agreed),
        ("/?q=1", Finding::Skipped(Skip::PersistentState)),
    ] {
        assert_eq!(with_sample(&worker, uri, |sample| reference.verify(&sample)), finding, "{uri}");
    }

    // A worker whose record has expired finds nothing again, and nor may the reference.
    let (fresh, _) = load(RULES, RULES);
    assert_eq!(with_sample(&fresh, "/", |sample| reference.verify(&sample)), Finding::Agreed);
}

#[test]
fn a_deviation_is_named() {
    let rules = format!("{RULES}SecArgumentsLimit 2\n");
    let (worker, reference) = load(&rules, &rules);
    let finding = with_sample(&worker, "/?a=1&b=2&c=3", |it| reference.unwrap().verify(&it));
    assert_eq!(finding, Finding::Explained(vec![Deviation::ArgumentLimit]));
}

#[test]
fn a_wrong_decision_raises_one_alarm_with_a_record_that_replay_reads() {
    let (worker, reference) = load(&RULES.replace("id:4,phase:2,deny", "id:4,phase:2,pass"), RULES);
    let dir = TempDir::new().unwrap();
    let file = dir.path().join("differences");
    with_sample(&worker, "/?q=attack&token=abc", |sample| {
        let Finding::Unexplained(difference) = reference.unwrap().verify(&sample) else { panic!() };
        assert_eq!(
            (difference.worker.blocked, difference.libmodsecurity.blocked),
            (None, Some(406))
        );
        let mut alarm = Alarm::open(&file).unwrap();
        assert!(alarm.raise("shop", &sample, &difference).unwrap().contains("line 1 of"));
        assert_eq!(alarm.raise("shop", &sample, &difference), None);
    });
    let records: Vec<_> = Traffic::open(&file).unwrap().map(Result::unwrap).collect();
    let [Record { uri, request, .. }] = &records[..] else { panic!("{records:?}") };
    assert_eq!((&**uri, &*request.headers[0].1), ("/?q=attack&token=xxx", "a=x"));
}

#[test]
fn rules_that_write_an_audit_log_are_never_given_to_the_library() {
    let dir = TempDir::new().unwrap();
    let log = dir.path().join("audit.log");
    for (switch, is_verified) in [("On", false), ("Off", true)] {
        let rules = format!("{RULES}SecAuditEngine {switch}\nSecAuditLog {}\n", log.display());
        assert_eq!(load(RULES, &rules).1.is_ok(), is_verified);
        assert!(!log.exists());
    }
}
