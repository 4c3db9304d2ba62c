//! The one interface through which nginx, `weir replay` and the tests use any engine.

use std::net::SocketAddr;
use std::sync::Arc;

use crate::learning::{Pupil, Study};
use crate::scoring::Assessment;
use crate::{Hit, Overlay};

/// A loaded rule set, ready to inspect traffic.
pub trait Engine: Send + Sync {
    /// Makes a transaction. It can serve one request after another: see [`Transaction::reset`].
    fn transaction(&self) -> Box<dyn Transaction>;

    /// The part of it that can use a learner's results, if it has one.
    fn pupil(&self) -> Option<Pupil> {
        None
    }

    /// A transaction that measures requests for a learner, if the engine's work can be reordered.
    fn study(&self) -> Option<Study> {
        None
    }
}

/// The inspection of one request and its response.
///
/// Call the methods in the order in which they are declared. After a [`Verdict::Block`], or when
/// the exchange ends early, go straight to [`finish`](Self::finish).
pub trait Transaction {
    /// Lays a site's exclusions over the rules, for all the requests that follow. They must have
    /// been resolved against these rules. A transaction without rules of its own ignores them.
    fn exclude(&mut self, _overlay: &Arc<Overlay>) {}

    /// Runs phase 1.
    fn request_headers(&mut self, request: &Request<'_>) -> Verdict;

    /// Whether more of the request body can still matter. Once this is false, the caller may
    /// call [`request_end`](Self::request_end) and forward the rest unread.
    fn wants_request_body(&self) -> bool;

    /// Takes the next piece of the request body, without its transfer coding. Blocks only when
    /// a limit is passed.
    fn request_body(&mut self, chunk: &[u8]) -> Verdict;

    /// Runs phase 2. It is due for a request without a body, too.
    fn request_end(&mut self) -> Verdict;

    /// Whether the body of the response may be inspected, depending on its type. The caller
    /// should then ask the origin not to compress it.
    fn may_inspect_response_body(&self) -> bool;

    /// Runs phase 3.
    fn response_headers(&mut self, response: &Response<'_>) -> Verdict;

    /// Whether more of the response body can still matter. Once this is false, the caller may
    /// call [`response_end`](Self::response_end) and send the rest unread.
    fn wants_response_body(&self) -> bool;

    /// Takes the next piece of the response body. Blocks only when a limit is passed.
    fn response_body(&mut self, chunk: &[u8]) -> Verdict;

    /// Runs phase 4, if the rule set inspects responses of this type.
    fn response_end(&mut self) -> Verdict;

    /// Runs phase 5, which cannot block. `status` is what the client got, if anything.
    fn finish(&mut self, status: Option<u16>);

    /// What has been logged so far, oldest first. The rule that blocks is always among it.
    fn log(&self) -> &[LogEntry];

    /// Whether it blocked as soon as that was certain, so that the log may lack rules that match.
    fn is_partial(&self) -> bool {
        false
    }

    /// What the rules have read besides the request and its response, if the engine keeps track.
    fn influences(&self) -> Option<Influences> {
        None
    }

    /// The attack score of what it has seen so far, if it scores.
    fn assessment(&self) -> Option<Assessment> {
        None
    }

    /// Forgets the request, at whatever stage, and keeps the buffers for the next one.
    fn reset(&mut self);
}

/// What may make the same request come out differently another time.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Influences {
    /// The clock, `DURATION`, or the end of a phase's time; in the plain interpreter, also `UNIQUE_ID`.
    pub time: bool,
    /// `ENV` or `MODSEC_BUILD`.
    pub environment: bool,
    /// A persistent collection.
    pub collection: bool,
    /// A member of one that was really there.
    pub stored_value: bool,
}

/// A header's name and value.
pub type Header<'a> = (&'a [u8], &'a [u8]);

/// A request without its body.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// Where it came from.
    pub client: SocketAddr,
    /// Where it arrived.
    pub server: SocketAddr,
    /// As sent, such as `GET`.
    pub method: &'a [u8],
    /// The request target as sent: undecoded, with its query.
    pub uri: &'a [u8],
    /// The protocol version without `HTTP/`, such as `1.1` or `2.0`.
    pub version: &'a [u8],
    /// In the order sent.
    pub headers: &'a [Header<'a>],
}

/// A response without its body.
#[derive(Clone, Copy, Debug)]
pub struct Response<'a> {
    /// The origin's status code.
    pub status: u16,
    /// The protocol version without `HTTP/`.
    pub version: &'a [u8],
    /// In the order sent.
    pub headers: &'a [Header<'a>],
}

/// What the caller is to do after a step of the transaction.
#[derive(Clone, Debug, Eq, PartialEq)]
#[must_use]
pub enum Verdict {
    /// Go on.
    Pass,
    /// Stop, and answer the client with this.
    Block(Block),
}

/// The answer to a blocked request.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Block {
    /// The status to send.
    pub status: u16,
    /// The `Location` of a `redirect` action. It can hold bytes of the client's choosing.
    pub location: Option<Vec<u8>>,
}

/// Why a message could not be inspected whole. Passing it on would let through what no rule has
/// seen, so an engine that is on blocks it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Refusal {
    /// The status to send.
    pub status: u16,
    /// The limit that was passed, in words for the operator.
    pub cause: String,
}

/// A rule that matched and logged, or a [`Refusal`].
///
/// The texts hold bytes of the client's choosing: escape them for wherever they go.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct LogEntry {
    /// The rule's id; none for a refusal.
    pub rule: Option<u32>,
    /// The rule's `msg` with its macros expanded, or the refusal's cause.
    pub message: Vec<u8>,
    /// The start of the rule's `logdata` with its macros expanded.
    pub data: Vec<u8>,
    /// The last target that matched, such as `ARGS:q`.
    pub target: Vec<u8>,
    /// The rule's `severity`, from 0 (emergency) to 7 (debug).
    pub severity: Option<u8>,
    /// What the links of its chain matched, up to [`Hit::MOST`].
    pub hits: Vec<Hit>,
}

impl LogEntry {
    pub(crate) const EXHAUSTED: &str = "ran out of its backtracking budget";
    pub(crate) const OUT_OF_TIME: &str =
        ", with the phase's time used up: weir check --profile shows by which rules";

    /// Whether it is the refusal for a search that ran out of its budget.
    pub fn reports_exhaustion(&self) -> bool {
        let says_so = memchr::memmem::find(&self.message, Self::EXHAUSTED.as_bytes()).is_some();
        self.rule.is_none() && says_so
    }

    /// Whether that was because the searches of its phase had taken all their time together.
    pub fn reports_spent_ration(&self) -> bool {
        self.rule.is_none() && self.message.ends_with(Self::OUT_OF_TIME.as_bytes())
    }
}
