//! Counts events over time.

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;
use weir_events::{Action, Facet, Filter};

use super::EventStore;
use crate::Error;

/// The lengths of step that people are used to, in seconds.
const STEPS: [i64; 10] = [10, 30, 60, 300, 900, 1800, 3600, 10_800, 21_600, 86_400];
const USUAL_POINTS: i64 = 150;
const MOST_POINTS: i64 = 2000;

/// A span of time, in equal steps that start at multiples of their length.
#[derive(Clone, Copy, Debug)]
pub struct Period {
    /// In seconds since 1970.
    pub(super) start: i64,
    /// In seconds.
    pub step: i64,
    pub(super) points: usize,
}

impl Period {
    /// Covers the span. `step` grows to a multiple of `unit`, and as far as it must to bound the
    /// number of points.
    pub fn new(since: Timestamp, until: Timestamp, step: Option<u32>, unit: u32) -> Self {
        let since = since.as_second().max(0);
        let until = (until.as_second() + i64::from(until.subsec_nanosecond() > 0)).max(since);
        let multiple = |number: i64, of: i64| (number + of - 1) / of * of;
        let usual = (until - since) / USUAL_POINTS;
        let usual = STEPS.into_iter().find(|&it| it >= usual).unwrap_or(multiple(usual, 86_400));
        let step = step.map_or(usual, i64::from).max((until - since) / MOST_POINTS + 1);
        let step = multiple(step, unit.into());
        let start = since / step * step;
        Self { start, step, points: (multiple(until - start, step) / step) as usize }
    }

    pub(super) fn times(self) -> impl Iterator<Item = Timestamp> {
        let time = move |point| Timestamp::from_second(self.start + point * self.step);
        (0..self.points as i64).map(move |point| time(point).unwrap_or(Timestamp::MAX))
    }

    pub(super) fn point(self, second: i64) -> Option<usize> {
        let point = usize::try_from((second - self.start).div_euclid(self.step));
        point.ok().filter(|&it| it < self.points)
    }
}

/// The events of one step of time, by what was done.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
#[schema(as = EventTotal)]
pub struct Total {
    /// When the step starts.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// Stopped.
    pub blocked: u64,
    /// Not stopped, only because the policy detects.
    pub detected: u64,
    /// The others.
    pub logged: u64,
}

impl EventStore {
    /// The events that `filter` accepts, for each step of `period`.
    pub fn totals(&self, filter: &Filter, period: Period) -> Result<Vec<Total>, Error> {
        let empty = |time| Total { time, blocked: 0, detected: 0, logged: 0 };
        let mut totals: Vec<_> = period.times().map(empty).collect();
        let (reader, conditions) = (self.reader()?, filter.conditions());
        for segment in reader.segments()? {
            let Some(selection) = segment.select(&conditions)? else { continue };
            let with = |it| segment.all_of(Filter { action: Some(it), ..Filter::default() });
            let (blocked, detected) = (with(Action::Blocked)?, with(Action::Detected)?);
            for (id, positions) in segment.column(Facet::Id)?.entries() {
                let Some(point) = period.point(Facet::time_of(id) / 1000) else { continue };
                for position in positions.filter(|&it| selection.has(it)) {
                    match (blocked.has(position), detected.has(position)) {
                        (true, _) => totals[point].blocked += 1,
                        (_, true) => totals[point].detected += 1,
                        _ => totals[point].logged += 1,
                    }
                }
            }
        }
        Ok(totals)
    }
}
