//! Stopping early changes no verdict, and only shortens the log.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use fastrand::Rng;
use weir_engine::learning::Blocking;
use weir_engine::matcher::Cache;
use weir_engine::{Core, Deviations, Engine, Interpreter, Rules, Tuning};
use weir_replay::play;

use crate::{requests, rule_sets, seeds};

#[test]
fn random_scoring_rules_give_the_same_status_when_stopped_early() -> Result<()> {
    let (mut blocked, mut shortened) = (0, 0);
    for seed in seeds(0..400)? {
        let rng = &mut Rng::with_seed(seed);
        let text = rule_sets::scoring_rule_set(rng).join("\n");
        let document = weir_seclang::parse(text.as_bytes(), Path::new("random.conf"))?;
        let rules = Arc::new(Rules::compile(&document, Deviations::NONE)?);
        let tuning = Tuning { blocking: Blocking::Early, ..Tuning::default() };
        let mut early = Core::tuned(rules.clone(), &Cache::default(), None, tuning)?.transaction();
        let mut plain = Interpreter::new(rules)?.transaction();
        for record in (0..40).map(|_| requests::request(rng)) {
            let (ours, twin) = (play(&mut *early, &record), play(&mut *plain, &record));
            ensure!(
                ours.status == twin.status && (ours.blocked() || ours.log == twin.log),
                "seed {seed}:\n{text}\n{}\n      early: {ours}\ninterpreter: {twin}",
                requests::show(&record)
            );
            blocked += usize::from(ours.blocked());
            shortened += usize::from(ours.log.len() < twin.log.len());
        }
    }
    ensure!(shortened > 0, "no request was stopped early");
    Ok(writeln!(io::stderr(), "random scoring rules: {shortened} of {blocked} blocks came early")?)
}
