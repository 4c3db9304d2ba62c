//! A site's link to the learner: samples and counters go out, and lessons come in.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use weir_engine::Transaction;
use weir_engine::learning::{Counters, Lesson, Pupil, Tutor};
use weir_engine::matcher::TestSet;
use weir_exchange::report::EventId;
use weir_exchange::{
    Content, Generation, Message, Reader, Recorder, Rings, Sample, Sampler, SiteId,
};

use crate::outbox::Outbox;
use crate::shared;

/// A worker's periodic work for the links of all its sites.
pub fn tick(links: Vec<&mut Link>) {
    let Some(first) = links.first() else { return };
    Outbox::renew(&first.rings);
    links.into_iter().for_each(Link::tick);
}

/// Reports the last counters, and lets go of the ring and the snapshots, which others may want.
pub fn retire(links: Vec<&mut Link>) {
    for link in links {
        link.report();
        lock(&link.reader).close();
    }
    Outbox::close();
}

/// Made in the master, where it does nothing. A worker's first [`tick`] starts it.
pub struct Link {
    rings: Rings,
    pupil: Pupil,
    sender: Sender,
    /// Shared with the tutor. A worker has one thread, so the lock is never waited for.
    reader: Arc<Mutex<Reader>>,
    /// The totals that the learner has been told of. None before the first tick.
    reported: Option<Counters>,
}

impl Link {
    /// Call it once the rules have loaded. `rules` is their digest.
    pub fn open(
        pupil: Pupil,
        site: SiteId,
        rules: u64,
        rings: &Path,
        snapshots: &Path,
    ) -> io::Result<Self> {
        Ok(Self {
            rings: shared::rings(rings)?,
            pupil,
            sender: Sender { site, generation: Generation::now(), rules },
            reader: Arc::new(Mutex::new(Reader::new(snapshots, site))),
            reported: None,
        })
    }

    /// Has some of the requests that pass through `transaction` sampled.
    pub fn record(&self, transaction: Box<dyn Transaction>) -> Box<dyn Transaction> {
        Box::new(Recorder::new(transaction, self.sender))
    }

    /// Sends the request of an event, which `sample` gives, if there is room for it.
    pub fn incident<'a>(&self, event: EventId, sample: impl FnOnce() -> Option<Sample<'a>>) {
        if Outbox::with(|outbox| outbox.incident_bytes_left > 0)
            && let Some(sample) = sample()
        {
            self.sender.send(Content::Incident(event, sample));
        }
    }

    /// Looks for new snapshot files, and reports the counters.
    fn tick(&mut self) {
        if self.reported.is_none() {
            let reader = Arc::clone(&self.reader);
            self.pupil.set_tutor(Box::new(SnapshotTutor { sender: self.sender, reader }));
        }
        lock(&self.reader).refresh();
        self.report();
    }

    fn report(&mut self) {
        let (now, before) = (self.pupil.counters(), self.reported.get_or_insert_default());
        let added = Counters {
            requests: now.requests - before.requests,
            values: now.values - before.values,
            worker_cache_hits: now.worker_cache_hits - before.worker_cache_hits,
            snapshot_hits: now.snapshot_hits - before.snapshot_hits,
            early_stops: now.early_stops - before.early_stops,
        };
        if self.sender.send(Content::Counters { matcher: self.pupil.fingerprint(), added }) {
            *before = now;
        }
    }
}

fn lock(reader: &Mutex<Reader>) -> MutexGuard<'_, Reader> {
    reader.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Copy)]
struct Sender {
    site: SiteId,
    generation: Generation,
    rules: u64,
}

impl Sender {
    fn send(self, content: Content<'_>) -> bool {
        let Self { site, generation, rules } = self;
        let message = Message { site, generation, rules, content };
        Outbox::with(|outbox| outbox.send(&message))
    }
}

impl Sampler for Sender {
    fn wants_request(&mut self) -> bool {
        Outbox::with(|outbox| outbox.requests.picks())
    }

    fn request(&mut self, sample: Sample<'_>) {
        self.send(Content::Request(sample));
    }
}

struct SnapshotTutor {
    sender: Sender,
    reader: Arc<Mutex<Reader>>,
}

impl Tutor for SnapshotTutor {
    fn lesson(&mut self, read: &mut dyn FnMut(Lesson<'_>)) -> bool {
        lock(&self.reader).lesson(read)
    }

    fn wants_values(&mut self) -> bool {
        Outbox::with(|outbox| outbox.values.picks())
    }

    fn value(&mut self, bank: usize, wanted: TestSet, value: &[u8]) {
        self.sender.send(Content::Value { bank, wanted, value });
    }
}
