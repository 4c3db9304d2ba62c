//! Replays a site's archived requests under its policy before and after a change.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weir_config::{Mode, Network, Policy};
use weir_events::{Cause, Event, EventId};
use weir_exchange::Archived;

use crate::lab::{Lab, TRIAL_TIME};
use crate::rescoring::rescore;
use crate::rules::Runner;
use crate::{Effect, Error, Example, Regime};

/// What a site gets however long the rules took to load.
const LEAST_TIME: Duration = Duration::from_secs(1);

/// A change to one site.
#[derive(Clone, Deserialize, Serialize)]
pub struct Change {
    /// What is in force.
    pub before: Regime,
    /// What is to be.
    pub after: Regime,
}

/// What a [`Change`] does to a site's archived requests.
#[derive(Default, Deserialize, Serialize)]
pub struct Replayed {
    /// To those that there was time for.
    pub effect: Effect,
    /// The events among them.
    pub events: Vec<EventId>,
    /// How many there was no time for.
    pub left_out: u64,
}

impl Change {
    /// Whether neither side blocks, so that what they would block is compared.
    pub fn only_detects(&self) -> bool {
        self.sides().iter().all(|side| side.policy.mode != Mode::Block)
    }

    /// What it does to stored events, judged by their matches alone.
    pub fn rescore(&self, events: impl IntoIterator<Item = Event>) -> Effect {
        let mut effect = Effect::default();
        for event in events {
            let causes = self.sides().map(|side| {
                rescore(&event, &side.policy).cause.filter(|_| self.counts_blocks_of(side))
            });
            effect.add(event.time, causes.map(|cause| cause.is_some()), || {
                Some(Example { cause: causes[0].or(causes[1])?, ..event.into() })
            });
        }
        effect
    }

    fn sides(&self) -> [&Regime; 2] {
        [&self.before, &self.after]
    }

    fn counts_blocks_of(&self, side: &Regime) -> bool {
        side.policy.mode == if self.only_detects() { Mode::Detect } else { Mode::Block }
    }

    fn replay(&self, lab: &Lab<'_>, site: &str, sites_left: u32) -> Result<Replayed, Error> {
        let requests = lab.requests_of(&[site]);
        let mut replayed = Replayed { left_out: requests.len() as u64, ..Replayed::default() };
        if requests.is_empty() || lab.time_left().is_zero() {
            return Ok(replayed);
        }
        let [before, after] = self.sides().map(|side| {
            let source = side.source.as_ref().filter(|_| self.counts_blocks_of(side));
            source.map(|source| lab.load(source)).transpose()
        });
        let rules = [before?, after?];
        let time = (lab.time_left() / sites_left).clamp(LEAST_TIME, TRIAL_TIME);
        lab.trial(|| {
            let end = Instant::now() + time;
            let mut runners = rules.each_ref().map(|it| Some(it.as_ref()?.runner(&lab.masker)));
            for request in requests.iter().take_while(|_| Instant::now() < end) {
                self.judge(request, &mut runners, &mut replayed.effect);
                replayed.events.extend(request.event);
                replayed.left_out -= 1;
            }
            replayed
        })
    }

    /// A side without a runner blocks nothing. A malformed request is not counted.
    fn judge(
        &self,
        request: &Archived<'_>,
        runners: &mut [Option<Runner<'_>>; 2],
        effect: &mut Effect,
    ) -> Option<()> {
        let Archived { event, sample, .. } = request;
        let client = sample.with_head(|head| head.client.ip())?;
        let time = Timestamp::from_millisecond(request.time.try_into().ok()?).ok()?;
        let mut causes = [None; 2];
        for ((side, runner), cause) in self.sides().iter().zip(&mut *runners).zip(&mut causes) {
            let Some(runner) = runner else { continue };
            *cause = match is_denied(&side.policy, client) {
                true => Some(Cause::Address),
                false => runner.replay(sample)?.blocked.map(|_| Cause::Rules),
            };
        }
        effect.add(time, causes.map(|cause| cause.is_some()), || {
            let blocking = causes.iter().position(Option::is_some)?;
            let (cause, runner) = (causes[blocking]?, runners[blocking].as_ref()?);
            let log = if cause == Cause::Rules { runner.transaction.log() } else { &[] };
            let policy = &self.sides()[blocking].policy;
            let seen = sample.with_head(|head| runner.describe(policy, head, log))?;
            let event = event.map(|id| id.to_string());
            Some(Example { event, cause, is_whole: sample.is_whole(), time, ..seen.into() })
        });
        Some(())
    }
}

pub fn all<'a>(
    lab: &Lab<'_>,
    changes: &'a BTreeMap<String, Change>,
) -> Result<BTreeMap<&'a str, Replayed>, Error> {
    let sites_left = (1..=changes.len() as u32).rev();
    (changes.iter().zip(sites_left))
        .map(|((site, change), left)| Ok((site.as_str(), change.replay(lab, site, left)?)))
        .collect()
}

pub fn is_listed(list: &[Network], client: IpAddr) -> bool {
    list.iter().any(|network| network.0.contains(&client.to_canonical()))
}

pub fn is_denied(policy: &Policy, client: IpAddr) -> bool {
    is_listed(&policy.deny_addresses, client) && !is_listed(&policy.allow_addresses, client)
}
