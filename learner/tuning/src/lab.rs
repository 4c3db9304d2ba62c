//! Where rules meet archived requests.
//!
//! Loading rules takes the right to read their files, and a client's bytes are not for anyone with
//! that right to parse. So each trial is a forked process that has given up everything, and only
//! its masked result comes back.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, setrlimit};
use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_events::RuleBook;
use weir_exchange::{Archived, Contents, SiteId};
use weir_loader::Source;
use weir_mask::Masker;
use weir_verifier::Sandbox;
use weir_verifier::child::{self, Failure};

use crate::Error;
use crate::rules::Rules;

/// After this, no more rules are loaded for a question that can be answered in part.
const QUESTION_TIME: Duration = Duration::from_secs(60);
/// No trial takes up another request after this.
pub const TRIAL_TIME: Duration = Duration::from_secs(10);
const KEPT_RULES: usize = 4;

pub struct Lab<'a> {
    /// The newest first.
    requests: Vec<Archived<'a>>,
    pub masker: Masker,
    drop_privileges: &'a dyn Fn() -> io::Result<()>,
    deadline: Instant,
    /// The last used last. While a core lives, rules that differ only in exclusions share it.
    loaded: RefCell<VecDeque<Rc<Rules>>>,
    book: RefCell<RuleBook>,
}

impl<'a> Lab<'a> {
    pub fn new(
        archive: &'a Contents,
        secret_names: &[String],
        drop_privileges: &'a dyn Fn() -> io::Result<()>,
    ) -> Self {
        Self {
            requests: archive.distinct_requests(),
            masker: Masker::new(secret_names),
            drop_privileges,
            deadline: Instant::now() + QUESTION_TIME,
            loaded: RefCell::default(),
            book: RefCell::default(),
        }
    }

    /// The newest first.
    pub fn requests_of(&self, sites: &[impl AsRef<str>]) -> Vec<&Archived<'a>> {
        let sites: Vec<_> = sites.iter().map(|it| SiteId::of(it.as_ref().as_bytes())).collect();
        self.requests.iter().filter(|request| sites.contains(&request.site)).collect()
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub fn load(&self, source: &Source) -> Result<Rc<Rules>, Error> {
        let mut loaded = self.loaded.borrow_mut();
        let known = loaded.iter().position(|rules| rules.source == *source);
        let rules = match known.and_then(|index| loaded.remove(index)) {
            Some(rules) => rules,
            None => Rc::new(Rules::load(source, &mut self.book.borrow_mut())?),
        };
        loaded.push_back(rules.clone());
        if loaded.len() > KEPT_RULES {
            loaded.pop_front();
        }
        Ok(rules)
    }

    /// What `work` returns in a process that can open no file or socket and run no program.
    pub fn trial<T: Serialize + DeserializeOwned>(
        &self,
        work: impl FnOnce() -> T,
    ) -> Result<T, Error> {
        let confined = || self.shut_in().map(|()| work()).map_err(|error| error.to_string());
        match child::run(2 * TRIAL_TIME, confined) {
            Ok(result) => result.map_err(Error::Unconfined),
            Err(Failure::TooSlow) => Err(Error::TooSlow),
            Err(Failure::Broken) => Err(Error::Failed),
        }
    }

    fn shut_in(&self) -> io::Result<()> {
        // The library has opened the logs that the rules name. No request may reach them.
        setrlimit(Resource::Fsize, Rlimit { current: Some(0), maximum: Some(0) })?;
        (self.drop_privileges)()?;
        Sandbox::enter(&[]).map(drop)
    }
}
