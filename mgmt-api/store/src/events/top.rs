//! The commonest values among events.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;
use utoipa::ToSchema;
use weir_events::{Action, Event, Facet, Filter};

use super::EventStore;
use crate::Error;

/// When this many values are being counted, the rarer half is forgotten.
const MOST_VALUES: usize = 200_000;

/// A value, and how many events have it.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub struct TopEntry {
    /// As the filter of the same name takes it.
    pub value: String,
    /// A rule's message, or a client's country.
    pub label: Option<String>,
    /// How many have it.
    pub events: u64,
    /// How many of those were blocked.
    pub blocked: u64,
}

#[derive(Default)]
struct Tally {
    events: u64,
    blocked: u64,
    last_event: i64,
}

impl EventStore {
    /// The commonest values of `facet` among the events that `filter` accepts, the commonest first.
    pub fn top(&self, filter: &Filter, facet: Facet, limit: usize) -> Result<Vec<TopEntry>, Error> {
        let (reader, conditions) = (self.reader()?, filter.conditions());
        let mut tallies = HashMap::<Vec<u8>, Tally>::new();
        for segment in reader.segments()? {
            let Some(selection) = segment.select(&conditions)? else { continue };
            let blocked = Filter { action: Some(Action::Blocked), ..Filter::default() };
            let blocked = segment.all_of(blocked)?;
            for (value, positions) in segment.column(facet)?.entries() {
                let mut positions = positions.filter(|&it| selection.has(it)).peekable();
                if positions.peek().is_none() {
                    continue;
                }
                let tally = tallies.entry(value.to_vec()).or_default();
                for position in positions {
                    tally.events += 1;
                    tally.blocked += u64::from(blocked.has(position));
                    tally.last_event = tally.last_event.max(segment.event(position));
                }
            }
            if tallies.len() > MOST_VALUES {
                tallies = commonest(tallies, MOST_VALUES / 2).into_iter().collect();
            }
        }
        let mut top = commonest(tallies, limit);
        top.sort_unstable_by_key(rank);
        let entry = |(value, Tally { events, blocked, last_event }): (Vec<u8>, Tally)| {
            let value = facet.show(&value);
            let label = reader.event(last_event)?.and_then(|event| label(event, facet, &value));
            Ok(TopEntry { value, label, events, blocked })
        };
        top.into_iter().map(entry).collect()
    }
}

fn rank((_, tally): &(Vec<u8>, Tally)) -> impl Ord + use<> {
    Reverse((tally.events, tally.last_event))
}

fn commonest(tallies: HashMap<Vec<u8>, Tally>, count: usize) -> Vec<(Vec<u8>, Tally)> {
    let mut tallies = Vec::from_iter(tallies);
    if tallies.len() > count {
        tallies.select_nth_unstable_by_key(count, rank);
        tallies.truncate(count);
    }
    tallies
}

fn label(event: Event, facet: Facet, value: &str) -> Option<String> {
    match facet {
        Facet::Client => event.country,
        Facet::Rule | Facet::FindingRule => {
            Some(event.matches.into_iter().find(|it| it.rule == value.parse().ok())?.message)
        }
        _ => None,
    }
}
