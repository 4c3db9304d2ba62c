//! A policy's rules, loaded for trials.

use std::sync::Arc;

use weir_config::Policy;
use weir_engine::{Engine, LogEntry, Request, Transaction};
use weir_events::{Context, Event, EventId, RuleBook, describe};
use weir_exchange::{Decision, Sample, SiteId, report};
use weir_loader::{Blocking, Options, Source};
use weir_mask::Masker;

use crate::Error;

pub struct Rules {
    pub source: Source,
    engine: Arc<dyn Engine>,
    descriptions: weir_events::Rules,
}

impl Rules {
    /// They log all that matches, and share no state with the workers.
    pub fn load(source: &Source, book: &mut RuleBook) -> Result<Self, Error> {
        let options = Options {
            state_dir: None,
            blocking: Blocking::Complete,
            worker_cache: false,
            ..source.options.clone()
        };
        let engine = weir_loader::load(source.kind, &source.file, &options)?.engine;
        Ok(Self { source: source.clone(), engine, descriptions: book.rules(&source.file) })
    }

    pub fn runner<'a>(&'a self, masker: &'a Masker) -> Runner<'a> {
        Runner { rules: self, masker, transaction: self.engine.transaction() }
    }
}

/// Plays one request after another.
pub struct Runner<'a> {
    rules: &'a Rules,
    masker: &'a Masker,
    pub transaction: Box<dyn Transaction>,
}

impl Runner<'_> {
    /// None if the sample is malformed.
    pub fn replay(&mut self, sample: &Sample<'_>) -> Option<Decision> {
        self.transaction.reset();
        sample.play_on(&mut *self.transaction)
    }

    /// The request and what the rules logged, masked as an event is. The rest of it means nothing.
    pub fn describe(&self, policy: &Policy, head: &Request<'_>, log: &[LogEntry]) -> Event {
        let report = report::Event::new(EventId::new(0, 0), SiteId::of(b""), head, log);
        let (rules, masker) = (&self.rules.descriptions, self.masker);
        let context = Context {
            site: "",
            policy_name: "",
            policy,
            revision: 0,
            country: None,
            rules,
            masker,
        };
        describe(&report, context)
    }
}
