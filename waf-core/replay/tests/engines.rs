//! Playing and comparing, on libmodsecurity. Here a rule stands for each deviation, so that a test
//! decides what undoing it does.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use weir_engine::Deviation::{ArgumentLimit, BodyLimit, CollectionOrder, EntityPrefix};
use weir_engine::{Deviations, Engine};
use weir_modsecurity::Stock;
use weir_replay::{Comparer, Comparison, Outcome, Record, Tally, play};

fn engine(rules: &str) -> Arc<dyn Engine> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("SecRuleEngine On\nSecResponseBodyAccess On\n{rules}")).unwrap();
    Arc::new(Stock::load(file.path()).unwrap())
}

fn record(keys: &str) -> Record {
    Record::parse(&format!(r#"{{"method": "GET", "uri": "/", "headers": []{keys}}}"#)).unwrap()
}

fn outcome(rules: &str, record: &Record) -> Outcome {
    play(&mut *engine(rules).transaction(), record)
}

/// Rules that log these ids, each in the phase of its first digit.
fn logging(ids: &[u32]) -> String {
    ids.iter()
        .map(|id| format!("SecAction \"id:{id},phase:{},pass,log,msg:m\"\n", id / 10))
        .collect()
}

#[test]
fn the_record_decides_which_phases_run() {
    let rules = logging(&[11, 10, 20, 30, 40, 50]);
    let answered = record(r#", "response": {"status": 200}"#);
    assert_eq!(outcome(&rules, &record("")).rules, [10, 11, 20, 50]);
    assert_eq!(outcome(&rules, &answered).rules, [10, 11, 20, 30, 40, 50]);

    let blocked =
        outcome(&format!("{rules}SecAction \"id:12,phase:1,deny,status:429\""), &answered);
    let line = serde_json::to_string(&blocked).unwrap();
    assert_eq!(line, r#"{"blocked":true,"status":429,"rules":[10,11,12,50]}"#);
}

#[test]
fn outcomes_differ_by_status_and_score_but_not_by_other_messages() {
    let agree = |one: &str, other: &str| {
        let run = |actions| outcome(&format!("SecAction \"id:1,log,{actions}\""), &record(""));
        run(one).agrees_with(&run(other))
    };
    assert!(agree("pass,msg:'a'", "pass,msg:'b'"));
    assert!(!agree("pass,msg:'Anomaly Score 5'", "pass,msg:'Anomaly Score 8'"));
    assert!(!agree("deny,status:403", "deny,status:404"));
}

/// Logs 10; with deviations undone, also 11, 12, and for the last two together 13.
fn interpreter(undone: Deviations) -> Result<Arc<dyn Engine>, Infallible> {
    let ids = [
        (10, true),
        (11, undone.contains(CollectionOrder)),
        (12, undone.contains(EntityPrefix)),
        (13, undone.contains(ArgumentLimit) && undone.contains(BodyLimit)),
    ];
    let ids: Vec<_> = ids.into_iter().filter_map(|(id, logs)| logs.then_some(id)).collect();
    Ok(engine(&logging(&ids)))
}

#[test]
fn a_difference_is_excused_only_by_the_deviations_that_cause_it() {
    let (comparer, record, mut tally) = (Comparer::new(interpreter), record(""), Tally::default());
    let mut compare = |core: &[u32], library: &[u32]| {
        let [core, library] = [core, library].map(|ids| outcome(&logging(ids), &record));
        let Ok(comparison) = comparer.compare(&record, &core, &library);
        tally.add(&comparison);
        comparison
    };
    let explained = |set: &[_]| Comparison::Explained(set.to_vec());

    assert_eq!(compare(&[10], &[10]), Comparison::Same);
    assert_eq!(compare(&[10], &[10, 12]), explained(&[EntityPrefix]));
    assert_eq!(compare(&[10], &[10, 11, 12]), explained(&[CollectionOrder, EntityPrefix]));
    assert_eq!(
        compare(&[10], &[10, 11, 12, 13]),
        explained(&[CollectionOrder, EntityPrefix, ArgumentLimit, BodyLimit])
    );
    assert_eq!(compare(&[10], &[10, 19]), Comparison::NoDeviationFits);
    assert_eq!(compare(&[19], &[10, 12]), Comparison::DiffersFromInterpreter);
    assert_eq!(
        tally.to_string(),
        "1 agree, 3 explained (collection-order 2, entity-prefix 3, argument-limit 1, \
         body-limit 1), 2 unexplained"
    );
}

#[test]
fn each_interpreter_is_loaded_once_and_only_when_needed() {
    static LOADS: AtomicUsize = AtomicUsize::new(0);
    let comparer = Comparer::new(|undone| {
        LOADS.fetch_add(1, Ordering::Relaxed);
        interpreter(undone)
    });
    let record = record("");
    let [core, library] = [&[10][..], &[10, 11]].map(|ids| outcome(&logging(ids), &record));
    let loads_after = |library| {
        let Ok(_) = comparer.compare(&record, &core, library);
        LOADS.load(Ordering::Relaxed)
    };
    assert_eq!(loads_after(&core), 0);
    let first = loads_after(&library);
    assert!(first > 0);
    assert_eq!(loads_after(&library), first);
}
