//! One request's way through a transaction, shielded so that a panic costs only that request.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use weir_engine::{Request, Response, Transaction, Verdict};
use weir_exchange::report::{Action, Cause};
use weir_exchange::{Sample, Trail};

use crate::coding::{Coding, Decoder};
use crate::objection::Objection;

/// A transaction keeps its buffers, so one that has read more bytes of body is not used again.
const MAX_RECYCLED_BODY: usize = 256 << 10;

/// What nginx is to do next.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[repr(C)]
pub enum Step {
    /// Go on. What is left of the next body is of no interest.
    Pass,
    /// Go on, and show the next body or more of it.
    Read,
    /// Send the answer to the [`Objection`].
    Block,
}

type Outcome<T> = Result<T, Box<Objection>>;

pub enum Rules {
    Off,
    On(Box<dyn Transaction>),
    /// After a panic, which may have left the transaction in any state.
    Broken,
}

/// All but the transaction of what an inspection knows about its request.
#[derive(Default)]
struct Progress {
    body_bytes: usize,
    coding: Coding,
    decoder: Option<Box<Decoder>>,
    trail: Trail,
    /// None until the rules have seen the request.
    spent: Option<Duration>,
    /// Whether the rules have stopped, so that only phase 5 is left.
    has_stopped: bool,
    /// The first, with what was done about it.
    objection: Option<(Box<Objection>, Action)>,
}

pub struct Inspection {
    rules: Rules,
    /// Whether an objection is only noted.
    detect: bool,
    progress: Progress,
}

impl Inspection {
    pub fn new(rules: Rules, detect: bool) -> Self {
        Self { rules, detect, progress: Progress::default() }
    }

    /// Stops the request, unless it is only to be detected. A ban is no matter of the site's policy.
    pub fn object(&mut self, objection: Box<Objection>) -> Step {
        let (action, step) = if self.detect && objection.cause != Cause::Ban {
            (Action::Detected, Step::Pass)
        } else {
            (Action::Blocked, Step::Block)
        };
        self.progress.objection.get_or_insert((objection, action));
        step
    }

    pub fn request_headers(&mut self, request: &Request<'_>) -> Step {
        self.step(|transaction, progress| {
            progress.heed(transaction.request_headers(request))?;
            Ok(transaction.wants_request_body())
        })
    }

    pub fn request_body(&mut self, chunk: &[u8]) -> Step {
        self.step(|transaction, progress| {
            progress.body_bytes += chunk.len();
            progress.trail.request_body(chunk);
            progress.heed(transaction.request_body(chunk))?;
            Ok(transaction.wants_request_body())
        })
    }

    pub fn request_end(&mut self) -> Step {
        self.step(|transaction, progress| {
            progress.trail.request_end();
            progress.heed(transaction.request_end())?;
            Ok(transaction.may_inspect_response_body())
        })
    }

    pub fn response_headers(&mut self, response: &Response<'_>) -> Step {
        self.step(|transaction, progress| {
            // nginx takes it for the final response, and would pass the real one on as its body.
            if matches!(response.status, 100 | 102..200) {
                let cause = format!("the origin sent the interim status {}", response.status);
                return Err(Objection::unreadable(cause));
            }
            let may_go_on = transaction.may_inspect_response_body();
            let verdict = transaction.response_headers(response);
            if may_go_on || verdict != Verdict::Pass {
                progress.trail.response_headers(response);
            }
            progress.heed(verdict)?;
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
                let plain = decode(progress.coding, &mut progress.decoder, &mut chunk)?;
                progress.body_bytes += plain.len();
                progress.trail.response_body(plain);
                let verdict = transaction.response_body(plain);
                progress.heed(verdict)?;
            }
            Ok(transaction.wants_response_body())
        })
    }

    pub fn response_end(&mut self) -> Step {
        self.step(|transaction, progress| {
            progress.trail.response_end();
            progress.heed(transaction.response_end()).map(|()| false)
        })
    }

    /// Runs phase 5. Returns whether the request makes an event.
    pub fn finish(&mut self, status: Option<u16>) -> bool {
        let has_logged = self.progress.spent.is_some().then(|| {
            self.run(|transaction, _| {
                transaction.finish(status);
                Ok(!transaction.log().is_empty())
            })
        });
        match has_logged {
            Some(Ok(true)) => return true,
            Some(Err(fault)) => _ = self.progress.objection.get_or_insert((fault, Action::Logged)),
            _ => {}
        }
        self.progress.objection.is_some()
    }

    pub fn objection(&self) -> Option<(&Objection, Action)> {
        self.progress.objection.as_ref().map(|(objection, action)| (&**objection, *action))
    }

    /// The transaction and the time that it has taken, if it has seen the request and is sound.
    pub fn transaction(&self) -> Option<(&dyn Transaction, Duration)> {
        let Rules::On(transaction) = &self.rules else { return None };
        Some((&**transaction, self.progress.spent?))
    }

    /// The finished request as the rules saw it, written to `calls`. None if it is too large.
    pub fn sample<'a>(
        &self,
        request: &Request<'_>,
        sent: Option<u16>,
        calls: &'a mut Vec<u8>,
    ) -> Option<Sample<'a>> {
        let Rules::On(transaction) = &self.rules else { return None };
        self.progress.trail.sample(request, &**transaction, sent, calls)
    }

    /// Forgets the request. Returns whether the inspection is fit to serve another.
    pub fn recycle(&mut self) -> bool {
        let is_small = mem::take(&mut self.progress).body_bytes <= MAX_RECYCLED_BODY;
        match &mut self.rules {
            Rules::Off => true,
            Rules::On(transaction) => is_small && shield(|| transaction.reset()).is_some(),
            Rules::Broken => false,
        }
    }

    /// Runs `work`, which returns whether the next body is wanted.
    fn step(
        &mut self,
        work: impl FnOnce(&mut dyn Transaction, &mut Progress) -> Outcome<bool>,
    ) -> Step {
        if self.detect && self.progress.has_stopped {
            return Step::Pass;
        }
        match self.run(work) {
            Ok(false) => Step::Pass,
            Ok(true) => Step::Read,
            Err(objection) => {
                self.progress.has_stopped = true;
                self.object(objection)
            }
        }
    }

    fn run(
        &mut self,
        work: impl FnOnce(&mut dyn Transaction, &mut Progress) -> Outcome<bool>,
    ) -> Outcome<bool> {
        let transaction = match &mut self.rules {
            Rules::Off => return Ok(false),
            Rules::On(transaction) => transaction,
            Rules::Broken => return Err(Objection::panic()),
        };
        let start = Instant::now();
        let outcome = shield(|| work(&mut **transaction, &mut self.progress));
        *self.progress.spent.get_or_insert_default() += start.elapsed();
        outcome.unwrap_or_else(|| {
            shield(|| drop(mem::replace(&mut self.rules, Rules::Broken)));
            Err(Objection::panic())
        })
    }
}

impl Progress {
    fn heed(&mut self, verdict: Verdict) -> Outcome<()> {
        let Verdict::Block(block) = verdict else { return Ok(()) };
        self.trail.blocked(block.status);
        Err(Objection::of_rules(block))
    }
}

/// Consumes a start of `chunk`, which must not be empty, and returns it without its coding.
fn decode<'a, 'c: 'a>(
    coding: Coding,
    decoder: &'a mut Option<Box<Decoder>>,
    chunk: &mut &'c [u8],
) -> Outcome<&'a [u8]> {
    if coding == Coding::Identity {
        return Ok(mem::take(chunk));
    }
    if decoder.is_none() {
        *decoder = Decoder::new(coding, chunk[0]).map(Box::new);
    }
    let Some(decoder) = decoder else {
        let cause = "the response has a content coding other than gzip or deflate";
        return Err(Objection::unreadable(cause.to_owned()));
    };
    let fault = |error| Objection::unreadable(format!("the response does not decompress: {error}"));
    decoder.decode(chunk).map_err(fault)
}

/// Runs `work`, and returns none if it panics. The panic's message goes to standard error, which
/// in nginx is the error log. The caller must discard whatever `work` was changing.
pub fn shield<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
