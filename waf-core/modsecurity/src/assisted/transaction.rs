//! Reads an exchange twice, for the matcher and for the library, and has the library run each
//! phase once the two readings have been compared.

use std::sync::Arc;

use weir_engine::input::Inputs;
use weir_engine::sieve::Sifter;
use weir_engine::{Header, LogEntry, Overlay, Refusal, Request, Response, Transaction, Verdict};
use weir_seclang::{BodyProcessor, Phase, Variable};

use super::Assisted;
use crate::shim::{Exception, Exchange, Standing};
use crate::transaction::{StockTransaction, block};

/// What the library cannot know of a body that it was not given as it was sent.
const BODY_FLAGS: [Variable; 7] = [
    Variable::InboundDataError,
    Variable::MultipartStrictError,
    Variable::MultipartUnmatchedBoundary,
    Variable::ReqbodyError,
    Variable::ReqbodyErrorMsg,
    Variable::ReqbodyProcessorError,
    Variable::ReqbodyProcessorErrorMsg,
];
/// What it may fail to find in one, such as the field that a limit cuts short.
const BODY_COLLECTIONS: [Variable; 3] = [Variable::Args, Variable::ArgsPost, Variable::Files];

pub(super) struct AssistedTransaction {
    library: StockTransaction,
    reading: Reading,
    /// From the request's head, to be acted on once phase 1 has had its say.
    refusal: Option<Refusal>,
}

/// Our own reading of the exchange.
struct Reading {
    inputs: Inputs,
    sifter: Sifter,
    loads_entities: bool,
    /// Whether the library's XML values are ours, which it has no way to show.
    covers_xml: bool,
}

impl AssistedTransaction {
    pub(super) fn new(engine: &Assisted) -> Self {
        let response = [Variable::ResponseBody, Variable::OutboundDataError];
        let reading = Reading {
            inputs: engine
                .sieve
                .inputs(BODY_FLAGS.into_iter().chain(BODY_COLLECTIONS).chain(response)),
            sifter: Sifter::new(engine.sieve.clone(), &engine.pupil),
            loads_entities: engine.loads_entities,
            covers_xml: true,
        };
        Self { library: StockTransaction::new(engine.rules.clone()), reading, refusal: None }
    }

    fn is(&self, test: impl FnOnce(Standing) -> bool) -> bool {
        self.library.exchange().is_some_and(|exchange| test(exchange.standing()))
    }

    /// Runs `phase`, unless the library's `verdict` on taking in its inputs ends the transaction.
    fn run_after(&mut self, verdict: Verdict, phase: Phase) -> Verdict {
        if verdict != Verdict::Pass || !self.is(|standing| standing.is_on) {
            return verdict;
        }
        self.library.step(|exchange| {
            self.reading.sift(phase, exchange)?;
            exchange.run(phase)
        })
    }

    /// Logs the refusal, and blocks if the engine is on and nothing has blocked yet.
    fn refuse(&mut self, verdict: Verdict, refusal: Option<Refusal>) -> Verdict {
        let Some(refusal) = refusal.filter(|_| self.is(|standing| standing.is_on)) else {
            return verdict;
        };
        self.library.note(&refusal.cause);
        let blocks = verdict == Verdict::Pass && self.is(|standing| standing.blocks);
        if blocks { block(refusal.status) } else { verdict }
    }
}

impl Reading {
    fn sift(&mut self, phase: Phase, exchange: &mut Exchange) -> Result<(), Exception> {
        let Self { inputs, sifter, covers_xml, .. } = self;
        let ruled_out = sifter.sift(phase, inputs, |variable| match variable {
            Variable::Xml => *covers_xml,
            _ => exchange.values(variable).is_some_and(|mut theirs| {
                if variable.names_of().is_some() {
                    theirs.iter_mut().for_each(|(_, value)| *value = b"");
                }
                lacking(theirs, values(inputs, variable)).is_empty()
            }),
        });
        exchange.rule_out(ruled_out)
    }

    /// Has the library parse the request body. One that we gave up on for its depth or its cost
    /// is kept from it, for it would not give up.
    fn hand_over_body(
        &mut self,
        is_refused: bool,
        exchange: &mut Exchange,
    ) -> Result<Verdict, Exception> {
        let failed = self.inputs.scalar(Variable::ReqbodyProcessorError) == b"1";
        let is_withheld = is_refused && failed;
        let is_as_sent = !is_withheld && self.inputs.is_request_body_as_sent();
        let body = self.inputs.take_request_body();
        if !is_withheld
            && !body.is_empty()
            && let blocked @ Verdict::Block(_) = exchange.request_body(&body)?
        {
            return Ok(blocked);
        }
        drop(body);
        let verdict = exchange.request_end()?;

        // The same bytes went through the same libxml2. What is left of a document with errors
        // depends on how it was fed.
        let theirs = exchange.values(Variable::ReqbodyError);
        let is_sound = !failed && theirs.is_some_and(|flag| flag[0].1 == b"0");
        self.covers_xml = exchange.standing().processor() != Some(BodyProcessor::Xml)
            || is_sound && is_as_sent && !self.loads_entities;
        if !is_as_sent {
            self.complete(exchange)?;
        }
        Ok(verdict)
    }

    /// Gives the library what we made of a body that was cut short, decompressed or withheld.
    fn complete(&self, exchange: &mut Exchange) -> Result<(), Exception> {
        for flag in BODY_FLAGS {
            exchange.set(flag, (b"", self.inputs.scalar(flag)))?;
        }
        for collection in BODY_COLLECTIONS {
            let theirs = exchange.values(collection).ok_or(Exception)?;
            let missing = lacking(values(&self.inputs, collection), theirs);
            missing.into_iter().try_for_each(|member| exchange.set(collection, member))?;
        }
        Ok(())
    }
}

/// Our keys and values of `variable`. Of names, only the keys.
fn values(inputs: &Inputs, variable: Variable) -> Vec<Header<'_>> {
    match variable.names_of() {
        Some(_) => inputs.pairs(variable).iter().map(|(key, _)| (key, &b""[..])).collect(),
        None if variable.is_collection() => inputs.pairs(variable).iter().collect(),
        None => vec![(b"", inputs.scalar(variable))],
    }
}

/// Those of `members` that are not among `others`.
fn lacking<'a>(mut members: Vec<Header<'a>>, mut others: Vec<Header<'_>>) -> Vec<Header<'a>> {
    others.sort_unstable();
    members.retain(|&(key, value)| {
        others.binary_search_by(|it| (it.0, it.1).cmp(&(key, value))).is_err()
    });
    members
}

impl Transaction for AssistedTransaction {
    fn exclude(&mut self, overlay: &Arc<Overlay>) {
        self.library.exclude(overlay);
    }

    fn request_headers(&mut self, request: &Request<'_>) -> Verdict {
        self.refusal = self.reading.inputs.request_head(request);
        self.reading.inputs.copy_request_body();
        let verdict = self.library.request_headers(request);
        let verdict = self.run_after(verdict, Phase::RequestHeaders);
        if let Some(processor) = self.library.exchange().and_then(|it| it.standing().processor()) {
            self.reading.inputs.set_processor(processor);
        }
        verdict
    }

    fn wants_request_body(&self) -> bool {
        self.is(|standing| standing.reads_request_body) && self.reading.inputs.wants_request_body()
    }

    fn request_body(&mut self, chunk: &[u8]) -> Verdict {
        let refusal = self.wants_request_body().then(|| self.reading.inputs.request_body(chunk));
        self.refuse(Verdict::Pass, refusal.flatten())
    }

    fn request_end(&mut self) -> Verdict {
        let mut refusal = self.refusal.take();
        let verdict = if self.is(|standing| standing.reads_request_body) {
            let own = self.reading.inputs.request_end();
            let is_refused = own.is_some();
            refusal = refusal.or(own);
            let verdict = self.library.step(|it| self.reading.hand_over_body(is_refused, it));
            self.run_after(verdict, Phase::RequestBody)
        } else {
            self.library.request_end()
        };
        // What an `allow` exempts from the rules need not have been readable to them.
        let is_exempt = self.is(|standing| standing.is_exempt);
        self.refuse(verdict, refusal.filter(|_| !is_exempt))
    }

    fn may_inspect_response_body(&self) -> bool {
        self.library.may_inspect_response_body()
    }

    fn response_headers(&mut self, response: &Response<'_>) -> Verdict {
        self.reading.inputs.response_head(response);
        let verdict = self.library.response_headers(response);
        self.run_after(verdict, Phase::ResponseHeaders)
    }

    fn wants_response_body(&self) -> bool {
        self.library.wants_response_body() && self.reading.inputs.wants_response_body()
    }

    fn response_body(&mut self, chunk: &[u8]) -> Verdict {
        let refusal = self.wants_response_body().then(|| self.reading.inputs.response_body(chunk));
        self.refuse(Verdict::Pass, refusal.flatten())
    }

    fn response_end(&mut self) -> Verdict {
        if !self.library.wants_response_body() {
            return self.library.response_end();
        }
        let inputs = &mut self.reading.inputs;
        inputs.response_end();
        let verdict = self.library.step(|exchange| {
            let flag = Variable::OutboundDataError;
            exchange.set(flag, (b"", inputs.scalar(flag)))?;
            match exchange.response_body(inputs.scalar(Variable::ResponseBody))? {
                Verdict::Pass => exchange.response_end(),
                blocked => Ok(blocked),
            }
        });
        self.run_after(verdict, Phase::ResponseBody)
    }

    fn finish(&mut self, status: Option<u16>) {
        // The client has been answered, so an exception can only be logged.
        let _ = self.library.step(|exchange| {
            self.reading.sift(Phase::Logging, exchange)?;
            exchange.finish(status)
        });
    }

    fn log(&self) -> &[LogEntry] {
        self.library.log()
    }

    fn reset(&mut self) {
        self.library.reset();
        self.reading.inputs.reset();
        self.reading.sifter.reset();
        self.reading.covers_xml = true;
        self.refusal = None;
    }
}
