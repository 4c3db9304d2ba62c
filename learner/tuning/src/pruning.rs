//! What each pruning level leaves of a policy's rules, and what those then cost.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_config::PruningChoice;
use weir_engine::matcher::Cache;
use weir_engine::{Core, Deviations, Rules, Tuning};
use weir_loader::{Options, Pruning, Source, Stack};

use crate::Error;
use crate::cost::{self, RulesCost};
use crate::lab::Lab;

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
    /// What they cost.
    #[serde(flatten)]
    pub cost: RulesCost,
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
    let sources = [Pruning::Off, Pruning::Exact, Pruning::Stack].map(|pruning| Source {
        options: Options { pruning, ..source.options.clone() },
        ..source.clone()
    });
    // With nothing to leave out, `stack` is `exact`, and a figure of its own would show only noise.
    let distinct = if source.options.stack == Stack::default() { 2 } else { 3 };
    let mut costs = cost::compare(lab, &sources[..distinct], sites)?;
    costs.resize(sources.len(), costs[1]);
    sources.iter().zip(costs).map(|(source, cost)| Ok(sort_rules(source, cost)?)).collect()
}

fn sort_rules(source: &Source, cost: RulesCost) -> Result<PruningLevel, weir_loader::Error> {
    let level = source.options.pruning;
    let (document, pruned) = source.options.read(&source.file)?;
    let rules = Arc::new(Rules::compile(&document, Deviations::NONE)?);
    let tuning = Tuning { folding: level != Pruning::Off, matcher: false, ..Tuning::default() };
    let (mut kept, mut removed) = (Vec::new(), Vec::new());
    for rule in Core::tuned(rules, &Cache::new(None), None, tuning)?.summary() {
        let why = match (pruned.iter().find(|it| it.id == rule.id), rule.treatment) {
            (Some(pruned), _) => format!("only for {}", pruned.tags.join(", ")),
            (None, treatment) if !treatment.is_kept() => treatment.to_string(),
            _ => {
                kept.push(rule.id);
                continue;
            }
        };
        removed.push(RemovedRule { rule: rule.id, why });
    }
    Ok(PruningLevel { level, kept, removed, cost })
}
