//! Tries policies on recent requests: previews, proposed exclusions, the request tester and the
//! cost of each pruning and paranoia level. `docs/tuning.md` describes them.
//!
//! The API writes a [`Question`], and the process that can see the archive answers it. No answer
//! holds a client's bytes unmasked. This crate must not know HTTP, or where events are stored.

mod comparison;
mod cost;
mod effect;
mod lab;
mod narrowing;
mod proposal;
mod pruning;
mod rescoring;
mod rules;
mod tester;

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};
use weir_config::{Exclusion, Policy};
use weir_events::Event;
use weir_exchange::Contents;
use weir_loader::Source;

pub use crate::comparison::{Change, Replayed};
pub use crate::cost::RulesCost;
pub use crate::effect::{Effect, Example, Shift};
use crate::lab::Lab;
pub use crate::proposal::{Basis, Proposal, Remedy};
pub use crate::pruning::{PruningLevel, RemovedRule};
pub use crate::tester::TestResult;

/// A policy, and what loads its rules unless it is off.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Regime {
    /// As in the configuration.
    pub policy: Policy,
    /// As rendered from it.
    pub source: Option<Source>,
}

impl Regime {
    /// The same with more exclusions.
    pub fn excluding(&self, exclusions: &[Exclusion]) -> Self {
        let mut regime = self.clone();
        regime.policy.exclusions.extend_from_slice(exclusions);
        if let Some(source) = &mut regime.source {
            source.options.exclusions.extend(exclusions.iter().map(Into::into));
        }
        regime
    }
}

/// What the API wants to know.
#[derive(Deserialize, Serialize)]
pub struct Question {
    /// The names, besides the usual ones, of fields that are masked.
    pub secret_names: Vec<String>,
    /// What it is about.
    pub subject: Subject,
}

/// The kinds of [`Question`], each with the type of its answer.
#[derive(Deserialize, Serialize)]
pub enum Subject {
    /// What these changes do, by site. For each site, a [`Replayed`].
    Changes(BTreeMap<String, Change>),
    /// What lets this event's request pass. A [`Proposal`].
    Event(Box<Regime>, Box<Event>),
    /// What becomes of this line of a traffic file. A [`TestResult`].
    Request(Box<Regime>, String),
    /// What these rules cost these sites. For each level, a [`PruningLevel`].
    Pruning(Box<Source>, Vec<String>),
    /// What each of these would cost these sites. For each, a [`RulesCost`].
    Variants(Vec<Source>, Vec<String>),
}

/// Why there is no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The rules do not load.
    #[error(transparent)]
    Rules(#[from] weir_loader::Error),
    /// The request to test is no request.
    #[error("{0}")]
    Request(String),
    /// The process that ran them was cut short.
    #[error("the rules take too long over a request")]
    TooSlow,
    /// That process crashed, or did not start.
    #[error("the process that runs the rules has failed")]
    Failed,
    /// It did not run them, for it could not be shut in.
    #[error("the process that runs the rules cannot give up its privileges: {0}")]
    Unconfined(String),
    /// The answer cannot be written.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

impl Question {
    /// The answer in JSON. Rules are loaded in this process, which must have one thread. They meet
    /// requests only in forked ones, each of which first calls `drop_privileges`.
    pub fn answer(
        &self,
        archive: &Contents,
        drop_privileges: &dyn Fn() -> io::Result<()>,
    ) -> Result<String, Error> {
        let lab = &mut Lab::new(archive, &self.secret_names, drop_privileges);
        Ok(match &self.subject {
            Subject::Changes(changes) => serde_json::to_string(&comparison::all(lab, changes)?),
            Subject::Event(regime, event) => {
                serde_json::to_string(&proposal::propose(lab, regime, event)?)
            }
            Subject::Request(regime, line) => {
                serde_json::to_string(&tester::test(lab, regime, line)?)
            }
            Subject::Pruning(source, sites) => {
                serde_json::to_string(&pruning::levels(lab, source, sites)?)
            }
            Subject::Variants(sources, sites) => {
                serde_json::to_string(&cost::compare(lab, sources, sites)?)
            }
        }?)
    }
}
