//! What a window taught, in figures. Nothing here can hold the bytes of a value.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// One site's figures at the end of a window.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize, ToSchema)]
#[schema(as = WindowReport)]
pub struct Report {
    /// The windows closed so far.
    pub window: u64,
    /// The result cache.
    pub cache: CacheReport,
    /// The order; none for an engine that has no order to learn.
    pub order: Option<OrderReport>,
}

/// How the table was filled.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize, ToSchema)]
pub struct CacheReport {
    /// The values sampled in this window.
    pub sampled_values: u64,
    /// The distinct values whose frequency is kept.
    pub tracked_values: usize,
    /// Those of them that there was no time to compute.
    pub waiting_values: usize,
    /// Those of them in the table.
    pub entries: usize,
    /// The table's size.
    pub bytes: usize,
    /// The share of recent samples that are in the table.
    pub coverage: f64,
    /// The matching time of those samples, in nanoseconds for each sampled value.
    pub saved_ns_per_value: f64,
}

/// How the units were ordered.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize, ToSchema)]
pub struct OrderReport {
    /// The requests sampled in this window.
    pub sampled_requests: usize,
    /// Those of them that were studied.
    pub studied_requests: usize,
    /// How often a phase's order has been replaced so far.
    pub changes: u64,
    /// The phases' costs, each weighted by the chance of reaching it.
    pub total: Costs,
    /// The latest search of each phase that can stop early.
    pub phases: Vec<PhaseReport>,
}

/// The search for one phase's order.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize, ToSchema)]
pub struct PhaseReport {
    /// From 1 to 4.
    pub phase: usize,
    /// The share of studied requests that reached it.
    pub reached: f64,
    /// The requests that the costs are taken over.
    pub requests: usize,
    /// Those of them that some unit helps to block.
    pub blocked: usize,
    /// The units that do so, which are the genes.
    pub deciding_units: usize,
    /// The generations bred.
    pub generations: usize,
    /// What each order costs a request that reaches the phase.
    pub costs: Costs,
    /// Whether the genetic algorithm's order replaced the current one.
    pub published: bool,
    /// The generations that found a better order than any before, and the first.
    pub convergence: Vec<Improvement>,
    /// The units that had work to do, in the order now in use. Their numbers rise in file order.
    pub units: Vec<UnitReport>,
    /// The numbers of those that cost most, the dearest first.
    pub costliest: Vec<u16>,
}

/// The best order of one generation of the genetic algorithm.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
pub struct Improvement {
    /// From 0.
    pub generation: usize,
    /// The time that a blocked request spends in deciding units, on average.
    pub cost_ns: u64,
}

/// What one unit of matching does in a phase.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize, ToSchema)]
pub struct UnitReport {
    /// Its number in the matcher.
    pub unit: u16,
    /// Its time for a request that is matched in full, on average.
    pub cost_ns: u64,
    /// The requests that it helps to block.
    pub blocked: usize,
}

/// The orders that are compared.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize, ToSchema)]
#[schema(as = OrderCosts)]
pub struct Costs {
    /// The order of the rule files.
    pub file: Cost,
    /// The order in use during the window.
    pub current: Cost,
    /// The plain sort, by the probability of blocking over the cost.
    pub sorted: Cost,
    /// The best that the genetic algorithm found.
    pub genetic: Cost,
}

/// The time that a request spends in matching units, on average.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize, ToSchema)]
#[schema(as = OrderCost)]
pub struct Cost {
    /// Simulated over the studied requests. This is the fitness.
    pub simulated_ns: f64,
    /// The RuleCache paper's expected overhead, which takes the units to be independent.
    pub expected_ns: f64,
}

impl Costs {
    /// The share of the file order's time that the current order saves.
    pub fn gain(&self) -> Option<f64> {
        let (file, current) = (self.file.simulated_ns, self.current.simulated_ns);
        (file > 0.0).then(|| 1.0 - current / file)
    }

    pub(crate) fn total(phases: &[PhaseReport]) -> Self {
        let total = |of: fn(&Self) -> Cost| Cost {
            simulated_ns: phases.iter().map(|it| it.reached * of(&it.costs).simulated_ns).sum(),
            expected_ns: phases.iter().map(|it| it.reached * of(&it.costs).expected_ns).sum(),
        };
        Self {
            file: total(|costs| costs.file),
            current: total(|costs| costs.current),
            sorted: total(|costs| costs.sorted),
            genetic: total(|costs| costs.genetic),
        }
    }
}
