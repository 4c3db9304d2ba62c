//! A sampled request: the calls that a worker made to its transaction, and what came of them.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use weir_engine::scoring::{Assessment, SCORE_RULE};
use weir_engine::{Header, Request, Response, Transaction, Verdict};

/// A request is not sampled if the inspected parts of it and its response exceed this many bytes.
pub const LARGEST_SAMPLE: usize = 32 << 10;

/// One call to a [`Transaction`].
#[derive(Deserialize, Serialize)]
pub(crate) enum Call<'a> {
    RequestHeaders {
        client: SocketAddr,
        server: SocketAddr,
        method: &'a Bytes,
        uri: &'a Bytes,
        version: &'a Bytes,
        headers: Vec<(&'a Bytes, &'a Bytes)>,
    },
    RequestBody(#[serde(borrow)] &'a Bytes),
    RequestEnd,
    ResponseHeaders {
        status: u16,
        version: &'a Bytes,
        headers: Vec<(&'a Bytes, &'a Bytes)>,
    },
    ResponseBody(&'a Bytes),
    ResponseEnd,
}

impl Call<'_> {
    /// Whether the contract of [`Transaction`] allows this call after `last`.
    fn may_follow(&self, last: Option<&Self>) -> bool {
        use Call::*;
        matches!(
            (last, self),
            (None, RequestHeaders { .. })
                | (Some(RequestHeaders { .. } | RequestBody(_)), RequestBody(_) | RequestEnd)
                | (
                    Some(RequestHeaders { .. } | RequestBody(_) | RequestEnd),
                    ResponseHeaders { .. }
                )
                | (Some(ResponseHeaders { .. } | ResponseBody(_)), ResponseBody(_) | ResponseEnd)
        )
    }

    fn make(&self, transaction: &mut dyn Transaction) -> Verdict {
        match *self {
            Self::RequestHeaders { client, server, method, uri, version, ref headers } => {
                let headers = &plain(headers);
                transaction.request_headers(&Request {
                    client,
                    server,
                    method,
                    uri,
                    version,
                    headers,
                })
            }
            Self::RequestBody(chunk) if transaction.wants_request_body() => {
                transaction.request_body(chunk)
            }
            Self::RequestEnd => transaction.request_end(),
            Self::ResponseHeaders { status, version, ref headers } => transaction
                .response_headers(&Response { status, version, headers: &plain(headers) }),
            Self::ResponseBody(chunk) if transaction.wants_response_body() => {
                transaction.response_body(chunk)
            }
            Self::ResponseEnd => transaction.response_end(),
            Self::RequestBody(_) | Self::ResponseBody(_) => Verdict::Pass,
        }
    }
}

impl<'a> From<&Request<'a>> for Call<'a> {
    fn from(request: &Request<'a>) -> Self {
        Self::RequestHeaders {
            client: request.client,
            server: request.server,
            method: request.method.into(),
            uri: request.uri.into(),
            version: request.version.into(),
            headers: encodable(request.headers),
        }
    }
}

impl<'a> From<&Response<'a>> for Call<'a> {
    fn from(&Response { status, version, headers }: &Response<'a>) -> Self {
        Self::ResponseHeaders { status, version: version.into(), headers: encodable(headers) }
    }
}

fn encodable<'a>(headers: &[Header<'a>]) -> Vec<(&'a Bytes, &'a Bytes)> {
    headers.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

fn plain<'a>(headers: &[(&'a Bytes, &'a Bytes)]) -> Vec<Header<'a>> {
    headers.iter().map(|&(name, value)| (&**name, &**value)).collect()
}

fn may_have_body(head: &Request<'_>) -> bool {
    let header = |wanted: &[u8]| head.headers.iter().find(|it| it.0.eq_ignore_ascii_case(wanted));
    match header(b"content-length") {
        Some(&(_, length)) => length != b"0",
        None if head.version.starts_with(b"1.") => header(b"transfer-encoding").is_some(),
        // HTTP/2 need not announce one.
        None => !matches!(head.method, b"GET" | b"HEAD"),
    }
}

/// What an engine made of a request.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct Decision {
    /// The status with which it blocked the request, if it did.
    pub blocked: Option<u16>,
    /// The ids that logged, sorted and distinct.
    pub rules: Vec<u32>,
    /// Whether it stopped early, so that `rules` is a subset.
    pub partial: bool,
}

impl Decision {
    pub(crate) fn of(transaction: &dyn Transaction, blocked: Option<u16>) -> Self {
        let mut rules: Vec<_> = transaction.log().iter().filter_map(|entry| entry.rule).collect();
        rules.sort_unstable();
        rules.dedup();
        Self { blocked, rules, partial: transaction.is_partial() }
    }

    /// The rules' own decision, which is the one that libmodsecurity must share.
    fn without_score(mut self, assessment: Option<Assessment>) -> Self {
        let Some(Assessment { has_logged, has_blocked, lifted, .. }) = assessment else {
            return self;
        };
        self.rules.retain(|&rule| !(has_logged && rule == SCORE_RULE));
        self.blocked = lifted.or(self.blocked.filter(|_| !has_blocked));
        // After a lifted block, rules have run that otherwise would not have.
        self.partial |= lifted.is_some();
        self
    }
}

/// A request and its response, as far as a worker inspected them.
#[derive(Deserialize, Serialize)]
pub struct Sample<'a> {
    /// Encoded [`Call`]s, one after another.
    #[serde(with = "serde_bytes")]
    pub(crate) calls: &'a [u8],
    /// The status that the client got, if any.
    pub sent: Option<u16>,
    /// Whether the worker's rules are known to have found nothing in a persistent collection.
    pub is_stateless: bool,
    /// Whether they are known to have read the clock, or to have run out of time.
    pub is_timed: bool,
    /// What the worker's rules really decided, whatever the attack score made of it.
    pub decision: Decision,
}

impl<'a> Sample<'a> {
    /// For a finished `transaction` that was given `calls`.
    pub(crate) fn of(
        calls: &'a [u8],
        transaction: &dyn Transaction,
        blocked: Option<u16>,
        sent: Option<u16>,
    ) -> Self {
        let is_stateless = transaction.influences().is_some_and(|read| !read.stored_value);
        let is_timed = transaction.influences().is_some_and(|read| read.time);
        let decision = Decision::of(transaction, blocked).without_score(transaction.assessment());
        Self { calls, sent, is_stateless, is_timed, decision }
    }

    /// Makes the worker's calls to a new or reset `transaction`, until it blocks, and finishes it.
    /// Where the worker blocked, the sample ends. Returns none, having made no call, if the
    /// sample is malformed.
    pub fn play(&self, transaction: &mut dyn Transaction) -> Option<Decision> {
        Some(self.make(&self.calls()?, transaction))
    }

    /// The same for rules that may let pass what the worker's blocked. Where those ended a request
    /// after its head, and that was all of it, phase 2 runs too.
    pub fn play_on(&self, transaction: &mut dyn Transaction) -> Option<Decision> {
        let mut calls = self.calls()?;
        if calls.len() == 1 && self.is_whole() {
            calls.push(Call::RequestEnd);
        }
        Some(self.make(&calls, transaction))
    }

    /// Whether it has all of the request that the worker's rules had a use for.
    pub fn is_whole(&self) -> bool {
        let has_end = |calls: Vec<Call<'_>>| calls.iter().any(|it| matches!(it, Call::RequestEnd));
        self.calls().is_some_and(has_end) || self.with_head(may_have_body) == Some(false)
    }

    /// Shows `read` the request without its body.
    pub fn with_head<T>(&self, read: impl FnOnce(&Request<'_>) -> T) -> Option<T> {
        let (call, _) = postcard::take_from_bytes(self.calls).ok()?;
        let Call::RequestHeaders { client, server, method, uri, version, headers } = call else {
            return None;
        };
        Some(read(&Request { client, server, method, uri, version, headers: &plain(&headers) }))
    }

    fn make(&self, calls: &[Call<'_>], transaction: &mut dyn Transaction) -> Decision {
        let blocked = calls.iter().find_map(|call| match call.make(transaction) {
            Verdict::Pass => None,
            Verdict::Block(block) => Some(block.status),
        });
        transaction.finish(self.sent);
        Decision::of(transaction, blocked)
    }

    fn calls(&self) -> Option<Vec<Call<'_>>> {
        let (mut calls, mut rest) = (Vec::new(), self.calls);
        while !rest.is_empty() {
            let call: Call<'_>;
            (call, rest) = postcard::take_from_bytes(rest).ok()?;
            if !call.may_follow(calls.last()) {
                return None;
            }
            calls.push(call);
        }
        (!calls.is_empty()).then_some(calls)
    }
}
