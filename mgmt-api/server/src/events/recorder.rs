//! Writes events and counters into the store in batches, and keeps the store within its bounds.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use weir_events::Event;

use super::counts::Loss;
use crate::Shared;

const LARGEST_BATCH: usize = 1000;
const PAUSE: Duration = Duration::from_millis(100);
const UPKEEP: Duration = Duration::from_millis(500);
const EXPIRY: Duration = Duration::from_secs(60);
/// For so long after the last loss its alarm stays.
const AFTERMATH: Duration = Duration::from_secs(60);

struct Recorder {
    app: Shared,
    /// When nothing was left that is older than this many days.
    expired: Option<(Instant, u32)>,
    /// Why the last batch could not be stored.
    failure: Option<String>,
    /// The count of lost events, and when it last grew.
    losses: (u64, Instant),
}

pub fn run(app: Shared, events: Receiver<Arc<Event>>) {
    let mut recorder = Recorder { app, expired: None, failure: None, losses: (0, Instant::now()) };
    let mut upkeep = Instant::now();
    loop {
        let batch: Vec<_> = events.try_iter().take(LARGEST_BATCH).collect();
        let mut is_behind = batch.len() == LARGEST_BATCH;
        if !batch.is_empty() {
            recorder.record(batch);
        }
        if upkeep <= Instant::now() {
            let kept = recorder.keep_up();
            recorder.tell(kept.as_ref().err());
            match kept {
                Ok(true) => is_behind = true,
                _ => upkeep = Instant::now() + UPKEEP,
            }
        }
        if !is_behind {
            thread::sleep(PAUSE);
        }
    }
}

impl Recorder {
    fn record(&mut self, mut batch: Vec<Arc<Event>>) {
        let (events, storage) = (&self.app.events, &self.app.events.storage);
        // They came worker by worker.
        batch.sort_by_key(|event| event.id.time());
        let append = |()| storage.change(|store| store.append(batch.iter().map(Arc::as_ref)));
        self.failure = storage.check_room().and_then(append).err();
        match self.failure {
            Some(_) => events.counts().lose(Loss::Storage, batch.len() as u64),
            None => events.counts().stored += batch.len() as u64,
        }
        // Only now, so that a reader can look up what it is sent.
        batch.into_iter().for_each(|event| drop(events.live.send(event)));
    }

    /// Returns whether there is more to delete.
    fn keep_up(&mut self) -> Result<bool, String> {
        let (storage, now) = (&self.app.events.storage, Timestamp::now());
        let settings = &self.app.deployer.current().config.events;
        let (days, bytes) =
            (settings.retention_days, u64::from(settings.retention_megabytes) << 20);
        let mut has_more = storage.change(|store| store.shrink(bytes))?;
        if self.expired.is_none_or(|(when, kept)| when.elapsed() > EXPIRY || kept != days) {
            let age = SignedDuration::from_hours(24 * i64::from(days));
            let oldest = now.checked_sub(age).unwrap_or_default();
            match storage.change(|store| store.expire(oldest, now))? {
                true => has_more = true,
                false => self.expired = Some((Instant::now(), days)),
            }
        }
        if !has_more {
            storage.check_room()?;
        }
        let traffic = self.app.events.counts().take_unstored();
        if !traffic.is_empty() {
            storage.change(|store| store.add_traffic(now, &traffic))?;
        }
        Ok(has_more)
    }

    fn tell(&mut self, upkeep_failure: Option<&String>) {
        let set = |subject, message: Option<String>| self.app.alarms.set(subject, message);
        let failure = upkeep_failure.or(self.failure.as_ref());
        set("events:store", failure.map(|cause| format!("events cannot be stored: {cause}")));

        let damaged = self.app.events.storage.damaged_file().map(|file| {
            format!("earlier events were damaged, and set aside: delete {}", file.display())
        });
        set("events:damaged", damaged);

        let lost = self.app.events.counts().lost();
        if lost != self.losses.0 {
            self.losses = (lost, Instant::now());
        }
        let is_losing = lost > 0 && self.losses.1.elapsed() < AFTERMATH;
        let message = format!("events are being dropped: {lost} since the API started");
        set("events:dropped", is_losing.then_some(message));
    }
}
