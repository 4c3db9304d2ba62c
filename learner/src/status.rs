//! What the learner's process says about itself. Nothing here can hold the bytes of a value.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_engine::learning::Counters;

use crate::Report;

/// The learner at the end of its latest window.
#[derive(Clone, Debug, Default, Deserialize, Serialize, ToSchema)]
pub struct LearnerStatus {
    /// Its process id.
    pub process: u32,
    /// When it said this.
    #[schema(value_type = String, format = DateTime)]
    pub time: jiff::Timestamp,
    /// The length of a window.
    pub window_seconds: u64,
    /// The windows that this process has closed.
    pub window: u64,
    /// The messages that there was no room for.
    pub dropped_samples: u64,
    /// The messages that made no sense.
    pub malformed_samples: u64,
    /// Where the snapshots are.
    pub snapshot_folder: String,
    /// Whether the rings are safe from being swapped out.
    pub rings_locked: bool,
    /// Whether the archive of recent requests is.
    pub archive_locked: bool,
    /// For each matcher, by the number of each of its units, the ids of the rules that it matches for.
    pub matchers: BTreeMap<String, Vec<Vec<u32>>>,
    /// By name. Sites on the stock library learn nothing, and are left out.
    pub sites: BTreeMap<String, SiteLearning>,
}

/// What is learned for one site.
#[derive(Clone, Debug, Default, Deserialize, Serialize, ToSchema)]
pub struct SiteLearning {
    /// Its key in `matchers`.
    pub matcher: String,
    /// Whether the workers run that matcher. Nothing is learned until they do.
    pub has_workers_matcher: bool,
    /// Its share of the cache and of the learner's time.
    pub share: f64,
    /// Where this window's lesson is.
    pub snapshot: Option<SnapshotMemory>,
    /// Or why there is none.
    pub why_not_published: Option<String>,
    /// The size of the result cache.
    pub table_bytes: usize,
    /// What the workers counted in the window.
    pub traffic: WindowTraffic,
    /// The share of values that a worker's own cache settled.
    pub worker_cache_hit_rate: Option<f64>,
    /// The share that the snapshot settled.
    pub snapshot_hit_rate: Option<f64>,
    /// The share of matching time that the present order saves over the order of the files.
    pub order_gain: Option<f64>,
    /// How the cache and the order were chosen.
    pub report: Report,
    /// The latest windows, oldest first.
    pub history: Vec<WindowSummary>,
}

/// What kind of memory a snapshot is in.
#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct SnapshotMemory {
    /// Whether it is on huge pages.
    pub huge_pages: bool,
    /// If it is not, why.
    pub why_no_huge_pages: Option<String>,
    /// Whether it is safe from being swapped out.
    pub locked: bool,
    /// If it is not, why.
    pub why_not_locked: Option<String>,
    /// What its two buffers take.
    pub bytes: usize,
}

/// All workers' counters, over one window.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, ToSchema)]
pub struct WindowTraffic {
    /// Those that had values to match.
    pub requests: u64,
    /// Those values.
    pub values: u64,
    /// The values that a worker's own cache settled.
    pub worker_cache_hits: u64,
    /// The values that the snapshot settled.
    pub snapshot_hits: u64,
    /// The requests that were blocked with work left undone.
    pub early_stops: u64,
}

impl WindowTraffic {
    /// Adds what a worker has counted.
    pub fn add(&mut self, added: Counters) {
        for (total, added) in [
            (&mut self.requests, added.requests),
            (&mut self.values, added.values),
            (&mut self.worker_cache_hits, added.worker_cache_hits),
            (&mut self.snapshot_hits, added.snapshot_hits),
            (&mut self.early_stops, added.early_stops),
        ] {
            *total = total.saturating_add(added);
        }
    }

    /// `hits` as a share of the values.
    pub fn rate(&self, hits: u64) -> Option<f64> {
        (self.values > 0).then(|| hits as f64 / self.values as f64)
    }
}

/// One window of a site.
#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct WindowSummary {
    /// Its end.
    #[schema(value_type = String, format = DateTime)]
    pub time: jiff::Timestamp,
    /// Those that had values to match.
    pub requests: u64,
    /// The share of values that either cache settled.
    pub hit_rate: Option<f64>,
    /// An estimate of the matching time that those hits saved.
    pub saved_ms: f64,
    /// The share of matching time that the order saved.
    pub order_gain: Option<f64>,
}
