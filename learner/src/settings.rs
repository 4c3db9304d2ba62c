//! The bounds within which a site is learned.

use std::time::Duration;

/// How much memory one site's learner may use, and how much work it may do in a window.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The largest table. Counting values takes up to about eight times as much.
    pub table_bytes: usize,
    /// For computing new entries. Those left over wait for the next window.
    pub table_time: Duration,
    /// The most requests to study.
    pub requests: usize,
    /// For studying them.
    pub study_time: Duration,
    /// For the genetic algorithm, in each phase.
    pub search_time: Duration,
    /// Seeds the choice of requests and the genetic algorithm. It need not be secret: hashes are
    /// keyed from the system's random source.
    pub seed: u64,
}

impl Settings {
    /// The bounds of a site that has this share of them.
    pub fn part(&self, share: f64) -> Self {
        let of = |whole: usize| whole as f64 * share;
        Self {
            table_bytes: of(self.table_bytes) as usize,
            table_time: self.table_time.mul_f64(share),
            requests: of(self.requests).ceil() as usize,
            study_time: self.study_time.mul_f64(share),
            search_time: self.search_time.mul_f64(share),
            seed: self.seed,
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            table_bytes: 2 << 20,
            table_time: Duration::from_millis(500),
            requests: 2000,
            study_time: Duration::from_secs(2),
            search_time: Duration::from_millis(250),
            seed: 0,
        }
    }
}
