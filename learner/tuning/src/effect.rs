//! What a change does to a set of requests. The comments are the OpenAPI document's descriptions.

use std::net::IpAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_events::{Cause, Event, Match};

const EXAMPLES: usize = 20;

/// What a change does to some requests.
#[derive(Debug, Default, Deserialize, Serialize, ToSchema)]
#[schema(as = PreviewEffect)]
pub struct Effect {
    /// How many were judged.
    pub requests: u64,
    /// The time of the oldest.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    /// Those that pass now, and would be blocked.
    pub newly_blocked: Shift,
    /// Those that are blocked now, and would pass.
    pub newly_passing: Shift,
}

/// Requests whose verdict changes in one direction.
#[derive(Debug, Default, Deserialize, Serialize, ToSchema)]
#[schema(as = PreviewShift)]
pub struct Shift {
    /// How many there are.
    pub count: u64,
    /// The newest of them, up to 20.
    pub examples: Vec<Example>,
}

/// A request whose verdict changes, masked as an event is.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = PreviewExample)]
pub struct Example {
    /// When it came.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// The id of its event, if it has one.
    pub event: Option<String>,
    /// Who sent it.
    #[schema(value_type = String)]
    pub client: IpAddr,
    /// As sent.
    pub method: String,
    /// As sent, with its query.
    pub uri: String,
    /// What blocks it, on the side of the change on which it is blocked.
    pub cause: Cause,
    /// What the rules log on that side.
    pub matches: Vec<Match>,
    /// False if only a part of the request is known, so that the rest may still be blocked.
    pub is_whole: bool,
}

impl Effect {
    /// Counts a request, given whether it is blocked before and after.
    pub(crate) fn add(
        &mut self,
        time: Timestamp,
        blocked: [bool; 2],
        example: impl FnOnce() -> Option<Example>,
    ) {
        self.requests += 1;
        self.since = Some(self.since.map_or(time, |since| since.min(time)));
        let shift = match blocked {
            [false, true] => &mut self.newly_blocked,
            [true, false] => &mut self.newly_passing,
            _ => return,
        };
        shift.count += 1;
        if shift.examples.len() < EXAMPLES {
            shift.examples.extend(example());
        }
    }
}

impl From<Event> for Example {
    fn from(event: Event) -> Self {
        let Event { id, time, client, method, uri, cause, matches, partial, .. } = event;
        let is_whole = cause == Cause::Rules && !partial;
        Self { time, event: Some(id.to_string()), client, method, uri, cause, matches, is_whole }
    }
}
