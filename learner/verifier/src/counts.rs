//! One site's findings, added up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Finding, Skip};

/// It holds nothing of any request.
#[derive(Debug, Default, Deserialize, Serialize, ToSchema)]
#[schema(as = VerificationCounts)]
pub struct Counts {
    /// The library decides the same.
    agreed: u64,
    /// It differs, and named deviations are the cause.
    explained: u64,
    /// It differs for no known reason.
    pub unexplained: u64,
    /// For each deviation, the samples that it explains, alone or with others.
    deviations: BTreeMap<String, u64>,
    /// Those that were not compared, by the reason.
    #[schema(value_type = BTreeMap<String, u64>)]
    skipped: BTreeMap<Skip, u64>,
}

impl Counts {
    /// The samples by what came of them.
    pub fn totals(&self) -> [(&'static str, u64); 4] {
        let (Self { agreed, explained, unexplained, .. }, skipped) =
            (self, self.skipped.values().sum());
        [
            ("agreed", *agreed),
            ("explained", *explained),
            ("unexplained", *unexplained),
            ("skipped", skipped),
        ]
    }

    /// Counts one sample.
    pub fn add(&mut self, finding: &Finding) {
        match finding {
            Finding::Agreed => self.agreed += 1,
            Finding::Explained(deviations) => {
                self.explained += 1;
                for deviation in deviations {
                    *self.deviations.entry(deviation.to_string()).or_default() += 1;
                }
            }
            Finding::Unexplained(_) => self.unexplained += 1,
            Finding::Skipped(why) => *self.skipped.entry(*why).or_default() += 1,
        }
    }
}
