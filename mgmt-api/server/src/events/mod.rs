//! Events and traffic counters: taking them from the workers, keeping, serving and exporting them.

mod counts;
mod exports;
mod intake;
mod query;
mod recorder;
mod search;
mod statistics;
mod storage;
mod stream;

use std::path::Path;
use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use tokio::sync::{Semaphore, broadcast};
use utoipa_axum::router::OpenApiRouter;
use weir_events::{Event, Filter};
use weir_store::events::{EventStore, PacketPoint, Packets, Page, Period};

use self::counts::Counts;
use self::exports::Exports;
pub use self::statistics::counted_period;
use self::storage::Storage;
use crate::metrics::Scrape;
use crate::{App, Problem, Shared};

/// How many events a stream's reader may fall behind.
const STREAM_BACKLOG: usize = 1024;
/// How many may wait to be stored.
const STORE_BACKLOG: usize = 8192;
/// How many queries over all events may run at once.
const SURVEYS: usize = 2;

pub fn routes() -> OpenApiRouter<Shared> {
    search::routes().merge(statistics::routes()).merge(stream::routes())
}

/// Starts the threads that take events from the workers, and store them.
pub fn start(app: &Shared) {
    let (sender, receiver) = sync_channel(STORE_BACKLOG);
    app.spawn("events:intake", |app| intake::run(app, sender));
    app.spawn("events:recorder", |app| recorder::run(app, receiver));
}

pub fn scrape(app: &App, scrape: &mut Scrape) {
    app.events.counts().scrape(scrape);
    app.events.exports.scrape(scrape);
    if let Ok(Ok(bytes)) = app.events.storage.store().map(|store| store.bytes()) {
        scrape.gauge("events_bytes", "The size of the stored events", &[], bytes as f64);
    }
}

pub struct Events {
    storage: Storage,
    live: broadcast::Sender<Arc<Event>>,
    counts: Mutex<Counts>,
    exports: Exports,
    surveys: Semaphore,
}

impl Events {
    /// The API starts without events, rather than not at all.
    pub fn open(state: &Path) -> Self {
        Self {
            storage: Storage::open(state),
            live: broadcast::Sender::new(STREAM_BACKLOG),
            counts: Mutex::default(),
            exports: Exports::default(),
            surveys: Semaphore::new(SURVEYS),
        }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs a query that may read every event, when it is its turn.
    async fn survey<T: Send + 'static>(
        &self,
        app: &Shared,
        query: impl FnOnce(&EventStore) -> Result<T, weir_store::Error> + Send + 'static,
    ) -> Result<T, Problem> {
        let _turn = self.surveys.acquire().await.map_err(Problem::internal)?;
        app.blocking(move |app| Ok(query(&*app.events.storage.store()?)?)).await
    }

    /// Adds to the packet filter's counters. If they cannot be stored, nor can events, and that is an
    /// alarm. It blocks.
    pub fn add_packets(&self, time: Timestamp, more: &Packets) {
        _ = self
            .storage
            .check_room()
            .and_then(|()| self.storage.change(|store| store.add_packets(time, more)));
    }

    /// Those of the whole period, and of each step. It blocks.
    pub fn packets(&self, period: Period) -> Result<(Packets, Vec<PacketPoint>), Problem> {
        Ok(self.storage.store()?.packets(period)?)
    }

    /// Makes a store of the events in `folder`. It blocks.
    pub fn copy_to(&self, folder: &Path) -> Result<(), Problem> {
        Ok(self.storage.store()?.copy_to(folder)?)
    }

    /// Takes the store in `file` for its own, unless it has events. Returns whether it did. It blocks.
    pub fn restore(&self, file: &Path) -> Result<bool, Problem> {
        let is_empty =
            self.search(&Filter::default(), None, 1).is_ok_and(|it| it.events.is_empty());
        if is_empty {
            self.storage.replace_with(file)?;
        }
        Ok(is_empty)
    }

    /// The event with this id, as a user gave it. It blocks.
    pub fn get(&self, id: &str) -> Result<Event, Problem> {
        let id = id.trim().parse().map_err(Problem::not_found)?;
        let missing = || Problem::not_found(format!("there is no event {id}, or not any more"));
        self.storage.store()?.event(id)?.ok_or_else(missing)
    }

    /// The last recorded first. `before` is the `next` of the page before. It blocks.
    pub fn search(
        &self,
        filter: &Filter,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Page, Problem> {
        Ok(self.storage.store()?.search(filter, before, limit)?)
    }
}
