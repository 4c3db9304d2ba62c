//! The packet filter's counters over time.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_filter::{Counters, Reason};

use super::{EventStore, Period, tiers};
use crate::Error;

/// Packets by what became of them, and by the reason. A reason without any is missing.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, ToSchema)]
pub struct Packets {
    /// As `passed`, `allowed` or `essential`.
    pub passed: BTreeMap<String, u64>,
    /// As `malformed`, `denied`, `country`, `banned`, `syn_rate` or `packet_rate`.
    pub dropped: BTreeMap<String, u64>,
    /// Those that would have been dropped, but the filter only detects.
    pub detected: BTreeMap<String, u64>,
}

/// The packets of a span of time.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub struct PacketPoint {
    /// When the span starts.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// What came in it.
    pub packets: Packets,
}

impl From<Counters> for Packets {
    fn from(Counters { handled, detected }: Counters) -> Self {
        let named = |counts: &[u64], is_bad| {
            let reasons =
                Reason::all().filter(|it| it.is_bad() == is_bad && counts[*it as usize] > 0);
            reasons.map(|it| (it.to_string(), counts[it as usize])).collect()
        };
        Self {
            passed: named(&handled, false),
            dropped: named(&handled, true),
            detected: named(&detected, true),
        }
    }
}

impl Packets {
    fn add(&mut self, more: &Self) {
        let sums = [&mut self.passed, &mut self.dropped, &mut self.detected];
        for (sums, more) in sums.into_iter().zip([&more.passed, &more.dropped, &more.detected]) {
            for (reason, &count) in more {
                let sum = sums.entry(reason.clone()).or_default();
                *sum = sum.saturating_add(count);
            }
        }
    }
}

impl EventStore {
    /// Adds to the counters of `time`.
    pub fn add_packets(&self, time: Timestamp, more: &Packets) -> Result<(), Error> {
        self.write(|connection, _| {
            for (step, start) in tiers::steps_at(time) {
                let sql = "SELECT counters FROM packets WHERE step = ? AND time = ?";
                let stored = connection.query_row(sql, params![step, start], |row| row.get(0));
                let mut packets = read(stored.optional()?.unwrap_or_default());
                packets.add(more);
                let json = serde_json::to_string(&packets).map_err(std::io::Error::from)?;
                connection
                    .execute("REPLACE INTO packets VALUES (?, ?, ?)", params![step, start, json])?;
            }
            Ok(())
        })
    }

    /// The packets in the whole of `period`, and in each step. Its step must be a multiple of its
    /// [`traffic_unit`](Period::traffic_unit).
    pub fn packets(&self, period: Period) -> Result<(Packets, Vec<PacketPoint>), Error> {
        let empty = |time| PacketPoint { time, packets: Packets::default() };
        let (mut whole, mut points) =
            (Packets::default(), Vec::from_iter(period.times().map(empty)));
        let sql = "SELECT time, counters FROM packets WHERE step = ? AND time >= ? AND time < ?";
        let reader = self.reader()?;
        let mut statement = reader.connection.prepare(sql)?;
        let mut rows = statement.query(period.stored())?;
        while let Some(row) = rows.next()? {
            let Some(point) = period.point(row.get(0)?) else { continue };
            let packets = read(row.get(1)?);
            points[point].packets.add(&packets);
            whole.add(&packets);
        }
        Ok((whole, points))
    }
}

fn read(json: String) -> Packets {
    serde_json::from_str(&json).unwrap_or_default()
}
