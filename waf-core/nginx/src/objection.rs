//! A reason to stop a request, from whichever part of a policy.

use std::hash::{BuildHasher, RandomState};
use std::process;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use weir_engine::Block;
use weir_exchange::report::{Cause, EventId};
use weir_guard::Refusal;

/// Boxed, so that the requests without one carry little.
pub struct Objection {
    pub event: EventId,
    pub cause: Cause,
    /// What the client is to get.
    pub block: Block,
    pub retry_after: Option<Duration>,
    /// Words for the operator, where the rules' log has none.
    pub reason: Option<String>,
}

impl Objection {
    pub fn of_rules(block: Block) -> Box<Self> {
        let event = new_event_id();
        Box::new(Self { event, cause: Cause::Rules, block, retry_after: None, reason: None })
    }

    pub fn of_guard(refusal: Refusal) -> Box<Self> {
        let (cause, status, retry_after) = match refusal {
            Refusal::Ban(left) => (Cause::Ban, 403, Some(left)),
            Refusal::Address => (Cause::Address, 403, None),
            Refusal::Country(_) => (Cause::Country, 403, None),
            Refusal::Rate { index, wait } => (Cause::RateLimit(index as u16), 429, Some(wait)),
        };
        Box::new(Self { retry_after, ..Self::explained(cause, status, refusal.to_string()) })
    }

    /// To a response that the rules cannot be shown.
    pub fn unreadable(reason: String) -> Box<Self> {
        Box::new(Self::explained(Cause::Failure, 502, reason))
    }

    pub fn panic() -> Box<Self> {
        Box::new(Self::explained(Cause::Failure, 500, "the rule engine panicked".to_owned()))
    }

    fn explained(cause: Cause, status: u16, reason: String) -> Self {
        let block = Block { status, location: None };
        Self { event: new_event_id(), cause, block, retry_after: None, reason: Some(reason) }
    }
}

pub fn new_event_id() -> EventId {
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    // Each new state has another key, but all workers inherit the same series of them.
    EventId::new(time.as_millis() as u64, RandomState::new().hash_one(process::id()))
}
