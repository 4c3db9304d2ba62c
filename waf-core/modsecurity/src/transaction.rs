//! Drives the library in the order of ModSecurity's nginx connector.

use std::sync::Arc;

use weir_engine::{Block, Exemptions, LogEntry, Overlay, Request, Response, Transaction, Verdict};

use crate::shim::{Exception, Exchange, Rules};

pub(crate) struct StockTransaction {
    rules: Arc<Rules>,
    exemptions: Exemptions,
    state: State,
    log: Vec<LogEntry>,
    /// How many of the library's entries are in `log`.
    collected: usize,
}

enum State {
    /// No request yet. The library's transaction notes the time when it is made, so it waits.
    Idle,
    Open(Exchange),
    /// The library cannot inspect this request. Every further step blocks with this status.
    Refused(u16),
}

impl StockTransaction {
    pub(crate) fn new(rules: Arc<Rules>) -> Self {
        Self {
            rules,
            exemptions: Exemptions::default(),
            state: State::Idle,
            log: Vec::new(),
            collected: 0,
        }
    }

    /// Calls the library and collects what it logged. If it throws, the request is blocked.
    pub(crate) fn step(
        &mut self,
        call: impl FnOnce(&mut Exchange) -> Result<Verdict, Exception>,
    ) -> Verdict {
        let result = match &mut self.state {
            State::Refused(status) => return block(*status),
            State::Idle => match Exchange::new(&self.rules) {
                Ok(exchange) => {
                    self.state = State::Open(exchange);
                    return self.step(call);
                }
                Err(exception) => Err(exception),
            },
            State::Open(exchange) => {
                let result = call(exchange);
                while let Some(entry) = exchange.entry(self.collected) {
                    self.log.push(entry);
                    self.collected += 1;
                }
                result
            }
        };
        result.unwrap_or_else(|Exception| self.refuse(500, "libmodsecurity threw an exception"))
    }

    fn refuse(&mut self, status: u16, cause: &str) -> Verdict {
        self.state = State::Refused(status);
        self.note(cause);
        block(status)
    }

    /// Logs what no rule has said.
    pub(crate) fn note(&mut self, message: &str) {
        self.log.push(LogEntry { message: message.into(), ..LogEntry::default() });
    }

    /// The library's transaction, if one is open.
    pub(crate) fn exchange(&self) -> Option<&Exchange> {
        if let State::Open(exchange) = &self.state { Some(exchange) } else { None }
    }

    fn asks(&self, question: fn(&Exchange) -> bool) -> bool {
        self.exchange().is_some_and(question)
    }
}

pub(crate) fn block(status: u16) -> Verdict {
    Verdict::Block(Block { status, location: None })
}

impl Transaction for StockTransaction {
    fn exclude(&mut self, overlay: &Arc<Overlay>) {
        self.exemptions.set_overlay(overlay);
    }

    fn request_headers(&mut self, request: &Request<'_>) -> Verdict {
        // The library takes these as C strings, and would not see what follows a NUL.
        if [request.method, request.uri, request.version].iter().any(|part| part.contains(&0)) {
            return self.refuse(400, "the request line holds a NUL byte");
        }
        self.exemptions.begin(request);
        let exemptions = (!self.exemptions.is_empty()).then(|| self.exemptions.clone());
        self.step(|exchange| {
            exemptions.into_iter().for_each(|exemptions| exchange.exempt(exemptions));
            let mut verdict = exchange.connection(request.client, request.server)?;
            if verdict == Verdict::Pass {
                verdict = exchange.request_line(request)?;
            }
            if verdict == Verdict::Pass {
                verdict = exchange.request_headers(request.headers)?;
            }
            Ok(verdict)
        })
    }

    fn wants_request_body(&self) -> bool {
        self.asks(Exchange::wants_request_body)
    }

    fn request_body(&mut self, chunk: &[u8]) -> Verdict {
        self.step(|exchange| exchange.request_body(chunk))
    }

    fn request_end(&mut self) -> Verdict {
        self.step(Exchange::request_end)
    }

    fn may_inspect_response_body(&self) -> bool {
        self.asks(Exchange::may_inspect_response_body)
    }

    fn response_headers(&mut self, response: &Response<'_>) -> Verdict {
        self.step(|exchange| exchange.response_headers(response))
    }

    fn wants_response_body(&self) -> bool {
        self.asks(Exchange::wants_response_body)
    }

    fn response_body(&mut self, chunk: &[u8]) -> Verdict {
        self.step(|exchange| exchange.response_body(chunk))
    }

    fn response_end(&mut self) -> Verdict {
        self.step(Exchange::response_end)
    }

    fn finish(&mut self, status: Option<u16>) {
        // The client has been answered, so an exception can only be logged.
        let _ = self.step(|exchange| exchange.finish(status));
    }

    fn log(&self) -> &[LogEntry] {
        &self.log
    }

    fn reset(&mut self) {
        self.state = State::Idle;
        self.log.clear();
        self.collected = 0;
    }
}
