//! What events are found and counted by.
//!
//! Values are bytes that sort as users expect, so that a span of time, a network and the start of
//! a path are all ranges. Indexes store them and the facets' numbers, so neither may change.

use std::net::{IpAddr, Ipv6Addr};

use jiff::Timestamp;

use crate::{Event, EventId};

/// Only so many bytes of a text count, so that no client can make an index slow.
const LONGEST: usize = 160;
/// The bytes of an id that are its time.
const TIME: usize = 6;

/// Something of which an event has any number of values.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, strum::VariantArray)]
pub enum Facet {
    /// The event's, which starts with its time.
    Id = 0,
    /// Its name.
    Site = 1,
    /// What was done.
    Action = 2,
    /// What decided that.
    Cause = 3,
    /// Its address.
    Client = 4,
    /// The client's.
    Country = 5,
    /// The request's.
    Method = 6,
    /// The name that was asked for.
    Host = 7,
    /// The request's.
    Path = 8,
    /// What the client got.
    Status = 9,
    /// Of each match.
    Rule = 10,
    /// Of each of [`Event::findings`].
    FindingRule = 11,
    /// Of each of those.
    Class = 12,
    /// Of each of their hits.
    Target = 13,
    /// Each of their hits as a [`Place`].
    Place = 14,
    /// The overall one, in one byte.
    AttackScore = 15,
    /// Whether its block was lifted; only `true` is a value.
    Lifted = 16,
}

impl Facet {
    /// Each of them.
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// Sorted and distinct.
    pub fn values(self, event: &Event) -> Vec<Vec<u8>> {
        let hits = || event.findings().flat_map(|it| it.hits.iter().map(|hit| (it.rule, hit)));
        let mut values = match self {
            Self::Id => vec![id(event.id)],
            Self::Site => texts([&event.site]),
            Self::Action => texts([event.action]),
            Self::Cause => texts([event.cause]),
            Self::Client => vec![address(event.client)],
            Self::Country => texts(&event.country),
            Self::Method => texts([event.method.to_uppercase()]),
            Self::Host => event.host.as_deref().map(host).into_iter().collect(),
            Self::Path => texts([&event.path]),
            Self::Status => texts(event.status),
            Self::Rule => texts(event.matches.iter().filter_map(|it| it.rule)),
            Self::FindingRule => texts(event.findings().filter_map(|it| it.rule)),
            Self::Class => texts(event.findings().filter_map(|it| it.class.as_ref())),
            Self::Target => texts(hits().map(|(_, hit)| &hit.target)),
            Self::Place => (hits()
                .filter_map(|(rule, hit)| Some((rule?.to_string(), &hit.target))))
            .map(|(rule, target)| texts([&rule, target, &event.site, &event.path]).join(&0))
            .collect(),
            Self::AttackScore => event.attack_score.iter().map(|it| vec![it.overall]).collect(),
            Self::Lifted => texts(event.lifted.then_some(true)),
        };
        values.sort_unstable();
        values.dedup();
        values
    }

    /// One of its values, as a filter takes it.
    pub fn show(self, value: &[u8]) -> String {
        match (self, <[u8; 16]>::try_from(value)) {
            (Self::Client, Ok(octets)) => Ipv6Addr::from(octets).to_canonical().to_string(),
            (Self::AttackScore, _) => value.iter().map(u8::to_string).collect(),
            _ => String::from_utf8_lossy(value).into_owned(),
        }
    }

    /// Those of an event, with spaces between.
    pub(crate) fn list(self, event: &Event) -> String {
        self.values(event).iter().map(|it| self.show(it)).collect::<Vec<_>>().join(" ")
    }

    /// The milliseconds since 1970 in a value of [`Facet::Id`].
    pub fn time_of(id: &[u8]) -> i64 {
        id.iter().take(TIME).fold(0, |time, &byte| time << 8 | i64::from(byte))
    }
}

/// Where a rule matched.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Place<'a> {
    /// Its id.
    pub rule: u32,
    /// Such as `ARGS:q`.
    pub target: &'a str,
    /// Its name.
    pub site: &'a str,
    /// The request's.
    pub path: &'a str,
}

impl<'a> Place<'a> {
    /// From a value of [`Facet::Place`].
    pub fn read(value: &'a [u8]) -> Option<Self> {
        let mut parts = str::from_utf8(value).ok()?.split('\0');
        let rule = parts.next()?.parse().ok()?;
        Some(Self { rule, target: parts.next()?, site: parts.next()?, path: parts.next()? })
    }
}

fn texts(values: impl IntoIterator<Item = impl ToString>) -> Vec<Vec<u8>> {
    values.into_iter().map(|it| text(&it.to_string())).collect()
}

pub(crate) fn text(text: &str) -> Vec<u8> {
    cut(text, LONGEST).into()
}

/// At most the first `length` bytes of `text`.
pub(crate) fn cut(text: &str, length: usize) -> &str {
    &text[..(0..=length.min(text.len())).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0)]
}

pub(crate) fn host(header: &str) -> Vec<u8> {
    let port = header.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    text(&port.map_or(header, |(name, _)| name).to_lowercase())
}

pub(crate) fn address(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(it) => it.to_ipv6_mapped().octets().into(),
        IpAddr::V6(it) => it.octets().into(),
    }
}

pub(crate) fn id(id: EventId) -> Vec<u8> {
    u128::from(id).to_be_bytes()[16 - 2 * TIME..].into()
}

/// Sorts just before the ids of this time and later.
pub(crate) fn time(time: Timestamp) -> Vec<u8> {
    let milliseconds = u128::try_from(time.as_nanosecond()).unwrap_or(0).div_ceil(1_000_000);
    milliseconds.to_be_bytes()[16 - TIME..].into()
}
