//! How a site's attack scores are distributed.

use serde::{Deserialize, Serialize};
use weir_engine::scoring::{Assessment, Opinion};

/// The upper bounds of [`Distribution::buckets`]. The last has none.
pub const SCORE_BOUNDS: [u8; 9] = [10, 20, 30, 40, 50, 60, 70, 80, 90];

/// Counts of the requests that were scored. They are stored in this form, so keep the fields.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct ScoreCounts {
    /// By the model that counts.
    pub active: Distribution,
    /// By the shadow model.
    pub shadow: Distribution,
    /// Those that one of the two flags, and the other does not.
    pub disagreements: u64,
    /// Those whose block was lifted.
    pub lifted: u64,
}

/// One model's overall scores.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct Distribution {
    /// Requests by their score.
    pub buckets: [u64; SCORE_BOUNDS.len() + 1],
    /// Of the scores.
    pub sum: u64,
    /// The requests within the threshold.
    pub flagged: u64,
}

impl ScoreCounts {
    /// Counts a request.
    pub fn count(&mut self, Assessment { opinion, shadow, lifted, .. }: &Assessment) {
        self.active.count(opinion);
        if let Some(shadow) = shadow {
            self.shadow.count(shadow);
            self.disagreements += u64::from(shadow.is_flagged != opinion.is_flagged);
        }
        self.lifted += u64::from(lifted.is_some());
    }

    /// Adds what another process has counted, so nothing may overflow.
    pub fn add(&mut self, more: &Self) {
        for (sum, more) in self.numbers().zip(more.clone().numbers()) {
            *sum = sum.saturating_add(*more);
        }
    }

    fn numbers(&mut self) -> impl Iterator<Item = &mut u64> {
        let Self { active, shadow, disagreements, lifted } = self;
        let models = [active, shadow].into_iter();
        let models =
            models.flat_map(|it| it.buckets.iter_mut().chain([&mut it.sum, &mut it.flagged]));
        models.chain([disagreements, lifted])
    }
}

impl Distribution {
    fn count(&mut self, Opinion { scores, is_flagged, .. }: &Opinion) {
        self.buckets[SCORE_BOUNDS.partition_point(|&bound| bound < scores.overall)] += 1;
        self.sum += u64::from(scores.overall);
        self.flagged += u64::from(*is_flagged);
    }
}
