//! Plays one record through a transaction.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};

use memchr::memmem;
use serde::ser::{Serialize, SerializeMap, Serializer};
use weir_engine::scoring::{Assessment, SCORE_RULE};
use weir_engine::{Block, Header, LogEntry, Request, Response, Transaction, Verdict};

use crate::{Message, Record};

const SERVER: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 80));

/// What an engine made of a record.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The status that it blocked with, if it did.
    pub status: Option<u16>,
    /// The ids of the rules that logged, sorted and distinct.
    pub rules: Vec<u32>,
    /// All that was logged, oldest first.
    pub log: Vec<LogEntry>,
    /// Whether it was blocked early, so that the log may lack rules that match.
    pub partial: bool,
    /// The attack score, if there is one. What that logs is in `log`, and not among `rules`.
    pub assessment: Option<Assessment>,
}

impl Outcome {
    /// Whether the request or its response was blocked.
    pub fn blocked(&self) -> bool {
        self.status.is_some()
    }

    /// The logged messages that report anomaly scores. CRS shows its scores nowhere else.
    pub fn scores(&self) -> impl Iterator<Item = &[u8]> {
        let messages = self.log.iter().map(|entry| &entry.message[..]);
        messages.filter(|message| memmem::find(message, b"Anomaly Score").is_some())
    }

    /// Whether the verdict, the status, the logged rules and the anomaly scores are the same.
    /// Of a partial outcome, only the first two count.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.status == other.status
            && (self.partial
                || other.partial
                || self.rules == other.rules && self.scores().eq(other.scores()))
    }
}

/// A line of `weir replay`'s output.
impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("blocked", &self.blocked())?;
        map.serialize_entry("status", &self.status)?;
        map.serialize_entry("rules", &self.rules)?;
        if self.partial {
            map.serialize_entry("partial", &true)?;
        }
        let scores: Vec<_> = self.scores().map(String::from_utf8_lossy).collect();
        if !scores.is_empty() {
            map.serialize_entry("scores", &scores)?;
        }
        if let Some(refusal) = self.log.iter().find(|entry| entry.rule.is_none()) {
            map.serialize_entry("refusal", &String::from_utf8_lossy(&refusal.message))?;
        }
        map.end()
    }
}

/// Its JSON.
impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

/// Takes `record` through its phases as nginx would, and leaves `transaction` ready for the next.
/// Phase 5 always runs; phases 3 and 4 need a response.
pub fn play(transaction: &mut dyn Transaction, record: &Record) -> Outcome {
    let status = inspect(transaction, record).err().map(|block| block.status);
    transaction.finish(status.or(record.response.as_ref().map(|response| response.status)));
    let log = transaction.log().to_vec();
    let (partial, assessment) = (transaction.is_partial(), transaction.assessment());
    transaction.reset();

    let mut rules: Vec<_> = log.iter().filter_map(|entry| entry.rule).collect();
    rules.retain(|&rule| !(rule == SCORE_RULE && assessment.is_some_and(|it| it.has_logged)));
    rules.sort_unstable();
    rules.dedup();
    Outcome { status, rules, log, partial, assessment }
}

fn inspect(transaction: &mut dyn Transaction, record: &Record) -> Result<(), Block> {
    let version = record.version.as_bytes();
    passed(transaction.request_headers(&Request {
        client: record.client,
        server: SERVER,
        method: record.method.as_bytes(),
        uri: record.uri.as_bytes(),
        version,
        headers: &headers(&record.request),
    }))?;
    if !record.request.body.is_empty() && transaction.wants_request_body() {
        passed(transaction.request_body(&record.request.body))?;
    }
    passed(transaction.request_end())?;

    let Some(response) = &record.response else { return Ok(()) };
    let (status, message) = (response.status, &response.message);
    let headers = &headers(message);
    passed(transaction.response_headers(&Response { status, version, headers }))?;
    if !message.body.is_empty() && transaction.wants_response_body() {
        passed(transaction.response_body(&message.body))?;
    }
    passed(transaction.response_end())
}

fn headers(message: &Message) -> Vec<Header<'_>> {
    message.headers.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes())).collect()
}

fn passed(verdict: Verdict) -> Result<(), Block> {
    match verdict {
        Verdict::Pass => Ok(()),
        Verdict::Block(block) => Err(block),
    }
}
