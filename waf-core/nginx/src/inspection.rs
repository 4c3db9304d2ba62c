//! One request's way through a transaction, shielded so that a panic costs only that request.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};

use weir_engine::{Block, Request, Response, Transaction, Verdict};

use crate::coding::{Coding, Decoder};
use crate::log_line::{self, Summary};

/// A transaction keeps its buffers, so one that has read more bytes of body is not used again.
const MAX_RECYCLED_BODY: usize = 256 << 10;
/// Clients and proxies refuse header lines much longer than this.
const MAX_LOCATION: usize = 4000;

/// What nginx is to do next.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[repr(C)]
pub enum Step {
    /// Go on. What is left of the next body is of no interest.
    Pass,
    /// Go on, and show the next body or more of it.
    Read,
    /// Send the [`Answer`].
    Block,
}

/// A [`Block`] in a form that is safe to send.
#[derive(Debug, Default, Eq, PartialEq)]
pub struct Answer {
    /// The status of a final response.
    pub status: u16,
    /// Visible ASCII. Empty when there is none.
    pub location: Vec<u8>,
}

impl From<Block> for Answer {
    fn from(block: Block) -> Self {
        let mut location = Vec::new();
        for byte in block.location.unwrap_or_default() {
            match byte {
                _ if location.len() >= MAX_LOCATION => break,
                b'!'..=b'~' => location.push(byte),
                _ => location.extend(format!("%{byte:02X}").bytes()),
            }
        }
        let status = if (200..600).contains(&block.status) { block.status } else { 403 };
        Self { status, location }
    }
}

/// Why a request goes no further.
enum Stop {
    Blocked(Block),
    Unreadable(String),
}

fn heed(verdict: Verdict) -> Result<(), Stop> {
    match verdict {
        Verdict::Pass => Ok(()),
        Verdict::Block(block) => Err(Stop::Blocked(block)),
    }
}

/// All but the transaction of what an inspection knows about its request.
#[derive(Default)]
struct Progress {
    body_bytes: usize,
    coding: Coding,
    decoder: Option<Box<Decoder>>,
    answer: Option<Answer>,
    /// A reason to stop that the transaction's log does not hold.
    failure: Option<String>,
    line: String,
}

pub struct Inspection {
    /// None after a panic, which may have left it in any state.
    transaction: Option<Box<dyn Transaction>>,
    progress: Progress,
}

impl Inspection {
    pub fn new(transaction: impl FnOnce() -> Box<dyn Transaction>) -> Self {
        Self { transaction: shield(transaction), progress: Progress::default() }
    }

    pub fn request_headers(&mut self, request: &Request<'_>) -> Step {
        self.step(|transaction, _| {
            heed(transaction.request_headers(request))?;
            Ok(transaction.wants_request_body())
        })
    }

    pub fn request_body(&mut self, chunk: &[u8]) -> Step {
        self.step(|transaction, progress| {
            progress.body_bytes += chunk.len();
            heed(transaction.request_body(chunk))?;
            Ok(transaction.wants_request_body())
        })
    }

    pub fn request_end(&mut self) -> Step {
        self.step(|transaction, _| {
            heed(transaction.request_end())?;
            Ok(transaction.may_inspect_response_body())
        })
    }

    pub fn response_headers(&mut self, response: &Response<'_>) -> Step {
        self.step(|transaction, progress| {
            // nginx takes it for the final response, and would pass the real one on as its body.
            if matches!(response.status, 100 | 102..200) {
                let cause = format!("the origin sent the interim status {}", response.status);
                return Err(Stop::Unreadable(cause));
            }
            heed(transaction.response_headers(response))?;
            let wanted = transaction.wants_response_body();
            if wanted {
                progress.coding = Coding::of(response.headers);
            }
            Ok(wanted)
        })
    }

    /// Takes a piece of the body as the origin sent it. The rules see it decompressed.
    pub fn response_body(&mut self, mut chunk: &[u8]) -> Step {
        self.step(|transaction, progress| {
            while !chunk.is_empty() && transaction.wants_response_body() {
                let plain = progress.decode(&mut chunk)?;
                let length = plain.len();
                heed(transaction.response_body(plain))?;
                progress.body_bytes += length;
            }
            Ok(transaction.wants_response_body())
        })
    }

    pub fn response_end(&mut self) -> Step {
        self.step(|transaction, _| heed(transaction.response_end()).map(|()| false))
    }

    /// What to send after a [`Step::Block`].
    pub fn answer(&self) -> Option<&Answer> {
        self.progress.answer.as_ref()
    }

    /// Runs phase 5. Returns the line for the error log, empty if there is nothing to say.
    pub fn finish(&mut self, summary: &Summary<'_>) -> &str {
        let blocked = self.progress.answer.is_some();
        self.step(|transaction, _| {
            transaction.finish(summary.status);
            Ok(false)
        });
        let log = shield(|| self.transaction.as_ref().map(|it| (it.log(), it.is_partial())));
        let (log, partial) = log.flatten().unwrap_or_default();
        let failure = self.progress.failure.as_deref();
        if blocked || failure.is_some() || !log.is_empty() {
            self.progress.line = log_line::compose(summary, blocked, partial, failure, log);
        }
        &self.progress.line
    }

    /// Forgets the request. Returns whether the inspection is fit to serve another.
    pub fn recycle(&mut self) -> bool {
        mem::take(&mut self.progress).body_bytes <= MAX_RECYCLED_BODY
            && self.transaction.as_mut().and_then(|it| shield(|| it.reset())).is_some()
    }

    /// Runs `work`, which returns whether the next body is wanted.
    fn step(
        &mut self,
        work: impl FnOnce(&mut dyn Transaction, &mut Progress) -> Result<bool, Stop>,
    ) -> Step {
        let progress = &mut self.progress;
        let outcome = self.transaction.as_mut().and_then(|it| shield(|| work(&mut **it, progress)));
        let (status, failure) = match outcome {
            Some(Ok(false)) => return Step::Pass,
            Some(Ok(true)) => return Step::Read,
            Some(Err(Stop::Blocked(block))) => {
                progress.answer = Some(block.into());
                return Step::Block;
            }
            Some(Err(Stop::Unreadable(cause))) => (502, cause),
            None => {
                shield(|| drop(self.transaction.take()));
                (500, "the rule engine panicked".to_owned())
            }
        };
        progress.answer = Some(Answer { status, location: Vec::new() });
        progress.failure = Some(failure);
        Step::Block
    }
}

impl Progress {
    /// Consumes a start of `chunk`, which must not be empty, and returns it without its coding.
    fn decode<'a, 'c: 'a>(&'a mut self, chunk: &mut &'c [u8]) -> Result<&'a [u8], Stop> {
        if self.coding == Coding::Identity {
            return Ok(mem::take(chunk));
        }
        if self.decoder.is_none() {
            self.decoder = Decoder::new(self.coding, chunk[0]).map(Box::new);
        }
        let Some(decoder) = &mut self.decoder else {
            let cause = "the response has a content coding other than gzip or deflate";
            return Err(Stop::Unreadable(cause.to_owned()));
        };
        decoder
            .decode(chunk)
            .map_err(|error| Stop::Unreadable(format!("the response does not decompress: {error}")))
    }
}

/// Runs `work`, and returns none if it panics. The panic's message goes to standard error, which
/// in nginx is the error log. The caller must discard whatever `work` was changing.
pub fn shield<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_cannot_end_its_header() {
        let location = Some(b"/a b\r\nSet-Cookie: x\0\xff%41".to_vec());
        let answer = Answer::from(Block { status: 302, location });
        assert_eq!(answer.location, b"/a%20b%0D%0ASet-Cookie:%20x%00%FF%41");
    }

    #[test]
    fn a_status_that_cannot_end_a_request_becomes_403() {
        let sent = |status| Answer::from(Block { status, location: None }).status;
        assert_eq!([0, 101, 200, 599, 600].map(sent), [403, 403, 200, 599, 403]);
    }
}
