//! One site in the learner's process: what its workers say goes in, and its lessons come out.

use std::mem;

use serde::Serialize;
use weir_engine::Engine;
use weir_engine::learning::{Counters, Fingerprint, Lesson};
use weir_exchange::{Content, Folders, Generation, Message, Placement, Publisher, SiteId};
use weir_learner::{Learned, Report, Settings, SiteLearner};

pub struct Site {
    name: String,
    learner: SiteLearner,
    publisher: Publisher,
    /// When this process began to load the rules, and the matcher that came of them.
    own: (Generation, Fingerprint),
    /// The same for the newest workers that have been heard from.
    workers: Option<(Generation, Fingerprint)>,
    traffic: Traffic,
}

#[derive(Serialize)]
pub struct SiteStatus {
    has_workers_matcher: bool,
    snapshot: Option<Placement>,
    why_not_published: Option<String>,
    table_bytes: usize,
    traffic: Traffic,
    worker_cache_hit_rate: Option<f64>,
    snapshot_hit_rate: Option<f64>,
    report: Report,
}

/// All workers' counters, over one window.
#[derive(Default, Serialize)]
struct Traffic {
    requests: u64,
    values: u64,
    worker_cache_hits: u64,
    snapshot_hits: u64,
    early_stops: u64,
}

impl Traffic {
    fn add(&mut self, added: Counters) {
        for (total, added) in [
            (&mut self.requests, added.requests),
            (&mut self.values, added.values),
            (&mut self.worker_cache_hits, added.worker_cache_hits),
            (&mut self.snapshot_hits, added.snapshot_hits),
            (&mut self.early_stops, added.early_stops),
        ] {
            *total = total.saturating_add(added);
        }
    }

    fn rate(&self, hits: u64) -> Option<f64> {
        (self.values > 0).then(|| hits as f64 / self.values as f64)
    }
}

impl Site {
    /// None for an engine that learns nothing.
    pub fn new(
        name: &str,
        engine: &dyn Engine,
        began: Generation,
        folders: &Folders,
    ) -> Option<Self> {
        Some(Self {
            name: name.to_owned(),
            learner: SiteLearner::new(engine, Settings::default())?,
            publisher: Publisher::new(folders.clone(), SiteId::of(name.as_bytes())),
            own: (began, engine.pupil()?.fingerprint()),
            workers: None,
            traffic: Traffic::default(),
        })
    }

    /// Whether the workers have loaded their rules since this process did.
    pub fn is_outdated(&self) -> bool {
        self.workers.is_some_and(|(loaded, _)| loaded > self.own.0)
    }

    /// False without being outdated if the rule files have changed and nginx has not reloaded.
    pub fn has_workers_matcher(&self) -> bool {
        self.workers.is_some_and(|(_, matcher)| matcher == self.own.1)
    }

    /// Returns none if the message makes no sense.
    pub fn take(&mut self, message: Message<'_>) -> Option<()> {
        // Banks and tests are numbered by the matcher, so another's samples mean nothing here.
        let is_ours = self.workers == Some((message.generation, self.own.1));
        match message.content {
            Content::Counters { .. } if message.generation > Generation::now() => return None,
            Content::Counters { matcher, added } => {
                self.workers = self.workers.max(Some((message.generation, matcher)));
                self.traffic.add(added);
            }
            Content::Value { bank, wanted, value } if is_ours => {
                self.learner.value(bank, wanted, value);
            }
            Content::Request(sample) if is_ours => {
                let mut played = Some(());
                self.learner.request(|study| played = sample.play(study).map(drop));
                return played;
            }
            Content::Value { .. } | Content::Request(_) | Content::Incident(..) => {}
        }
        Some(())
    }

    /// Publishes what has been learned. Returns the site's name and status.
    pub fn close_window(&mut self) -> (String, SiteStatus) {
        let Learned { matcher, table, order, report } = self.learner.close_window();
        let published = self.publisher.publish(Lesson { matcher, table: &table, order: &order });
        let traffic = mem::take(&mut self.traffic);
        let status = SiteStatus {
            has_workers_matcher: self.has_workers_matcher(),
            why_not_published: published.as_ref().err().map(ToString::to_string),
            snapshot: published.ok(),
            table_bytes: table.len(),
            worker_cache_hit_rate: traffic.rate(traffic.worker_cache_hits),
            snapshot_hit_rate: traffic.rate(traffic.snapshot_hits),
            traffic,
            report,
        };
        (self.name.clone(), status)
    }
}
