//! The record of an event. Its comments are the descriptions in the OpenAPI document.

use std::net::{IpAddr, SocketAddr};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_exchange::report::EventId;

use crate::AttackScore;

/// All that explains what became of one request. In its texts, `[masked]` stands for a secret, and
/// `\xNN` or `\u{NNNN}` for what cannot be shown.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
pub struct Event {
    /// As on the block page.
    #[serde(with = "as_text")]
    #[schema(value_type = String, pattern = "^[0-9a-f]{24}$")]
    pub id: EventId,
    /// When it happened.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// The name of the site.
    pub site: String,
    /// The name of the site's policy.
    pub policy: String,
    /// The revision of the configuration when the event was recorded.
    pub revision: u32,
    /// The true client, also behind a trusted proxy.
    #[schema(value_type = String)]
    pub client: IpAddr,
    /// The client's port, or 0 if a proxy did not tell it.
    pub client_port: u16,
    /// The client's ISO 3166 code, if a country database knows it.
    pub country: Option<String>,
    /// The address and port at which the request arrived.
    #[schema(value_type = String)]
    pub server: SocketAddr,
    /// As sent.
    pub method: String,
    /// The `Host` header.
    pub host: Option<String>,
    /// The URI's path, percent-decoded.
    pub path: String,
    /// As sent, with its query.
    pub uri: String,
    /// Of HTTP, such as `1.1`.
    pub version: String,
    /// The request's, in the order sent.
    pub headers: Vec<Header>,
    /// What was done.
    pub action: Action,
    /// What decided that.
    pub cause: Cause,
    /// If a rate limit did, its index in the policy's `rate_limits`.
    pub rate_limit: Option<u16>,
    /// What the client got, if anything.
    pub status: Option<u16>,
    /// Whether matching stopped early, so that other rules may match too.
    pub partial: bool,
    /// The time that inspection took, in microseconds.
    pub micros: u32,
    /// The sum of the matches' scores.
    pub score: u32,
    /// The score at which the policy blocks. None if a rule file of the operator's decides that.
    pub threshold: Option<u32>,
    /// The machine-learned score of what was seen of the request, if the policy has it.
    pub attack_score: Option<AttackScore>,
    /// That of the policy's shadow model.
    pub shadow_score: Option<AttackScore>,
    /// Whether the rules blocked the request, and the attack score lifted that block.
    #[serde(default)]
    #[schema(required)]
    pub lifted: bool,
    /// In the order of logging.
    pub matches: Vec<Match>,
}

impl Event {
    /// An SQL injection that was blocked, for tests and benchmarks to vary.
    pub fn example(id: EventId) -> Self {
        let event = serde_json::from_str(include_str!("example.json")).expect("a test reads it");
        Self {
            id,
            time: Timestamp::from_millisecond(id.time() as i64).unwrap_or_default(),
            ..event
        }
    }

    /// The matches that found something, without those that only add up the others' scores.
    pub fn findings(&self) -> impl Iterator<Item = &Match> {
        self.matches.iter().filter(|it| !it.scoring)
    }

    /// The finding with the highest score, and of several the first.
    pub fn main_finding(&self) -> Option<&Match> {
        self.findings().min_by_key(|it| std::cmp::Reverse(it.score))
    }

    /// What it is about, in a few words.
    pub fn summary(&self) -> &str {
        let main = self.main_finding().or(self.matches.first()).map(|it| &*it.message);
        main.filter(|it| !it.is_empty()).unwrap_or(match self.cause {
            Cause::Rules => "A rule matched",
            Cause::Address => "The client's address is denied",
            Cause::Country => "The client's country is denied",
            Cause::RateLimit => "A rate limit is exceeded",
            Cause::Ban => "The client is banned",
            Cause::Failure => "The request could not be handled",
        })
    }
}

/// A header of a request.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[schema(as = EventHeader)]
pub struct Header {
    /// As sent.
    pub name: String,
    /// Without its secrets.
    pub value: String,
}

/// What was done with a request that made an event.
#[derive(
    Clone,
    Copy,
    Debug,
    Eq,
    PartialEq,
    Deserialize,
    Serialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schema(as = EventAction)]
pub enum Action {
    /// It was stopped.
    Blocked,
    /// It would have been, but the policy only detects.
    Detected,
    /// Rules logged, and none would have stopped it.
    Logged,
}

/// The part of a policy that an event comes from.
#[derive(
    Clone,
    Copy,
    Debug,
    Eq,
    PartialEq,
    Deserialize,
    Serialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schema(as = EventCause)]
pub enum Cause {
    /// The rules, or one of their limits.
    Rules,
    /// `deny_addresses`.
    Address,
    /// A country list.
    Country,
    /// A rate limit.
    RateLimit,
    /// A fault of Weir's or of the origin's.
    Failure,
    /// The client is banned.
    Ban,
}

/// A rule that logged, or a refusal.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, ToSchema)]
#[schema(as = EventMatch)]
pub struct Match {
    /// The rule's id. None for a refusal.
    pub rule: Option<u32>,
    /// With its macros expanded.
    pub message: String,
    /// From 0 (emergency) to 7 (debug).
    pub severity: Option<u8>,
    /// The kind of attack, such as `sqli`.
    pub class: Option<String>,
    /// The rule's paranoia level.
    pub paranoia: Option<u8>,
    /// The rule's tags.
    pub tags: Vec<String>,
    /// What it added to the anomaly score.
    pub score: u32,
    /// Whether it only judges or reports the score of other rules, as 949110 does.
    pub scoring: bool,
    /// The values that it matched.
    pub hits: Vec<Hit>,
}

/// A value that a rule matched.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, ToSchema)]
#[schema(as = EventHit)]
pub struct Hit {
    /// Such as `ARGS:q`.
    pub target: String,
    /// The value as the rule saw it, or the part of it around the match.
    pub excerpt: String,
    /// Where the match is in the excerpt, if that is known.
    pub span: Option<Span>,
    /// Whether a secret was taken out of the excerpt.
    pub masked: bool,
}

/// A part of a text, counted in UTF-16 code units: in JavaScript, `text.slice(start, end)`.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[schema(as = EventSpan)]
pub struct Span {
    /// The first unit.
    pub start: u32,
    /// The one after the last.
    pub end: u32,
}

mod as_text {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use super::EventId;

    pub fn serialize<S: Serializer>(id: &EventId, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(id)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<EventId, D::Error> {
        String::deserialize(input)?.parse().map_err(Error::custom)
    }
}
