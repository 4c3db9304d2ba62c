//! Holds the process to a share of one processor.

use std::time::{Duration, Instant};

use crate::child::processor_time;

/// The most processor time that can be saved up, in seconds.
const BURST: f64 = 3.0;

/// Processor time that is earned as the clock runs, and spent by this process and its children.
pub struct Budget {
    share: f64,
    /// In seconds. A dear sample leaves a debt.
    credit: f64,
    last: (Instant, Duration),
}

impl Budget {
    /// For `share` of one processor, from now on.
    pub fn new(share: f64) -> Self {
        Self { share, credit: BURST, last: (Instant::now(), processor_time()) }
    }

    /// Whether another sample can be afforded.
    pub fn has_credit(&mut self) -> bool {
        self.settle(Instant::now(), processor_time())
    }

    fn settle(&mut self, now: Instant, used: Duration) -> bool {
        let (then, used_then) = std::mem::replace(&mut self.last, (now, used));
        let earned = self.share * (now - then).as_secs_f64();
        let spent = used.saturating_sub(used_then).as_secs_f64();
        self.credit = BURST.min(self.credit + earned - spent);
        self.credit > 0.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_samples_get_the_share_and_one_burst() {
        let mut budget = Budget::new(0.05);
        let ((mut now, before), step) = (budget.last, Duration::from_millis(10));
        let mut used = before;
        now += Duration::from_secs(86_400);
        for _ in 0..100_000 {
            if budget.settle(now, used) {
                used += step;
            }
            now += step;
        }
        assert_eq!((used - before).as_secs_f64().round(), 0.05 * 1000.0 + BURST);
    }
}
