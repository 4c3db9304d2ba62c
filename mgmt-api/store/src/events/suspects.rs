//! Finds likely false positives.
//!
//! An attacker trips many rules in many fields. A user whose surname looks like SQL trips the same
//! rule in the same field each time, and so do others like them. The attack score is a second
//! opinion, which counts where many clients send the same attack.

use std::cmp::Reverse;
use std::collections::HashMap;

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;
use weir_events::{Action, Facet, Filter, Place};

use super::EventStore;
use super::search::{Reader, View};
use super::segment::{SEGMENT, Selection};
use crate::Error;

/// No older events are examined once this many matches, or this many clients, have been.
const MOST_EXAMINED: usize = 300_000;

/// Stands in for a missing attack score.
const UNDECIDED: u8 = 50;

/// Likely false positives.
#[derive(Serialize, ToSchema)]
#[schema(as = FalsePositives)]
pub struct Suspects {
    /// The likeliest first: by their clean clients times their attack score.
    pub groups: Vec<Suspect>,
    /// Whether there were so many events that only the latest were examined.
    pub partial: bool,
}

/// The events in which one rule matched one target at one path.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = FalsePositive)]
pub struct Suspect {
    /// The name of the site.
    pub site: String,
    /// The rule's id.
    pub rule: u32,
    /// Its message.
    pub message: String,
    /// Its kind of attack.
    pub class: Option<String>,
    /// The requests' path.
    pub path: String,
    /// Such as `ARGS:q`.
    pub target: String,
    /// How many there are.
    pub events: u64,
    /// How many of those were blocked.
    pub blocked: u64,
    /// How many clients they came from.
    pub clients: u64,
    /// Those of them that, in the span of time, made no event without this rule in this target.
    pub clean_clients: u64,
    /// The mean attack score of those that have one.
    pub attack_score: Option<u8>,
    /// The id of the latest event; of a clean client's, if there is one.
    pub example: String,
    /// When that was.
    #[schema(value_type = String, format = DateTime)]
    pub example_time: Timestamp,
}

type Client = [u8; 16];

#[derive(Default)]
struct Census {
    /// A number for each [`Place`], and one for each pair of rule and target.
    places: HashMap<Vec<u8>, usize>,
    pairs: HashMap<(u32, String), usize>,
    /// How many events each client has made in the span of time: in all, and with each pair.
    made: HashMap<Client, u64>,
    made_with: HashMap<(Client, usize), u64>,
    /// Of the events that the filter accepts, by place, pair and client.
    tallies: HashMap<(usize, usize, Client), Tally>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    clean_clients: u64,
    clients: u64,
    events: u64,
    blocked: u64,
    /// The events that have an attack score, and the sum of those.
    scored: u64,
    scores: u64,
    /// Whether the event is a clean client's, and its number.
    example: (bool, i64),
}

impl Tally {
    fn attack_score(&self) -> Option<u8> {
        self.scores.checked_div(self.scored).map(|mean| mean as u8)
    }

    /// The greater, the likelier a false positive.
    fn rank(&self) -> impl Ord + use<> {
        let score = u64::from(self.attack_score().unwrap_or(UNDECIDED));
        (self.clean_clients * score, score, self.clients, self.events)
    }
}

impl EventStore {
    /// Among the events that `filter` accepts.
    pub fn suspects(&self, filter: &Filter, limit: usize) -> Result<Suspects, Error> {
        let (reader, mut census, mut partial) = (self.reader()?, Census::default(), false);
        let span = Filter { since: filter.since, until: filter.until, ..Filter::default() };
        for segment in reader.segments()? {
            let Some(in_span) = segment.select(&span.conditions())? else { continue };
            partial = census.size() > MOST_EXAMINED;
            if partial {
                break;
            }
            census.take(&segment, &in_span, filter)?;
        }
        let mut groups = Vec::new();
        for (place, tally) in census.ranking() {
            if groups.len() < limit {
                groups.extend(describe(&reader, place, tally)?);
            }
        }
        Ok(Suspects { groups, partial })
    }
}

impl Census {
    fn size(&self) -> usize {
        self.tallies.len().max(self.made_with.len()).max(self.made.len())
    }

    fn take(&mut self, segment: &View, in_span: &Selection, filter: &Filter) -> Result<(), Error> {
        let wanted = segment.all_of(filter.clone())?;
        let blocked =
            segment.all_of(Filter { action: Some(Action::Blocked), ..Filter::default() })?;
        let mut clients = vec![Client::default(); SEGMENT as usize];
        for (value, positions) in segment.column(Facet::Client)?.entries() {
            for position in positions.filter(|&it| in_span.has(it)) {
                clients[position] = value.try_into().unwrap_or_default();
                *self.made.entry(clients[position]).or_default() += 1;
            }
        }
        let mut scores = vec![None; SEGMENT as usize];
        for (value, positions) in segment.column(Facet::AttackScore)?.entries() {
            positions
                .filter(|&it| in_span.has(it))
                .for_each(|it| scores[it] = value.first().copied());
        }
        for (value, positions) in segment.column(Facet::Place)?.entries() {
            let Some(Place { rule, target, .. }) = Place::read(value) else { continue };
            let pair = number(&mut self.pairs, (rule, target.to_owned()));
            // An event with a wanted rule may hold others, which were not asked for.
            let is_asked_for = filter.rule.is_none_or(|it| it == rule);
            let mut place = None;
            for position in positions.filter(|&it| in_span.has(it)) {
                let client = clients[position];
                *self.made_with.entry((client, pair)).or_default() += 1;
                if is_asked_for && wanted.has(position) {
                    let place =
                        *place.get_or_insert_with(|| number(&mut self.places, value.into()));
                    let tally = self.tallies.entry((place, pair, client)).or_default();
                    tally.events += 1;
                    tally.blocked += u64::from(blocked.has(position));
                    tally.scored += u64::from(scores[position].is_some());
                    tally.scores += scores[position].map_or(0, u64::from);
                    tally.example = tally.example.max((false, segment.event(position)));
                }
            }
        }
        Ok(())
    }

    fn ranking(&self) -> Vec<(&[u8], Tally)> {
        let mut groups = vec![(&[][..], Tally::default()); self.places.len()];
        self.places.iter().for_each(|(value, &place)| groups[place].0 = value);
        for (&(place, pair, client), tally) in &self.tallies {
            let is_clean = self.made_with.get(&(client, pair)) == self.made.get(&client);
            let sum = &mut groups[place].1;
            sum.clean_clients += u64::from(is_clean);
            sum.clients += 1;
            sum.events += tally.events;
            sum.blocked += tally.blocked;
            sum.scored += tally.scored;
            sum.scores += tally.scores;
            sum.example = sum.example.max((is_clean, tally.example.1));
        }
        groups.sort_by_key(|(_, it)| Reverse(it.rank()));
        groups
    }
}

fn number<K: Eq + std::hash::Hash>(numbers: &mut HashMap<K, usize>, key: K) -> usize {
    let next = numbers.len();
    *numbers.entry(key).or_insert(next)
}

fn describe(reader: &Reader, place: &[u8], tally: Tally) -> Result<Option<Suspect>, Error> {
    let Tally { clean_clients, clients, events, blocked, example, .. } = tally;
    let found = reader.event(example.1)?.zip(Place::read(place));
    Ok(found.and_then(|(event, Place { rule, target, .. })| {
        let matched = event.matches.into_iter().find(|it| it.rule == Some(rule))?;
        Some(Suspect {
            site: event.site,
            rule,
            message: matched.message,
            class: matched.class,
            path: event.path,
            target: target.to_owned(),
            events,
            blocked,
            clients,
            clean_clients,
            attack_score: tally.attack_score(),
            example: event.id.to_string(),
            example_time: event.time,
        })
    }))
}
