//! Stopping early, in any order of units and at any pruning level, never changes a verdict.

use std::fs;

use anyhow::{Result, ensure};
use fastrand::Rng;
use weir_engine::Deviations;
use weir_engine::learning::{Fingerprint, Lesson, Order, Tutor};
use weir_engine::matcher::TestSet;
use weir_loader::{Blocking, EngineKind, Options, Pruning};
use weir_replay::{Record, play};

use crate::rule_sets::{self, Dialect};
use crate::{pick, requests, seeds};

/// Teaches one order, and no results.
struct Shuffled(Fingerprint, Vec<u8>);

impl Tutor for Shuffled {
    fn lesson(&mut self, read: &mut dyn FnMut(Lesson<'_>)) -> bool {
        read(Lesson { matcher: self.0, table: &[], order: &self.1 });
        true
    }

    fn wants_values(&mut self) -> bool {
        false
    }

    fn value(&mut self, _: usize, _: TestSet, _: &[u8]) {}
}

/// Anomaly scoring, with each of the things that can make a part of the hits misleading.
fn scoring_rules(rng: &mut Rng) -> Vec<String> {
    let mut rules = vec![
        "SecRuleEngine On".to_owned(),
        r#"SecAction "id:1,phase:1,pass,nolog,setvar:tx.a=0,setvar:tx.b=0,setvar:tx.w=2""#.into(),
    ];
    let count = rng.u32(6..14);
    for id in 2..count {
        let word = pick(rng, &["a", "b", "c", "d", "e"]);
        let on_values = format!(r#"ARGS "@{} {word}""#, pick(rng, &["rx", "contains", "pm"]));
        let on_score = format!(
            r#"{} "{} {}""#,
            pick(rng, &["TX:a", "TX:a", "TX:b", "&TX:c", "TX:1", "MATCHED_VARS"]),
            pick(rng, &["@ge", "@ge", "@gt", "@lt", "!@lt", "!@ge", "@eq"]),
            pick(rng, &["1", "2", "4", "%{tx.w}", "%{tx.b}"]),
        );
        let usual = ["pass,setvar:tx.a=+%{tx.w}", "pass,setvar:tx.b=+1", "setvar:tx.a=+1", "deny"];
        let odd = [
            "pass,setvar:tx.a=-3",
            "pass,setvar:tx.a=0",
            "pass,setvar:tx.w=9",
            "pass,setvar:tx.c=1",
            "pass,setvar:!tx.a",
            "pass,setvar:tx.a=+%{tx.b}",
            "pass,setvar:tx.b=%{tx.a}",
            "pass,setvar:tx.a=-%{tx.b}",
            "pass,setvar:tx.%{MATCHED_VAR}=0",
            "pass,capture,setvar:tx.a=+%{tx.0}",
            "deny,status:406",
            "status:418",
            "allow",
            "pass,skip:1",
            "pass,skipAfter:END",
            "pass,ctl:ruleRemoveById=99",
            "pass,ctl:ruleEngine=DetectionOnly",
            "redirect:/away",
        ];
        let actions = if rng.u8(..4) == 0 { pick(rng, &odd) } else { pick(rng, &usual) };
        let (head, next) =
            if rng.u8(..5) == 0 { (on_score, on_values) } else { (on_values, on_score) };
        let phase = if rng.u8(..6) == 0 { 1 } else { 2 };
        let chained = if rng.u8(..6) == 0 {
            format!(",chain\"\nSecRule {next} \"t:none")
        } else {
            String::new()
        };
        rules.push(format!(r#"SecRule {head} "id:{id},phase:{phase},log,{actions}{chained}""#));
    }
    rules.push(r#"SecRule TX:a "@ge %{tx.w}" "id:99,phase:2,deny,log""#.into());
    rules.push("SecMarker END".into());
    rules
}

fn letters(rng: &mut Rng) -> Record {
    let mut value = || (0..rng.u8(..4)).map(|_| rng.char('a'..='g')).collect::<String>();
    Record {
        uri: format!("/?x={}&y={}&z={}", value(), value(), value()),
        ..requests::with_argument(b"")
    }
}

/// Returns how many of the requests stopped early.
fn compare(rules: &[String], records: &[Record], rng: &mut Rng) -> Result<u64> {
    let folder = tempfile::tempdir()?;
    let (file, text) = (folder.path().join("random.conf"), rules.join("\n"));
    fs::write(&file, &text)?;
    let pruning = pick(rng, &[Pruning::Exact, Pruning::Exact, Pruning::Off]);
    let options = Options {
        blocking: Blocking::Early,
        pruning,
        worker_cache: rng.bool(),
        ..Options::default()
    };
    let core = weir_loader::load(EngineKind::Core, &file, &options)?.engine;
    let pupil = core.pupil().expect("the core learns");
    let mut units: Vec<u16> = (0..pupil.units() as u16).collect();
    rng.shuffle(&mut units);
    let order = Order(std::array::from_fn(|_| units.clone()));
    pupil.set_tutor(Box::new(Shuffled(pupil.fingerprint(), order.to_bytes())));

    let mut core = core.transaction();
    let mut plain = weir_loader::interpreter(&file, Deviations::NONE)?.transaction();
    for record in records {
        let (ours, twin) = (play(&mut *core, record), play(&mut *plain, record));
        ensure!(
            ours.status == twin.status && (ours.partial || ours.log == twin.log),
            "{text}\n{}\npruning {pruning}\n      early: {ours}\ninterpreter: {twin}",
            requests::show(record)
        );
    }
    Ok(pupil.counters().early_stops)
}

#[test]
fn scoring_rules_stop_early_with_the_same_verdict() -> Result<()> {
    let mut stops = 0;
    for mut rng in seeds(0..600)?.map(Rng::with_seed) {
        let records: Vec<_> = (0..40).map(|_| letters(&mut rng)).collect();
        stops += compare(&scoring_rules(&mut rng), &records, &mut rng)?;
    }
    ensure!(stops > 1000, "only {stops} requests stopped early");
    Ok(())
}

#[test]
fn any_rules_give_the_same_verdict_in_early_mode() -> Result<()> {
    for mut rng in seeds(0..400)?.map(Rng::with_seed) {
        let rules = match rng.bool() {
            true => rule_sets::scoring_rule_set(&mut rng),
            false => rule_sets::rule_set(&mut rng, Dialect::Core),
        };
        let records: Vec<_> = (0..24).map(|_| requests::request(&mut rng)).collect();
        compare(&rules, &records, &mut rng)?;
    }
    Ok(())
}
