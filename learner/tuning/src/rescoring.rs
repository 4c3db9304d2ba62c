//! Judges a stored event under a policy, from its matches alone.
//!
//! That follows exclusions, thresholds, paranoia levels and address lists. It cannot tell what
//! other rules would match, nor what the rules make of a request that they never saw.

use weir_config::{AttackScore, Mode, Policy};
use weir_engine::Exclusion;
use weir_engine::scoring::{SCORE_RULE, ScoreMode};
use weir_events::{Action, Cause, Event, Match};

use crate::comparison::{is_denied, is_listed};
use crate::proposal::Judgement;

/// The CRS's rules about responses, which have a threshold of their own.
const OUTBOUND: std::ops::Range<u32> = 950_000..960_000;

pub fn rescore(event: &Event, policy: &Policy) -> Judgement {
    let exclusions: Vec<Exclusion> = policy.exclusions.iter().map(Into::into).collect();
    let remaining = |found| remainder(event, found, &exclusions);
    let matches: Vec<_> = event.matches.iter().filter_map(remaining).collect();
    let was_stopped = event.action != Action::Logged;
    let is_exempt = is_listed(&policy.allow_addresses, event.client);
    let cause = match event.cause {
        Cause::Ban if !is_exempt => Some(Cause::Ban),
        _ if policy.mode == Mode::Off => None,
        _ if is_denied(policy, event.client) => Some(Cause::Address),
        Cause::Country | Cause::RateLimit if was_stopped && !is_exempt => Some(event.cause),
        Cause::Failure if was_stopped => Some(Cause::Failure),
        _ => {
            let is_by_score = event.matches.last().is_some_and(|it| it.rule == Some(SCORE_RULE));
            // Without a rule that judges scores, it was the last match that denied.
            let was_denied = was_stopped && !is_by_score;
            let is_direct = was_denied && event.matches.iter().all(|found| !found.scoring);
            let denier = event.matches.last().filter(|_| is_direct);
            let is_too_high = match policy.rule_file {
                // Its threshold is not known, so the policy's only stands in for it.
                Some(_) if !was_stopped || matches == event.matches => was_denied || event.lifted,
                _ => reaches_threshold(&matches, policy),
            };
            let stays_lifted = event.lifted && !was_stopped && policy.attack_score.lift;
            let is_blocked = denier.and_then(remaining).is_some()
                || is_too_high && !stays_lifted
                || is_blocked_by_score(event, policy, &exclusions);
            is_blocked.then_some(Cause::Rules)
        }
    };
    Judgement { cause, matches }
}

/// Where rules have blocked, the score has logged nothing. Their hits then stand in for its own.
fn is_blocked_by_score(event: &Event, policy: &Policy, exclusions: &[Exclusion]) -> bool {
    let AttackScore { mode, threshold, .. } = policy.attack_score;
    let own =
        event.matches.iter().find(|it| it.rule == Some(SCORE_RULE)).cloned().unwrap_or_else(|| {
            let hits = event.findings().flat_map(|it| it.hits.clone()).collect();
            Match { rule: Some(SCORE_RULE), hits, ..Match::default() }
        });
    mode == ScoreMode::Block
        && event.attack_score.as_ref().is_some_and(|it| it.overall <= threshold)
        && remainder(event, &own, exclusions).is_some()
}

/// The match without the hits that are excluded; none if nothing is left of it.
fn remainder(event: &Event, found: &Match, exclusions: &[Exclusion]) -> Option<Match> {
    let (method, uri) = (event.method.as_bytes(), event.uri.as_bytes());
    let is_excluded = |target: &str| {
        let covers =
            |id, it: &Exclusion| it.covers(id, &found.tags, method, uri, target.as_bytes());
        found.rule.is_some_and(|id| exclusions.iter().any(|it| covers(id, it)))
    };
    let hits: Vec<_> = found.hits.iter().filter(|it| !is_excluded(&it.target)).cloned().collect();
    let is_left = if found.hits.is_empty() { !is_excluded("") } else { !hits.is_empty() };
    // A rule scores once for each value that it matches.
    let score = found.score / found.hits.len().max(1) as u32 * hits.len().max(1) as u32;
    let score = if hits.len() == found.hits.len() { found.score } else { score };
    is_left.then(|| Match { hits, score, ..found.clone() })
}

fn reaches_threshold(matches: &[Match], policy: &Policy) -> bool {
    let counts = |found: &&Match| {
        policy.rule_file.is_some() || found.paranoia.is_none_or(|it| it <= policy.blocking_paranoia)
    };
    let (mut inbound, mut outbound) = (0, 0);
    for found in matches.iter().filter(counts) {
        let is_outbound = found.rule.is_some_and(|id| OUTBOUND.contains(&id));
        *(if is_outbound { &mut outbound } else { &mut inbound }) += u64::from(found.score);
    }
    inbound >= policy.inbound_threshold.into() || outbound >= policy.outbound_threshold.into()
}
