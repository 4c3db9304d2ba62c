//! What a worker tells the management API, through rings of their own.
//!
//! An event is not masked yet, so nothing that holds a client's bytes implements `Debug`.

mod bounded;
mod scores;

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use weir_engine::scoring::Assessment;

pub use self::scores::{Distribution, SCORE_BOUNDS, ScoreCounts};
use crate::SiteId;
use crate::message::append;

/// The upper bounds of [`Traffic::inspection`]'s buckets, in microseconds. The last has none.
pub const INSPECTION_BOUNDS: [u32; 11] =
    [10, 25, 50, 100, 250, 500, 1000, 2500, 10_000, 50_000, 250_000];

/// One record of such a ring.
#[derive(Deserialize, Serialize)]
pub enum Report<'a> {
    /// A request that was blocked, or that something logged.
    #[serde(borrow)]
    Event(Event<'a>),
    /// What a worker has counted for a site since its last such report.
    Traffic(SiteId, Traffic),
    /// A client has done what a site's policy bans for.
    Offence(SiteId, Offence),
}

impl<'a> Report<'a> {
    /// The site that it is about.
    pub fn site(&self) -> SiteId {
        match *self {
            Self::Event(Event { site, .. }) | Self::Traffic(site, _) | Self::Offence(site, _) => {
                site
            }
        }
    }

    /// Replaces what `record` holds with this report.
    pub fn encode(&self, record: &mut Vec<u8>) {
        record.clear();
        append(record, self);
    }

    /// None if `record` is not exactly one report.
    pub fn decode(record: &'a [u8]) -> Option<Self> {
        let (report, rest) = postcard::take_from_bytes(record).ok()?;
        rest.is_empty().then_some(report)
    }
}

/// What a block page shows: 48 bits of time in milliseconds, then 48 random ones.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
pub struct EventId(u128);

impl EventId {
    const DIGITS: usize = 24;
    const HALF: u64 = (1 << 48) - 1;

    /// For an event at this many milliseconds since 1970.
    pub fn new(time: u64, random: u64) -> Self {
        Self(u128::from(time & Self::HALF) << 48 | u128::from(random & Self::HALF))
    }

    /// In milliseconds since 1970.
    pub fn time(self) -> u64 {
        (self.0 >> 48) as u64 & Self::HALF
    }
}

impl From<EventId> for u128 {
    fn from(id: EventId) -> Self {
        id.0
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:01$x}", self.0, Self::DIGITS)
    }
}

impl FromStr for EventId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_id = text.len() == Self::DIGITS && text.bytes().all(|it| it.is_ascii_hexdigit());
        let id = u128::from_str_radix(text, 16).ok().filter(|_| is_id);
        id.map(Self).ok_or("an event's id is 24 hexadecimal digits")
    }
}

/// All that explains what became of one request. Long texts are cut.
#[derive(Deserialize, Serialize)]
pub struct Event<'a> {
    /// With its time.
    pub id: EventId,
    /// Whose request it was.
    pub site: SiteId,
    /// The true client, also behind a trusted proxy.
    pub client: SocketAddr,
    /// Where it arrived.
    pub server: SocketAddr,
    /// As sent.
    #[serde(borrow)]
    pub method: &'a Bytes,
    /// As sent, with its query.
    pub uri: &'a Bytes,
    /// Without `HTTP/`.
    pub version: &'a Bytes,
    /// The request's, in the order sent.
    pub headers: Vec<(&'a Bytes, &'a Bytes)>,
    /// What was done.
    pub action: Action,
    /// What decided that.
    pub cause: Cause,
    /// What the client got, if anything.
    pub status: Option<u16>,
    /// Whether matching stopped early, so that other rules may match too.
    pub partial: bool,
    /// The time that inspection took.
    pub micros: u32,
    /// Oldest first.
    pub entries: Vec<Entry<'a>>,
    /// The attack score, if the request has one.
    pub assessment: Option<Assessment>,
}

/// What was done with a request that made an event.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub enum Action {
    /// It was stopped.
    Blocked,
    /// It would have been, but the policy only detects.
    Detected,
    /// Rules logged, and none would have stopped it.
    Logged,
}

/// The part of a policy that an event comes from.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub enum Cause {
    /// The rules, or one of their limits.
    Rules,
    /// `deny_addresses`.
    Address,
    /// A country list.
    Country,
    /// The rate limit at this index.
    RateLimit(u16),
    /// A fault of Weir's or of the origin's.
    Failure,
    /// The client is banned.
    Ban,
}

/// What a client has done, over a connection that it has completed.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub struct Offence {
    /// The true client, also behind a trusted proxy.
    pub client: IpAddr,
    /// Whether it is behind one, so that its packets have another source.
    pub is_proxied: bool,
    /// Whether the rules blocked too many of its requests. If not, it sent too many.
    pub was_blocked: bool,
}

/// A rule that logged, or a refusal.
#[derive(Deserialize, Serialize)]
pub struct Entry<'a> {
    /// None for a refusal.
    pub rule: Option<u32>,
    /// With its macros expanded.
    #[serde(borrow)]
    pub message: &'a Bytes,
    /// From 0 (emergency) to 7 (debug).
    pub severity: Option<u8>,
    /// The values that it matched.
    pub hits: Vec<Hit<'a>>,
}

/// A value that a rule matched.
#[derive(Deserialize, Serialize)]
pub struct Hit<'a> {
    /// Such as `ARGS:q`.
    #[serde(borrow)]
    pub target: &'a Bytes,
    /// The value as the rule saw it, or the part of it around the match.
    pub excerpt: &'a Bytes,
    /// The start and end of the match in the excerpt, where the engine knows them.
    pub span: Option<(u16, u16)>,
}

/// A site's counters.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct Traffic {
    /// Finished requests, by the first digit of their status; at 0, those that got none.
    pub requests: [u64; 6],
    /// Those with [`Action::Blocked`].
    pub blocked: u64,
    /// Those with [`Action::Detected`].
    pub detected: u64,
    /// Those with [`Action::Logged`].
    pub logged: u64,
    /// Events that there was no room or time for.
    pub dropped_events: u64,
    /// A sample of the requests, by the time that their inspection took.
    pub inspection: [u64; INSPECTION_BOUNDS.len() + 1],
    /// That time in all.
    pub inspection_micros: u64,
    /// The attack scores.
    pub scores: ScoreCounts,
    /// The origins that were tried.
    pub origins: Vec<OriginTraffic>,
}

/// One origin's counters.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct OriginTraffic {
    /// `ADDRESS:PORT`.
    pub address: String,
    /// The attempts.
    pub requests: u64,
    /// Those that got no response from it.
    pub failures: u64,
}
