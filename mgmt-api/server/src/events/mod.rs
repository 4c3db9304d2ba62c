//! Events and traffic counters: taking them from the workers, keeping, serving and exporting them.

mod query;
mod search;
mod storage;
mod stream;

use std::path::Path;
use std::sync::Arc;

use tokio::sync::broadcast;
use utoipa_axum::router::OpenApiRouter;
use weir_events::{Event, Filter};
use weir_store::events::Page;

use self::storage::Storage;
use crate::{Problem, Shared};

/// How many events a stream's reader may fall behind.
const STREAM_BACKLOG: usize = 1024;

pub fn routes() -> OpenApiRouter<Shared> {
    search::routes().merge(stream::routes())
}

pub struct Events {
    storage: Storage,
    live: broadcast::Sender<Arc<Event>>,
}

impl Events {
    /// The API starts without events, rather than not at all.
    pub fn open(state: &Path) -> Self {
        Self { storage: Storage::open(state), live: broadcast::Sender::new(STREAM_BACKLOG) }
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
