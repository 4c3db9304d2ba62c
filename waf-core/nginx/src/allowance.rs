//! Bounds how often something happens.

use std::time::{Duration, Instant};

/// So many in each second. The first to ask get them.
pub struct Allowance {
    per_second: u32,
    left: u32,
    since: Option<Instant>,
}

impl Allowance {
    pub const fn new(per_second: u32) -> Self {
        Self { per_second, left: 0, since: None }
    }

    /// Whether one was left.
    pub fn take(&mut self, now: Instant) -> bool {
        if self.since.is_none_or(|since| now - since >= Duration::from_secs(1)) {
            (self.left, self.since) = (self.per_second, Some(now));
        }
        self.left.checked_sub(1).map(|left| self.left = left).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_renewed_each_second_and_cannot_be_saved_up() {
        let (mut allowance, start) = (Allowance::new(3), Instant::now());
        let granted =
            |at| (0..9).filter(|_| allowance.take(start + Duration::from_millis(at))).count();
        assert_eq!([0, 999, 1000, 9000].map(granted), [3, 0, 3, 3]);
    }
}
