//! Each site's counters over time.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_exchange::report::{INSPECTION_BOUNDS, ScoreCounts, Traffic};

use super::{EventStore, Period, tiers};
use crate::Error;

/// The name under which the sum of all sites is kept.
const ALL_SITES: &str = "";

/// The traffic of a span of time.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub struct TrafficPoint {
    /// When the span starts.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// Those that finished.
    pub requests: u64,
    /// Those by the first digit of their status; at 0, those that got none.
    pub statuses: Vec<u64>,
    /// Those that were stopped.
    pub blocked: u64,
    /// Those that were not, only because the policy detects.
    pub detected: u64,
    /// The others that rules logged.
    pub logged: u64,
    /// Events that workers had no room or time to report.
    pub dropped_events: u64,
    /// The mean time that inspection added to a request, in microseconds.
    pub mean_micros: Option<f64>,
    /// The median of that time, estimated.
    pub median_micros: Option<f64>,
    /// Its 99th percentile, estimated.
    pub p99_micros: Option<f64>,
    /// Attempts to reach an origin.
    pub origin_requests: u64,
    /// Those that got no response.
    pub origin_failures: u64,
    /// Requests by their attack score: 1 to 10, 11 to 20, and so on.
    pub attack_scores: Vec<u64>,
    /// The same by the shadow model's.
    pub shadow_scores: Vec<u64>,
    /// Those that the attack score flagged.
    pub flagged: u64,
    /// Those that only one of the two models flagged.
    pub shadow_disagreements: u64,
    /// Those whose block it lifted.
    pub lifted: u64,
}

/// As stored: requests by status; blocked, detected, logged, dropped events, microseconds of
/// inspection, attempts at origins and their failures; inspections by time; and attack scores.
#[derive(Clone, Default, Deserialize, Serialize)]
struct Counters(
    [u64; 6],
    [u64; 7],
    [u64; INSPECTION_BOUNDS.len() + 1],
    #[serde(default)] ScoreCounts,
);

impl Counters {
    fn of(it: &Traffic) -> Self {
        let attempts = sum(it.origins.iter().map(|origin| origin.requests));
        let failures = sum(it.origins.iter().map(|origin| origin.failures));
        let Traffic { blocked, detected, logged, dropped_events, inspection_micros, .. } = *it;
        let rest =
            [blocked, detected, logged, dropped_events, inspection_micros, attempts, failures];
        Self(it.requests, rest, it.inspection, it.scores.clone())
    }

    fn read(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_default()
    }

    fn add(&mut self, more: &Self) {
        let sums = self.0.iter_mut().chain(&mut self.1).chain(&mut self.2);
        for (sum, more) in sums.zip(more.0.iter().chain(&more.1).chain(&more.2)) {
            *sum = sum.saturating_add(*more);
        }
        self.3.add(&more.3);
    }

    fn point(&self, time: Timestamp) -> TrafficPoint {
        let [blocked, detected, logged, dropped_events, micros, origin_requests, origin_failures] =
            self.1;
        let timed = Some(sum(self.2) as f64).filter(|&count| count > 0.0);
        TrafficPoint {
            time,
            requests: sum(self.0),
            statuses: self.0.into(),
            blocked,
            detected,
            logged,
            dropped_events,
            mean_micros: timed.map(|count| micros as f64 / count),
            median_micros: timed.map(|count| self.micros_at(0.5 * count)),
            p99_micros: timed.map(|count| self.micros_at(0.99 * count)),
            origin_requests,
            origin_failures,
            attack_scores: self.3.active.buckets.into(),
            shadow_scores: self.3.shadow.buckets.into(),
            flagged: self.3.active.flagged,
            shadow_disagreements: self.3.disagreements,
            lifted: self.3.lifted,
        }
    }

    /// The time of the inspection of this rank, if each bucket's are spread evenly.
    fn micros_at(&self, mut rank: f64) -> f64 {
        let mut lower = 0.0;
        for (count, upper) in self.2.map(|it| it as f64).into_iter().zip(INSPECTION_BOUNDS) {
            if rank <= count {
                return lower + (f64::from(upper) - lower) * rank / count;
            }
            (rank, lower) = (rank - count, upper.into());
        }
        lower
    }
}

fn sum(numbers: impl IntoIterator<Item = u64>) -> u64 {
    numbers.into_iter().fold(0, u64::saturating_add)
}

impl EventStore {
    /// Adds to the counters of `time`. A site may come more than once.
    pub fn add_traffic(&self, time: Timestamp, sites: &[(String, Traffic)]) -> Result<(), Error> {
        let mut sums = BTreeMap::<&str, Counters>::new();
        for (site, traffic) in sites {
            for site in [site, ALL_SITES] {
                sums.entry(site).or_default().add(&Counters::of(traffic));
            }
        }
        self.write(|connection, _| {
            let sql = "SELECT counters FROM traffic WHERE step = ? AND time = ? AND site = ?";
            let mut read = connection.prepare_cached(sql)?;
            let mut write =
                connection.prepare_cached("REPLACE INTO traffic VALUES (?, ?, ?, ?)")?;
            for (step, start) in tiers::steps_at(time) {
                for (site, more) in &sums {
                    let stored = read.query_row(params![step, start, site], |row| row.get(0));
                    let stored: String = stored.optional()?.unwrap_or_default();
                    let mut counters = Counters::read(&stored);
                    counters.add(more);
                    let json = serde_json::to_string(&counters).map_err(std::io::Error::from)?;
                    write.execute(params![step, start, site, json])?;
                }
            }
            Ok(())
        })
    }

    /// The traffic of a site or of all: in the whole of `period`, and in each step. Its step must be
    /// a multiple of its [`traffic_unit`](Period::traffic_unit).
    pub fn traffic(
        &self,
        site: Option<&str>,
        period: Period,
    ) -> Result<(TrafficPoint, Vec<TrafficPoint>), Error> {
        let (tier, start, end) = period.stored();
        let reader = self.reader()?;
        let mut statement = reader.connection.prepare(
            "SELECT time, counters FROM traffic
             WHERE step = ? AND time >= ? AND time < ? AND site = ?",
        )?;
        let site = site.unwrap_or(ALL_SITES);
        let mut rows = statement.query(params![tier, start, end, site])?;
        let (mut whole, mut steps) =
            (Counters::default(), vec![Counters::default(); period.points]);
        while let Some(row) = rows.next()? {
            let Some(point) = period.point(row.get(0)?) else { continue };
            let counters = Counters::read(&row.get::<_, String>(1)?);
            steps[point].add(&counters);
            whole.add(&counters);
        }
        let points = steps.iter().zip(period.times()).map(|(counters, time)| counters.point(time));
        let start = Timestamp::from_second(period.start).unwrap_or_default();
        Ok((whole.point(start), points.collect()))
    }
}

/// Returns how many rows it deleted.
pub fn delete_oldest(connection: &Connection) -> Result<usize, Error> {
    let sql = "DELETE FROM traffic WHERE (step, time, site) IN
        (SELECT step, time, site FROM traffic ORDER BY time + step LIMIT 1000)";
    Ok(connection.execute(sql, [])?)
}

#[test]
fn counters_from_before_the_attack_score_are_read() {
    let stored = "[[0,0,5,0,0,0],[1,0,0,0,0,0,0],[0,0,0,0,0,0,0,0,0,0,0,0]]";
    let point = Counters::read(stored).point(Timestamp::UNIX_EPOCH);
    assert_eq!((point.requests, point.blocked, point.flagged), (5, 1, 0));
}
