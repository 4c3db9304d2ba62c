//! One site in the learner's process: what its workers say goes in, and its lessons come out.

use std::mem;
use std::time::Duration;

use jiff::Timestamp;
use weir_engine::Engine;
use weir_engine::learning::{Fingerprint, Lesson};
use weir_exchange::{Content, Folders, Generation, Message, Placement, Publisher, Reader, SiteId};
use weir_learner::status::{SiteLearning, SnapshotMemory, WindowSummary, WindowTraffic};
use weir_learner::{Learned, Settings, SiteLearner};

/// With fewer requests in a window, or with under one a second, a lesson saves less than it costs.
const FEWEST_REQUESTS: u64 = 10;
/// A site whose table may not grow to this is given no huge pages, of which it would take two.
const WORTH_HUGE_PAGES: usize = 1 << 20;
/// The busy windows for which an earlier learner's larger table is preferred.
const PATIENCE: u32 = 3;
const HISTORY: usize = 30;

pub struct Site {
    name: String,
    learner: SiteLearner,
    publisher: Publisher,
    reader: Reader,
    /// When this process began to load the rules, and the matcher that came of them.
    own: (Generation, Fingerprint),
    /// The same for the newest workers that have been heard from.
    workers: Option<(Generation, Fingerprint)>,
    traffic: WindowTraffic,
    busy_windows: u32,
    status: SiteLearning,
}

impl Site {
    /// None for an engine that learns nothing.
    pub fn new(
        name: &str,
        engine: &dyn Engine,
        began: Generation,
        folders: &Folders,
    ) -> Option<Self> {
        let id = SiteId::of(name.as_bytes());
        Some(Self {
            name: name.to_owned(),
            learner: SiteLearner::new(engine, Settings::default())?,
            publisher: Publisher::new(folders.clone(), id),
            reader: Reader::new(&folders.shared, id),
            own: (began, engine.pupil()?.fingerprint()),
            workers: None,
            traffic: WindowTraffic::default(),
            busy_windows: 0,
            status: SiteLearning::default(),
        })
    }

    pub fn matcher_name(&self) -> String {
        self.own.1[..8].iter().map(|byte| format!("{byte:02x}")).collect()
    }

    pub fn set_share(&mut self, whole: &Settings, share: f64) {
        let settings = whole.part(share);
        self.publisher.set_compact(settings.table_bytes < WORTH_HUGE_PAGES);
        self.learner.set_bounds(&settings);
        self.status.share = share;
    }

    /// Goes on from the order that an earlier learner has left.
    pub fn inherit(&mut self) {
        if let Some(order) = self.published(|lesson| lesson.order.to_vec()) {
            self.learner.resume(&order);
        }
    }

    /// Reads the lesson that the workers find, if it is for this matcher.
    fn published<T>(&mut self, read: impl Fn(Lesson<'_>) -> T) -> Option<T> {
        let (mut found, matcher) = (None, self.own.1);
        self.reader.refresh();
        let is_whole = self.reader.lesson(&mut |lesson| {
            found = (lesson.matcher == matcher).then(|| read(lesson));
        });
        self.reader.close();
        found.filter(|_| is_whole)
    }

    /// Whether the workers have loaded another matcher since this process loaded its own. If it
    /// is the other way round, the rule files have changed and nginx has not reloaded.
    pub fn is_outdated(&self) -> bool {
        self.workers.is_some_and(|(loaded, matcher)| loaded > self.own.0 && matcher != self.own.1)
    }

    /// So far in this window.
    pub fn requests(&self) -> u64 {
        self.traffic.requests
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

    /// Publishes what has been learned, where that is a gain.
    pub fn close_window(&mut self, length: Duration) {
        let (learned, traffic) = (self.learner.close_window(), mem::take(&mut self.traffic));
        let is_busy = traffic.requests >= FEWEST_REQUESTS.max(length.as_secs());
        self.busy_windows = self.busy_windows.saturating_add(is_busy.into());
        let published = self.publish(&learned);

        let Learned { table, report, .. } = learned;
        let hits = traffic.worker_cache_hits.saturating_add(traffic.snapshot_hits);
        let saved_ns_per_hit = report.cache.saved_ns_per_value / report.cache.coverage.max(1e-9);
        let order_gain = report.order.as_ref().and_then(|order| order.total.gain());
        let mut history = mem::take(&mut self.status.history);
        history.drain(..history.len().saturating_sub(HISTORY - 1));
        history.push(WindowSummary {
            time: Timestamp::now(),
            requests: traffic.requests,
            hit_rate: traffic.rate(hits),
            saved_ms: (hits as f64 * saved_ns_per_hit).round() / 1e6,
            order_gain,
        });
        self.status = SiteLearning {
            share: self.status.share,
            why_not_published: published.as_ref().err().cloned(),
            snapshot: published.ok().map(describe),
            table_bytes: table.len(),
            worker_cache_hit_rate: traffic.rate(traffic.worker_cache_hits),
            snapshot_hit_rate: traffic.rate(traffic.snapshot_hits),
            traffic,
            order_gain,
            report,
            history,
            ..SiteLearning::default()
        };
    }

    fn publish(&mut self, learned: &Learned) -> Result<Placement, String> {
        let Learned { matcher, table, order, .. } = learned;
        if self.status.snapshot.is_none() {
            let inherited = self.published(|lesson| lesson.table.len());
            let is_better = |bytes| self.busy_windows <= PATIENCE && bytes / 2 > table.len();
            if inherited.is_some_and(|bytes| self.busy_windows == 0 || is_better(bytes)) {
                return Err("an earlier learner's lesson is better, and stays in use".to_owned());
            }
            if self.busy_windows == 0 {
                return Err("the site has too little traffic to gain from a lesson".to_owned());
            }
        }
        let lesson = Lesson { matcher: *matcher, table, order };
        self.publisher.publish(lesson).map_err(|error| error.to_string())
    }

    /// Its name, and how its latest window ended.
    pub fn status(&self) -> (String, SiteLearning) {
        let has_workers_matcher = self.workers.is_some_and(|(_, matcher)| matcher == self.own.1);
        let matcher = self.matcher_name();
        (self.name.clone(), SiteLearning { matcher, has_workers_matcher, ..self.status.clone() })
    }
}

fn describe(placement: Placement) -> SnapshotMemory {
    let Placement { huge_pages, why_no_huge_pages, locked, why_not_locked, bytes } = placement;
    SnapshotMemory { huge_pages, why_no_huge_pages, locked, why_not_locked, bytes }
}
