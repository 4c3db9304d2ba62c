//! One site's findings, added up.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Finding, Skip};

/// It holds nothing of any request.
#[derive(Debug, Default, Serialize)]
pub struct Counts {
    agreed: u64,
    explained: u64,
    unexplained: u64,
    /// For each deviation, the samples that it explains, alone or with others.
    deviations: BTreeMap<String, u64>,
    skipped: BTreeMap<Skip, u64>,
}

impl Counts {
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
