//! What variants of a policy's rules cost on its recent traffic.

use std::time::Instant;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_exchange::Archived;
use weir_loader::Source;

use crate::Error;
use crate::lab::{Lab, TRIAL_TIME};

const MOST_MEASURED: usize = 500;
/// The fastest counts, for other work on the machine can only add time.
const ROUNDS: u32 = 3;

/// What some rules make of archived requests.
#[derive(Clone, Copy, Default, Deserialize, Serialize, ToSchema)]
pub struct RulesCost {
    /// The number of requests that they were measured on.
    pub requests: usize,
    /// How many of those they block.
    pub blocked: usize,
    /// Their mean time for one without any cache, in microseconds.
    pub micros: Option<f64>,
}

/// One for each of `sources`, on the requests of `sites`.
pub fn compare(
    lab: &Lab<'_>,
    sources: &[Source],
    sites: &[String],
) -> Result<Vec<RulesCost>, Error> {
    let mut requests = lab.requests_of(sites);
    requests.truncate(MOST_MEASURED);
    let cost = |source| {
        let cost = measure(lab, source, &requests)?;
        // Rules that had no time for all are not compared with others on more.
        requests.truncate(cost.requests);
        Ok(cost)
    };
    sources.iter().map(cost).collect()
}

fn measure(lab: &Lab<'_>, source: &Source, requests: &[&Archived<'_>]) -> Result<RulesCost, Error> {
    if requests.is_empty() {
        return Ok(RulesCost::default());
    }
    let rules = lab.load(source)?;
    lab.trial(|| {
        let mut runner = rules.runner(&lab.masker);
        let mut is_blocked = |request: &&Archived<'_>| {
            runner.replay(&request.sample).is_some_and(|it| it.blocked.is_some())
        };
        // This round is not timed, for it also pays for a new process's memory.
        let end = Instant::now() + TRIAL_TIME / (ROUNDS + 1);
        let in_time = requests.iter().take_while(|_| Instant::now() < end);
        let verdicts: Vec<_> = in_time.map(&mut is_blocked).collect();
        let requests = &requests[..verdicts.len()];
        let round = |_| {
            let began = Instant::now();
            requests.iter().for_each(|request| _ = is_blocked(request));
            began.elapsed()
        };
        let fastest = (0..ROUNDS).map(round).min().filter(|_| !requests.is_empty());
        RulesCost {
            requests: requests.len(),
            blocked: verdicts.iter().filter(|&&blocked| blocked).count(),
            micros: fastest.map(|time| time.as_secs_f64() * 1e6 / requests.len() as f64),
        }
    })
}
