//! Takes samples of what passes through a transaction.

use weir_engine::scoring::Assessment;
use weir_engine::{Influences, LogEntry, Request, Response, Transaction, Verdict};

use crate::message::append;
use crate::sample::{Call, LARGEST_SAMPLE, Sample};

/// Chooses the requests that a [`Recorder`] samples, and receives them.
pub trait Sampler {
    /// Asked once per request, at its start.
    fn wants_request(&mut self) -> bool;

    /// Takes a chosen request once it is finished, unless it grew too large.
    fn request(&mut self, sample: Sample<'_>);
}

/// A transaction that behaves as the one inside it. A request that is not sampled costs it one
/// question to the sampler, and one branch per call.
pub struct Recorder<S> {
    inner: Box<dyn Transaction>,
    sampler: S,
    tape: Option<Tape>,
}

#[derive(Default)]
struct Tape {
    calls: Vec<u8>,
    blocked: Option<u16>,
}

impl<S> Recorder<S> {
    /// Wraps a new or reset transaction.
    pub fn new(inner: Box<dyn Transaction>, sampler: S) -> Self {
        Self { inner, sampler, tape: None }
    }

    /// Notes a call that has been made, and passes on its verdict.
    fn record<'a>(&mut self, verdict: Verdict, call: impl FnOnce() -> Call<'a>) -> Verdict {
        let Some(tape) = &mut self.tape else { return verdict };
        if let Verdict::Block(block) = &verdict {
            tape.blocked.get_or_insert(block.status);
        }
        match call() {
            // Not worth copying only to find it too large.
            Call::RequestBody(chunk) | Call::ResponseBody(chunk)
                if chunk.len() > LARGEST_SAMPLE =>
            {
                self.tape = None;
            }
            call => append(&mut tape.calls, &call),
        }
        self.tape.take_if(|tape| tape.calls.len() > LARGEST_SAMPLE);
        verdict
    }
}

impl<S: Sampler> Transaction for Recorder<S> {
    fn request_headers(&mut self, request: &Request<'_>) -> Verdict {
        self.tape = self.sampler.wants_request().then(Tape::default);
        let verdict = self.inner.request_headers(request);
        self.record(verdict, || request.into())
    }

    fn wants_request_body(&self) -> bool {
        self.inner.wants_request_body()
    }

    fn request_body(&mut self, chunk: &[u8]) -> Verdict {
        let verdict = self.inner.request_body(chunk);
        self.record(verdict, || Call::RequestBody(chunk.into()))
    }

    fn request_end(&mut self) -> Verdict {
        let verdict = self.inner.request_end();
        self.record(verdict, || Call::RequestEnd)
    }

    fn may_inspect_response_body(&self) -> bool {
        self.inner.may_inspect_response_body()
    }

    fn response_headers(&mut self, response: &Response<'_>) -> Verdict {
        let verdict = self.inner.response_headers(response);
        self.record(verdict, || response.into())
    }

    fn wants_response_body(&self) -> bool {
        self.inner.wants_response_body()
    }

    fn response_body(&mut self, chunk: &[u8]) -> Verdict {
        let verdict = self.inner.response_body(chunk);
        self.record(verdict, || Call::ResponseBody(chunk.into()))
    }

    fn response_end(&mut self) -> Verdict {
        let verdict = self.inner.response_end();
        self.record(verdict, || Call::ResponseEnd)
    }

    fn finish(&mut self, status: Option<u16>) {
        self.inner.finish(status);
        if let Some(Tape { calls, blocked }) = self.tape.take() {
            self.sampler.request(Sample::of(&calls, &*self.inner, blocked, status));
        }
    }

    fn log(&self) -> &[LogEntry] {
        self.inner.log()
    }

    fn is_partial(&self) -> bool {
        self.inner.is_partial()
    }

    fn influences(&self) -> Option<Influences> {
        self.inner.influences()
    }

    fn assessment(&self) -> Option<Assessment> {
        self.inner.assessment()
    }

    fn reset(&mut self) {
        self.tape = None;
        self.inner.reset();
    }
}
