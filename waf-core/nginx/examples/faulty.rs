//! The module around an engine that panics on request, for the end-to-end tests. It is built from
//! the module's own sources, so that the shipped library needs no fault and no hook for one.
//!
//! A request for `/panic/STEP` panics in the transaction's method `STEP`. A transaction that has
//! panicked blocks every later request with 418, which shows if one is ever used again.

#[path = "../src/allowance.rs"]
mod allowance;
#[path = "../src/answer.rs"]
mod answer;
#[path = "../src/coding.rs"]
mod coding;
#[cfg(not(test))]
#[path = "../src/exports.rs"]
mod exports;
#[path = "../src/ffi.rs"]
mod ffi;
#[path = "../src/finding.rs"]
mod finding;
#[path = "../src/grpc.rs"]
mod grpc;
#[path = "../src/inspection.rs"]
mod inspection;
#[path = "../src/learning.rs"]
mod learning;
#[path = "../src/ledger.rs"]
mod ledger;
#[path = "../src/log_line.rs"]
mod log_line;
#[path = "../src/objection.rs"]
mod objection;
#[path = "../src/outbox.rs"]
mod outbox;
#[path = "../src/parameters.rs"]
mod parameters;
#[path = "../src/reports.rs"]
mod reports;
#[path = "../src/shared.rs"]
mod shared;
#[path = "../src/site.rs"]
mod site;
#[path = "../src/worker.rs"]
mod worker;

use std::path::Path;
use std::sync::Arc;

use weir_engine::{Block, Engine, LogEntry, Request, Response, Transaction, Verdict};
use weir_loader::{EngineKind, Error, Loaded, Options};

fn load(kind: EngineKind, rules: &Path, options: &Options) -> Result<Loaded, Error> {
    let mut loaded = weir_loader::load(kind, rules, options)?;
    loaded.engine = Arc::new(FaultyEngine(loaded.engine));
    Ok(loaded)
}

struct FaultyEngine(Arc<dyn Engine>);

impl Engine for FaultyEngine {
    fn transaction(&self) -> Box<dyn Transaction> {
        Box::new(Faulty { inner: self.0.transaction(), fails_in: Vec::new(), panicked: false })
    }
}

struct Faulty {
    inner: Box<dyn Transaction>,
    fails_in: Vec<u8>,
    panicked: bool,
}

impl Faulty {
    fn enter(&mut self, step: &str) -> &mut dyn Transaction {
        if self.fails_in == step.as_bytes() {
            self.panicked = true;
            panic!("fault injected in {step}");
        }
        &mut *self.inner
    }
}

impl Transaction for Faulty {
    fn request_headers(&mut self, request: &Request<'_>) -> Verdict {
        if self.panicked {
            return Verdict::Block(Block { status: 418, location: None });
        }
        self.fails_in = request.uri.strip_prefix(b"/panic/").unwrap_or_default().to_vec();
        self.enter("request_headers").request_headers(request)
    }

    fn wants_request_body(&self) -> bool {
        self.inner.wants_request_body()
    }

    fn request_body(&mut self, chunk: &[u8]) -> Verdict {
        self.enter("request_body").request_body(chunk)
    }

    fn request_end(&mut self) -> Verdict {
        self.enter("request_end").request_end()
    }

    fn may_inspect_response_body(&self) -> bool {
        self.inner.may_inspect_response_body()
    }

    fn response_headers(&mut self, response: &Response<'_>) -> Verdict {
        self.enter("response_headers").response_headers(response)
    }

    fn wants_response_body(&self) -> bool {
        self.inner.wants_response_body()
    }

    fn response_body(&mut self, chunk: &[u8]) -> Verdict {
        self.enter("response_body").response_body(chunk)
    }

    fn response_end(&mut self) -> Verdict {
        self.enter("response_end").response_end()
    }

    fn finish(&mut self, status: Option<u16>) {
        self.enter("finish").finish(status);
    }

    fn log(&self) -> &[LogEntry] {
        self.inner.log()
    }

    fn reset(&mut self) {
        self.enter("reset").reset();
    }
}
