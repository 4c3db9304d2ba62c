//! The packet filter and the bans: what the configuration asks of them, and how they are.
//!
//! Each ban is in nginx's table, and in the packet filter's too unless its client is behind a proxy.
//! So a client is kept out whether or not the filter works.

mod bans;
mod book;
mod exempt;
mod keeper;
mod link;
mod names;
mod plan;
mod status;

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use utoipa_axum::router::OpenApiRouter;
use weir_config::Banning;
use weir_exchange::report::Offence;
use weir_filter::protocol::Reply;
use weir_store::Store;

use self::book::Book;
pub use self::keeper::start;
use self::link::Link;
use self::names::Directory;
use self::plan::Plan;
pub use self::plan::check;
pub use self::status::scrape;
use crate::{Problem, Setup, Shared};

/// How many offences may wait. The client of one that finds no room soon commits another.
const BACKLOG: usize = 16_384;

pub fn routes() -> OpenApiRouter<Shared> {
    bans::routes().merge(status::routes())
}

/// An offence against a site, and what its policy says of that.
pub struct Charge {
    pub offence: Offence,
    pub site: String,
    pub banning: Banning,
}

/// Its locks are taken in the order of its members.
pub struct Filter {
    /// Held while a plan is made, which can take seconds.
    planning: Mutex<()>,
    /// Held while the bans are enforced and stored.
    link: Mutex<Link>,
    book: Mutex<Book>,
    /// The last that was made.
    plan: Mutex<Option<Arc<Plan>>>,
    /// The loader's last answer. None if there is no packet filter, or it has not been asked yet.
    reply: Mutex<Option<Reply>>,
    directory: Arc<Directory>,
    charges: SyncSender<Charge>,
    /// Until the keeper takes it.
    inbox: Mutex<Option<Receiver<Charge>>>,
}

impl Filter {
    pub fn open(setup: &Setup, store: &Store) -> Result<Self, Problem> {
        let (charges, inbox) = sync_channel(BACKLOG);
        Ok(Self {
            planning: Mutex::default(),
            link: Mutex::new(Link::open(setup)?),
            book: Mutex::new(Book::new(store.bans()?)),
            plan: Mutex::default(),
            reply: Mutex::default(),
            directory: Arc::default(),
            charges,
            inbox: Mutex::new(Some(inbox)),
        })
    }

    /// Has the client banned, unless it is exempt. Never waits.
    pub fn charge(&self, charge: Charge) {
        _ = self.charges.try_send(charge);
    }

    /// Takes up the bans that a restored backup has added to the store.
    pub fn adopt_bans(&self, store: &Store) -> Result<(), Problem> {
        let stored = store.bans()?;
        lock(&self.book).adopt(stored);
        Ok(())
    }
}

/// What is locked here stays good after a panic: each change of it is one step.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
