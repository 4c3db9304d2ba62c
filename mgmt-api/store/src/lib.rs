//! What the management API keeps, in SQLite. Every call blocks, and is a transaction by itself.
//!
//! This crate must not know HTTP, or how a configuration is served.

mod address_lists;
mod audit;
mod backup;
mod bans;
mod certificates;
pub mod database;
pub mod events;
mod marks;
mod models;
mod revisions;
mod settings;
mod tokens;
mod users;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rusqlite::Connection;

pub use address_lists::AddressList;
pub use audit::{AuditEntry, AuditFilter, Deed};
pub use bans::{Ban, BanCause};
pub use certificates::Certificate;
pub use marks::Mark;
pub use models::StoredModel;
pub use revisions::{Confirmation, NewRevision, Revision};
pub use tokens::{NewToken, Token};
pub use users::{Role, User};

/// The file of a [`Store`], in the state folder.
pub const STORE_FILE: &str = "weir.db";

/// Step `n` takes a database from format `n` to `n + 1`. A released step never changes.
const MIGRATIONS: &[&[&str]] = &[
    &[
        include_str!("schema/access.sql"),
        include_str!("schema/certificates.sql"),
        include_str!("schema/revisions.sql"),
        include_str!("schema/settings.sql"),
    ],
    &[include_str!("schema/filter.sql")],
    &[include_str!("schema/scores.sql")],
];

/// Why something could not be read or kept.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file cannot be used at all.
    #[error("cannot open {}: {cause}", path.display())]
    Open {
        /// The database.
        path: PathBuf,
        /// What stands in the way.
        cause: Box<Error>,
    },
    /// A later release wrote the file.
    #[error("it has format {found}, and this release of Weir knows those up to {known}")]
    Newer {
        /// The file's.
        found: usize,
        /// This release's.
        known: usize,
    },
    /// SQLite's own.
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    /// The system's.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// A record is not as it was written.
    #[error("a stored record is damaged: {0}")]
    Damaged(String),
}

impl Error {
    /// Whether there was no room.
    pub fn is_full(&self) -> bool {
        matches!(self, Self::Sqlite(it) if it.sqlite_error_code() == Some(rusqlite::ErrorCode::DiskFull))
    }

    /// Whether the file is no longer a sound database.
    pub fn is_corrupt(&self) -> bool {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        match self {
            Self::Open { cause, .. } => cause.is_corrupt(),
            Self::Sqlite(it) => {
                matches!(it.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase))
            }
            _ => false,
        }
    }
}

/// Everything but events and rule sets.
pub struct Store(Mutex<Connection>);

impl Store {
    /// Opens the store in the folder `state`, making or migrating it as need be.
    pub fn open(state: &Path) -> Result<Self, Error> {
        Ok(Self(Mutex::new(database::open(&state.join(STORE_FILE), MIGRATIONS)?)))
    }

    /// A panic rolls back whatever transaction it was in, so the connection stays good.
    fn lock(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
