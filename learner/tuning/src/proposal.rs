//! Finds the narrowest exclusions that let an event's request pass.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_config::Exclusion;
use weir_events::{Cause, Event, Match};

use crate::lab::Lab;
use crate::narrowing::{Candidates, obstacle};
use crate::rescoring::rescore;
use crate::{Error, Regime};

/// A block hides what later rules would find, so each round can bring new matches to light.
const MOST_ROUNDS: usize = 12;
/// CRS rules that stand for a setting, which is the better thing to change.
const SETTINGS: [(u32, &str); 2] =
    [(911_100, "allowed_methods"), (920_420, "allowed_content_types")];

/// What lets a request pass.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub struct Proposal {
    /// What came of the search.
    pub remedy: Remedy,
    /// The same in words.
    pub explanation: String,
    /// What it was tried on.
    pub basis: Basis,
    /// What to add to the policy. Empty unless `remedy` is `exclusions`.
    pub exclusions: Vec<Exclusion>,
    /// What to know before that.
    pub warnings: Vec<String>,
}

/// What came of the search for exclusions.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ProposalRemedy)]
pub enum Remedy {
    /// With the proposed exclusions, the request passes.
    Exclusions,
    /// It passes the policy as that is now.
    NotNeeded,
    /// No exclusion should let it pass.
    Impossible,
}

/// What a proposal was tried on.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ProposalBasis)]
pub enum Basis {
    /// The request itself, under the real rules.
    Replayed,
    /// The matches in its event, for the request is not in the archive.
    Rescored,
}

/// What a policy makes of a request.
#[derive(Deserialize, Serialize)]
pub struct Judgement {
    /// What blocks it, if anything.
    pub cause: Option<Cause>,
    /// What the rules log.
    pub matches: Vec<Match>,
}

type Judge<'a> = dyn Fn(&[Exclusion]) -> Result<Judgement, Error> + 'a;

pub fn propose(lab: &Lab<'_>, regime: &Regime, event: &Event) -> Result<Proposal, Error> {
    let requests = lab.requests_of(&[&event.site]);
    let archived = requests.iter().find(|request| request.event == Some(event.id));
    let sample = archived.map(|it| &it.sample).filter(|_| event.cause == Cause::Rules);
    let judge = |exclusions: &[Exclusion]| {
        let Regime { policy, source } = regime.excluding(exclusions);
        let (Some(sample), Some(source)) = (sample, source) else {
            return Ok(rescore(event, &policy));
        };
        let rules = lab.load(&source)?;
        let judged = lab.trial(|| {
            let mut runner = rules.runner(&lab.masker);
            let cause = runner.replay(sample)?.blocked.map(|_| Cause::Rules);
            let log = runner.transaction.log();
            let matches = sample.with_head(|head| runner.describe(&policy, head, log))?.matches;
            Some(Judgement { cause, matches })
        });
        judged?.ok_or(Error::Failed)
    };
    let basis = if sample.is_some() { Basis::Replayed } else { Basis::Rescored };
    let mut proposal = search(event, basis, &judge, &|| !lab.time_left().is_zero())?;
    if proposal.remedy != Remedy::Impossible {
        let doubt = match sample {
            Some(sample) if sample.is_whole() => None,
            Some(_) => Some("It was blocked before its body was read, which may be blocked too."),
            None => Some("This is not proved: rules that the block kept from running may object."),
        };
        proposal.warnings.extend(doubt.map(str::to_owned));
    }
    Ok(proposal)
}

fn search(
    event: &Event,
    basis: Basis,
    judge: &Judge<'_>,
    has_time: &dyn Fn() -> bool,
) -> Result<Proposal, Error> {
    let answer = |remedy, explanation: &str| {
        let explanation = explanation.to_owned();
        Proposal { remedy, explanation, basis, exclusions: Vec::new(), warnings: Vec::new() }
    };
    let mut candidates = Candidates::default();
    for round in 1.. {
        let Judgement { cause, matches } = judge(&candidates.exclusions(event))?;
        let Some(cause) = cause else { break };
        if let Some(obstacle) = obstacle(event, cause, &matches) {
            return Ok(answer(Remedy::Impossible, &obstacle));
        }
        if !candidates.grow(&matches) || round == MOST_ROUNDS {
            let why = "It is still blocked when all the rules that it matches are excluded.";
            return Ok(answer(Remedy::Impossible, why));
        }
    }
    if candidates.rules().is_empty() {
        return Ok(answer(Remedy::NotNeeded, "The policy in force lets this request pass."));
    }

    // Below the threshold there is room for some rules. Those that score least are tried first.
    let mut rules = candidates.rules();
    rules.sort_by_key(|&(_, score)| Reverse(score));
    let mut warnings = Vec::new();
    while let Some((rule, _)) = rules.pop().filter(|_| candidates.rules().len() > 1) {
        if !has_time() {
            warnings.push("There was no time to try whether each rule is needed.".to_owned());
            break;
        }
        let fewer = candidates.without(rule);
        if judge(&fewer.exclusions(event))?.cause.is_none() {
            candidates = fewer;
        }
    }

    let exclusions = candidates.exclusions(event);
    warnings.extend(exclusions.iter().flat_map(warnings_about));
    let explanation = match basis {
        Basis::Replayed => "Replayed with these exclusions, the request passes.",
        Basis::Rescored => "Without the matches that these exclusions take off, the event passes.",
    };
    Ok(Proposal { exclusions, warnings, ..answer(Remedy::Exclusions, explanation) })
}

fn warnings_about(exclusion: &Exclusion) -> impl Iterator<Item = String> {
    exclusion.rules.iter().filter_map(|&rule| {
        match SETTINGS.iter().find(|&&(id, _)| rule == id.into()) {
            Some((_, setting)) => Some(format!(
                "Rule {rule} enforces `{setting}`, and an exclusion allows any. Change that instead."
            )),
            None => exclusion.targets.is_empty().then(|| {
                format!("Rule {rule} is taken off the whole request: no single target would do.")
            }),
        }
    })
}
