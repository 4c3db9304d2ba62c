//! What a transaction was shown, kept in case its request turns out to be an incident.

use weir_engine::{Request, Response, Transaction};

use crate::message::append;
use crate::sample::{Call, LARGEST_SAMPLE, Sample};

/// Every request leaves one, so it holds only what its server cannot show again: not the request's
/// head, and nothing at all without a body or a response that the rules may block.
#[derive(Default)]
pub struct Trail {
    /// Encoded [`Call`]s, as is the response.
    request_body: Vec<u8>,
    has_request_ended: bool,
    response: Vec<u8>,
    is_too_large: bool,
    blocked: Option<u16>,
}

impl Trail {
    /// Notes a piece of the request's body.
    pub fn request_body(&mut self, chunk: &[u8]) {
        if self.has_room(chunk) {
            append(&mut self.request_body, &Call::RequestBody(chunk.into()));
        }
    }

    /// Notes that phase 2 has run.
    pub fn request_end(&mut self) {
        self.has_request_ended = true;
    }

    /// Notes the response. Without this, the trail ends with the request.
    pub fn response_headers(&mut self, response: &Response<'_>) {
        append(&mut self.response, &Call::from(response));
    }

    /// Notes a piece of the response's body.
    pub fn response_body(&mut self, chunk: &[u8]) {
        if !self.response.is_empty() && self.has_room(chunk) {
            append(&mut self.response, &Call::ResponseBody(chunk.into()));
        }
    }

    /// Notes that phase 4 has run.
    pub fn response_end(&mut self) {
        if !self.response.is_empty() {
            append(&mut self.response, &Call::ResponseEnd);
        }
    }

    /// Notes that the rules have blocked.
    pub fn blocked(&mut self, status: u16) {
        self.blocked = Some(status);
    }

    /// The whole request of a finished `transaction`, written to `calls`. None if it is too large.
    pub fn sample<'a>(
        &self,
        request: &Request<'_>,
        transaction: &dyn Transaction,
        sent: Option<u16>,
        calls: &'a mut Vec<u8>,
    ) -> Option<Sample<'a>> {
        if self.is_too_large {
            return None;
        }
        calls.clear();
        append(calls, &Call::from(request));
        calls.extend_from_slice(&self.request_body);
        if self.has_request_ended {
            append(calls, &Call::RequestEnd);
        }
        calls.extend_from_slice(&self.response);
        (calls.len() <= LARGEST_SAMPLE).then(|| Sample::of(calls, transaction, self.blocked, sent))
    }

    fn has_room(&mut self, chunk: &[u8]) -> bool {
        let length = self.request_body.len() + self.response.len() + chunk.len();
        self.is_too_large |= length > LARGEST_SAMPLE;
        !self.is_too_large
    }
}
