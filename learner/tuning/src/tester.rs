//! Plays one request that an operator has written.

use std::time::Instant;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_config::Mode;
use weir_engine::Request;
use weir_events::{AttackScore, Cause, Match};
use weir_replay::Record;

use crate::comparison::is_denied;
use crate::lab::Lab;
use crate::{Error, Regime};

/// What a policy makes of a request.
#[derive(Debug, Default, Deserialize, Serialize, ToSchema)]
pub struct TestResult {
    /// Whether it is stopped. In detect mode it never is.
    pub blocked: bool,
    /// What objects to it, in either mode.
    pub cause: Option<Cause>,
    /// The status with which the rules block it, in either mode.
    pub status: Option<u16>,
    /// The sum of the matches' scores.
    pub score: u32,
    /// In the order of logging, and masked as in an event.
    pub matches: Vec<Match>,
    /// Its machine-learned score, if the policy has that.
    pub attack_score: Option<AttackScore>,
    /// Whether that lifts a block by the rules.
    pub lifted: bool,
    /// The time that the rules take over it without any cache, in microseconds.
    pub micros: u64,
}

pub fn test(lab: &Lab<'_>, regime: &Regime, line: &str) -> Result<TestResult, Error> {
    let record = Record::parse(line).map_err(Error::Request)?;
    let Some(source) = &regime.source else { return Ok(TestResult::default()) };
    let rules = lab.load(source)?;
    let (status, assessment, matches, micros) = lab.trial(|| {
        let mut runner = rules.runner(&lab.masker);
        let outcome = weir_replay::play(&mut *runner.transaction, &record);
        // The first time also pays for a new process's memory.
        let began = Instant::now();
        weir_replay::play(&mut *runner.transaction, &record);
        let micros = began.elapsed().as_micros() as u64;

        let headers = record.request.headers.iter();
        let head = Request {
            client: record.client,
            server: record.client,
            method: record.method.as_bytes(),
            uri: record.uri.as_bytes(),
            version: record.version.as_bytes(),
            headers: &Vec::from_iter(
                headers.map(|(name, value)| (name.as_bytes(), value.as_bytes())),
            ),
        };
        (
            outcome.status,
            outcome.assessment,
            runner.describe(&regime.policy, &head, &outcome.log).matches,
            micros,
        )
    })?;
    let by_list = is_denied(&regime.policy, record.client.ip()).then_some(Cause::Address);
    let cause = by_list.or(status.map(|_| Cause::Rules));
    let score = matches.iter().fold(0, |sum: u32, found| sum.saturating_add(found.score));
    let blocked = cause.is_some() && regime.policy.mode == Mode::Block;
    let attack_score = assessment.map(|it| it.opinion.into());
    let lifted = assessment.is_some_and(|it| it.lifted.is_some());
    Ok(TestResult { blocked, cause, status, score, matches, attack_score, lifted, micros })
}
