//! How counters are kept over time: in short steps for the last hours, and in longer ones before.

use jiff::Timestamp;
use rusqlite::{Connection, params};

use super::Period;
use crate::Error;

const HOUR: i64 = 3600;
/// Each length of step, and for how long it is kept, in seconds.
const TIERS: [(u32, i64); 3] = [(10, 3 * HOUR), (300, 72 * HOUR), (3600, i64::MAX)];

/// The length and the start of each step that `time` is in.
pub fn steps_at(time: Timestamp) -> [(u32, i64); TIERS.len()] {
    TIERS.map(|(step, _)| (step, time.as_second() / i64::from(step) * i64::from(step)))
}

impl Period {
    /// The shortest step, in seconds, in which the counters since `since` are still kept.
    pub fn traffic_unit(since: Timestamp, now: Timestamp) -> u32 {
        let age = now.as_second() - since.as_second();
        TIERS.into_iter().find(|&(_, kept)| age <= kept).map_or(HOUR as u32, |(step, _)| step)
    }

    /// The longest stored step that its own are made of, its start and its end.
    pub(super) fn stored(self) -> (Option<i64>, i64, i64) {
        let mut tiers = TIERS.into_iter().map(|(step, _)| i64::from(step));
        let tier = tiers.rfind(|tier| self.step % tier == 0);
        (tier, self.start, self.start + self.step * self.points as i64)
    }
}

pub fn expire(connection: &Connection, oldest: Timestamp, now: Timestamp) -> Result<(), Error> {
    for table in ["traffic", "packets"] {
        let sql = format!("DELETE FROM {table} WHERE step = ? AND time < ?");
        for (step, kept) in TIERS {
            let oldest = oldest.as_second().max(now.as_second().saturating_sub(kept));
            connection.prepare_cached(&sql)?.execute(params![step, oldest - i64::from(step)])?;
        }
    }
    Ok(())
}
