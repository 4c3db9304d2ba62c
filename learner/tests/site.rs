//! The learner with the real core, on a few rules.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use weir_engine::learning::{Counters, LONGEST_CACHED, Lesson, Tutor};
use weir_engine::matcher::{Cache, TestSet};
use weir_engine::{Core, Engine, Interpreter, Request, Rules, Transaction, Tuning, Verdict};
use weir_learner::{Learned, Settings, SiteLearner};

const RULES: &str = r#"
SecRuleEngine On
SecRule ARGS "@detectXSS" "id:1,phase:2,deny"
SecRule ARGS "@detectSQLi" "id:2,phase:2,deny"
SecRule REQUEST_HEADERS "@rx secret" "id:3,phase:2,deny"
"#;
const INJECTION: &str = "1'+or+'1'='1";

fn rules() -> Arc<Rules> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, RULES).unwrap();
    Arc::new(Rules::load(file.path()).unwrap())
}

/// With no cache of its own, so that every hit is the table's.
fn core() -> Core {
    let tuning = Tuning { worker_cache: false, ..Tuning::default() };
    Core::tuned(rules(), &Cache::new(None), None, tuning).unwrap()
}

fn unhurried() -> Settings {
    let ample = Duration::from_secs(600);
    Settings { table_time: ample, study_time: ample, search_time: ample, ..Settings::default() }
}

/// Whether a request with these values is blocked.
fn play(transaction: &mut dyn Transaction, argument: &str, header: &str) -> bool {
    let (address, uri) = (([127, 0, 0, 1], 80).into(), format!("/?q={argument}"));
    let request = Request {
        client: address,
        server: address,
        method: b"GET",
        uri: uri.as_bytes(),
        version: b"1.1",
        headers: &[(b"Cookie", header.as_bytes())],
    };
    assert_eq!(transaction.request_headers(&request), Verdict::Pass);
    transaction.request_end() != Verdict::Pass
}

type Samples = Arc<Mutex<Vec<(usize, TestSet, Vec<u8>)>>>;

struct Link(Option<Learned>, Samples);

impl Tutor for Link {
    fn lesson(&mut self, read: &mut dyn FnMut(Lesson<'_>)) -> bool {
        if let Some(Learned { matcher, table, order, .. }) = &self.0 {
            read(Lesson { matcher: *matcher, table, order });
        }
        true
    }

    fn wants_values(&mut self) -> bool {
        true
    }

    fn value(&mut self, bank: usize, wanted: TestSet, value: &[u8]) {
        self.1.lock().unwrap().push((bank, wanted, value.to_vec()));
    }
}

#[test]
fn an_entry_serves_every_target_that_its_value_was_seen_under() {
    let (sampled, samples) = (core(), Samples::default());
    sampled.pupil().unwrap().set_tutor(Box::new(Link(None, samples.clone())));
    let mut learner = SiteLearner::new(&sampled, unhurried()).unwrap();
    let mut window = |argument, header| {
        for _ in 0..2 {
            play(&mut *sampled.transaction(), argument, header);
        }
        for (bank, wanted, value) in samples.lock().unwrap().drain(..) {
            learner.value(bank, wanted, &value);
        }
        learner.close_window()
    };
    window("secret", "other");
    let learned = window(INJECTION, "secret");

    let report =
        format!("{:?} {}", learned.report, serde_json::to_string(&learned.report).unwrap());
    assert!(!report.contains("secret"), "{report}");
    assert_eq!((learned.report.cache.entries, learned.report.cache.coverage), (3, 1.0));

    let taught = core();
    let pupil = taught.pupil().unwrap();
    pupil.set_tutor(Box::new(Link(Some(learned), Samples::default())));
    assert!(!play(&mut *taught.transaction(), "secret", "other"));
    assert!(play(&mut *taught.transaction(), "secret", "secret"));
    assert!(play(&mut *taught.transaction(), INJECTION, "other"));
    let Counters { values, snapshot_hits, .. } = pupil.counters();
    assert_eq!((values, snapshot_hits), (6, 6));
}

fn repeat(learner: &mut SiteLearner, bank: usize, value: &[u8]) {
    (0..2).for_each(|_| learner.value(bank, TestSet::ALL, value));
}

#[test]
fn the_table_keeps_to_its_size() {
    let settings = Settings { table_bytes: 10_000, ..unhurried() };
    let mut learner = SiteLearner::new(&core(), settings).unwrap();
    (0..1000).for_each(|n| repeat(&mut learner, 0, format!("value {n}").as_bytes()));
    let Learned { table, report, .. } = learner.close_window();
    assert!((9000..=10_000).contains(&table.len()), "{}", table.len());
    assert!(report.cache.entries < report.cache.tracked_values);
}

#[test]
fn samples_that_no_worker_would_send_give_no_entry() {
    let mut learner = SiteLearner::new(&core(), unhurried()).unwrap();
    repeat(&mut learner, usize::MAX, b"no such bank");
    repeat(&mut learner, 0, &[b'a'; LONGEST_CACHED + 1]);
    assert_eq!(learner.close_window().report.cache.entries, 0);
    repeat(&mut learner, 0, &[b'a'; LONGEST_CACHED]);
    assert_eq!(learner.close_window().report.cache.entries, 1);
}

#[test]
fn work_in_a_window_is_bounded() {
    let settings = Settings { table_time: Duration::ZERO, requests: 50, ..unhurried() };
    let mut learner = SiteLearner::new(&core(), settings).unwrap();
    repeat(&mut learner, 0, b"value");
    let mut window = || {
        let mut played = Vec::new();
        (0..1000).for_each(|n| learner.request(|_| played.push(n)));
        (played, learner.close_window().report.cache)
    };
    let (played, cache) = window();
    assert!(played.into_iter().eq(0..50));
    assert_eq!((cache.entries, cache.waiting_values), (0, 1));
    let (played, _) = window();
    assert!(played.len() <= 50 && played.last() > Some(&500), "not spread out: {played:?}");
}

#[test]
fn the_order_follows_the_attacks_and_outlasts_a_pause() {
    let mut learner = SiteLearner::new(&core(), unhurried()).unwrap();
    let mut window = |requests, attack: &str| {
        for _ in 0..requests {
            learner.request(|study| assert!(play(study, attack, "other")));
        }
        let Learned { order, report, .. } = learner.close_window();
        (order, report.order.unwrap().changes)
    };
    // Each also gives the other's unit work to do.
    let (injection, script) = (format!("{INJECTION}&r=a<1"), "<script>&r=it's");
    let first = window(50, &injection);
    assert_eq!(first.1, 1);
    assert_eq!(window(0, ""), first);
    assert_eq!(window(50, &injection), first);
    let second = window(50, script);
    assert!(second.1 == 2 && second.0 != first.0);
}

#[test]
fn the_interpreter_has_nothing_to_learn() {
    assert!(SiteLearner::new(&Interpreter::new(rules()).unwrap(), Settings::default()).is_none());
}
