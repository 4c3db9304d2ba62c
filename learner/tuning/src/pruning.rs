//! What each pruning level leaves of a policy's rules, and what those then cost.

use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_config::PruningChoice;
use weir_engine::matcher::Cache;
use weir_engine::{Core, Deviations, Rules, Treatment, Tuning};
use weir_exchange::Archived;
use weir_loader::{Options, Pruning, Source};

use crate::Error;
use crate::lab::{Lab, TRIAL_TIME};

const MOST_MEASURED: usize = 500;

/// A policy's rules at one pruning level.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct PruningLevel {
    /// The level.
    #[serde(with = "PruningChoice")]
    #[schema(value_type = PruningChoice)]
    pub level: Pruning,
    /// The ids of the rules that run, in their order.
    pub kept: Vec<u32>,
    /// The others.
    pub removed: Vec<RemovedRule>,
    /// The number of archived requests that the level was measured on.
    pub requests: usize,
    /// How many of them it blocks.
    pub blocked: usize,
    /// Its mean time for one of them without any cache, in microseconds.
    pub micros: Option<f64>,
}

/// A rule that does not run.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct RemovedRule {
    /// Its id.
    pub rule: u32,
    /// In words.
    pub why: String,
}

pub fn levels(
    lab: &Lab<'_>,
    source: &Source,
    sites: &[String],
) -> Result<Vec<PruningLevel>, Error> {
    let mut requests = lab.requests_of(sites);
    requests.truncate(MOST_MEASURED);
    let level = |pruning| {
        let options = Options { pruning, ..source.options.clone() };
        let mut level = sort_rules(&Source { options: options.clone(), ..source.clone() })?;
        if !requests.is_empty() {
            let source = Source { options, ..source.clone() };
            (level.requests, level.blocked, level.micros) = measure(lab, &source, &requests)?;
            // So that the levels are compared on the same requests.
            requests.truncate(level.requests);
        }
        Ok(level)
    };
    [Pruning::Off, Pruning::Exact, Pruning::Stack].into_iter().map(level).collect()
}

fn sort_rules(source: &Source) -> Result<PruningLevel, weir_loader::Error> {
    let level = source.options.pruning;
    let (document, pruned) = source.options.read(&source.file)?;
    let rules = Arc::new(Rules::compile(&document, Deviations::NONE)?);
    let tuning = Tuning { folding: level != Pruning::Off, matcher: false, ..Tuning::default() };
    let (mut kept, mut removed) = (Vec::new(), Vec::new());
    for rule in Core::tuned(rules, &Cache::new(None), None, tuning)?.summary() {
        let why = match (pruned.iter().find(|it| it.id == rule.id), rule.treatment) {
            (Some(pruned), _) => format!("only for {}", pruned.tags.join(", ")),
            (None, Treatment::Removed | Treatment::Unreachable | Treatment::Folded) => {
                rule.treatment.to_string()
            }
            _ => {
                kept.push(rule.id);
                continue;
            }
        };
        removed.push(RemovedRule { rule: rule.id, why });
    }
    Ok(PruningLevel { level, kept, removed, requests: 0, blocked: 0, micros: None })
}

fn measure(
    lab: &Lab<'_>,
    source: &Source,
    requests: &[&Archived<'_>],
) -> Result<(usize, usize, Option<f64>), Error> {
    let rules = lab.load(source)?;
    lab.trial(|| {
        let (mut runner, end) = (rules.runner(&lab.masker), Instant::now() + TRIAL_TIME / 4);
        let mut is_blocked = |request: &&Archived<'_>| {
            runner.replay(&request.sample).is_some_and(|it| it.blocked.is_some())
        };
        // The first round also pays for a new process's memory.
        let in_time = requests.iter().take_while(|_| Instant::now() < end);
        let count = in_time.map(&mut is_blocked).count();
        let began = Instant::now();
        let blocked = requests[..count].iter().filter(|request| is_blocked(request)).count();
        let micros = (count > 0).then(|| began.elapsed().as_secs_f64() * 1e6 / count as f64);
        (count, blocked, micros)
    })
}
