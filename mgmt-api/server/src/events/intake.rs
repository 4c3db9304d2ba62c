//! Empties the workers' rings. It waits for nothing but the processor, so counters stay true even
//! while events are dropped.
//!
//! A worker faces the network, so no record is trusted.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use jiff::{SignedDuration, Timestamp};
use tokio::sync::watch;
use weir_events::{Context, Event, RuleBook, describe};
use weir_exchange::report::{self, Report};
use weir_exchange::{Consumer, Rings, SiteId};
use weir_guard::Countries;
use weir_mask::Masker;

use super::counts::Loss;
use crate::Shared;
use crate::deploy::Deployed;
use crate::filter::Charge;
use crate::resources::open_countries;

const ALARM: &str = "events:intake";
const PAUSE: Duration = Duration::from_millis(20);
/// Events get this share of the time, and may save up this much of it.
const SHARE: f64 = 0.4;
const LONGEST_BURST: Duration = Duration::from_secs(3);
/// A new site serves before its revision is in force. Its reports wait so long, within this room.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const WAITING_BYTES: usize = 4 << 20;

struct Intake {
    app: Shared,
    to_store: SyncSender<Arc<Event>>,
    changes: watch::Receiver<Arc<Deployed>>,
    deployed: Arc<Deployed>,
    /// The names of each site and its policy. Old workers may still report for one that is gone.
    sites: HashMap<SiteId, (String, String)>,
    masker: Masker,
    rules: RuleBook,
    countries: Option<Countries>,
    waiting: Vec<(Instant, Vec<u8>)>,
    waiting_bytes: usize,
    budget: Duration,
}

pub fn run(app: Shared, to_store: SyncSender<Arc<Event>>) {
    let mut changes = app.deployer.watch();
    changes.mark_changed();
    let mut intake = Intake {
        deployed: app.deployer.current(),
        sites: HashMap::new(),
        masker: Masker::default(),
        rules: RuleBook::default(),
        countries: None,
        waiting: Vec::new(),
        waiting_bytes: 0,
        budget: LONGEST_BURST,
        app,
        to_store,
        changes,
    };
    intake.follow_changes();
    let mut rings = attach(&intake.app);
    loop {
        let start = Instant::now();
        intake.round(&mut rings);
        thread::sleep(PAUSE);
        intake.budget = LONGEST_BURST.min(intake.budget + start.elapsed().mul_f64(SHARE));
    }
}

fn attach(app: &Shared) -> Consumer {
    loop {
        let rings = Rings::open(&app.setup.reports).and_then(|it| it.consumer());
        match rings.and_then(|it| it.ok_or(io::Error::other("another process reads them"))) {
            Ok(rings) => {
                app.alarms.clear(ALARM);
                return rings;
            }
            Err(error) => {
                app.alarms.raise(ALARM, format!("cannot read the workers' reports: {error}"))
            }
        }
        thread::sleep(Duration::from_secs(1));
    }
}

impl Intake {
    fn round(&mut self, rings: &mut Consumer) {
        let is_due = self.waiting.first().is_some_and(|(since, _)| since.elapsed() > LONGEST_WAIT);
        if self.follow_changes() || is_due {
            self.waiting_bytes = 0;
            mem::take(&mut self.waiting).iter().for_each(|(since, it)| self.take(it, *since));
        }
        let (now, mut has_looked) = (Instant::now(), false);
        let lost = rings.drain(|record| {
            if !mem::replace(&mut has_looked, true) {
                self.countries = open_countries(&self.app);
            }
            self.take(record, now);
        });
        self.app.events.counts().lose_reports(lost);
    }

    fn follow_changes(&mut self) -> bool {
        if !self.changes.has_changed().unwrap_or(false) {
            return false;
        }
        let before = mem::replace(&mut self.deployed, self.changes.borrow_and_update().clone());
        let config = &self.deployed.config;
        for (name, site) in &config.sites {
            self.sites.insert(SiteId::of(name.as_bytes()), (name.clone(), site.policy.clone()));
        }
        self.masker = Masker::new(&config.events.masked_names);
        self.rules = RuleBook::default();
        self.app.events.counts().follow(&before.config, config);
        self.app.events.exports.follow(&self.app, &config.events);
        true
    }

    fn take(&mut self, record: &[u8], since: Instant) {
        let Some(report) = Report::decode(record) else { return self.lose(Loss::Malformed) };
        let Some((site, policy)) = self.sites.get(&report.site()).cloned() else {
            if since.elapsed() > LONGEST_WAIT || self.waiting_bytes > WAITING_BYTES {
                return self.lose(Loss::Malformed);
            }
            self.waiting_bytes += record.len();
            return self.waiting.push((since, record.to_vec()));
        };
        match report {
            Report::Traffic(_, traffic) => self.app.events.counts().add_traffic(&site, &traffic),
            Report::Offence(_, offence) => {
                let banning = self.deployed.config.policies.get(&policy).map(|it| it.ban);
                self.app.filter.charge(Charge {
                    offence,
                    site,
                    banning: banning.unwrap_or_default(),
                });
            }
            Report::Event(_) if self.budget.is_zero() => self.lose(Loss::Flood),
            Report::Event(report) => match self.describe(&report, &site, &policy) {
                Some(event) => self.pass_on(Arc::new(event)),
                None => self.lose(Loss::Malformed),
            },
        }
    }

    fn describe(&mut self, report: &report::Event, site: &str, policy: &str) -> Option<Event> {
        // An event from the future would never expire.
        let tomorrow = Timestamp::now() + SignedDuration::from_hours(24);
        if report.id.time() > tomorrow.as_millisecond() as u64 {
            return None;
        }
        let country = self.countries.as_ref().and_then(|it| it.lookup(report.client.ip()));
        let source = self.deployed.policies.get(policy);
        let rules = source.map(|source| self.rules.rules(&source.file)).unwrap_or_default();
        let unknown = Default::default();
        let context = Context {
            site,
            policy_name: policy,
            policy: self.deployed.config.policies.get(policy).unwrap_or(&unknown),
            revision: self.deployed.revision.number,
            country: country.map(|it| it.to_string()),
            rules: &rules,
            masker: &self.masker,
        };
        let start = Instant::now();
        let event = catch_unwind(AssertUnwindSafe(|| describe(report, context))).ok();
        self.budget = self.budget.saturating_sub(start.elapsed());
        event
    }

    fn pass_on(&self, event: Arc<Event>) {
        self.app.events.counts().add_event(&event);
        self.app.events.exports.offer(&event);
        if self.to_store.try_send(event).is_err() {
            self.lose(Loss::Flood);
        }
    }

    fn lose(&self, loss: Loss) {
        self.app.events.counts().lose(loss, 1);
    }
}
