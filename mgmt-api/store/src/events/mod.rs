//! Events and traffic counters, in a file of their own: it is large, busy, and can be spared.
//!
//! Each query has its own connection and holds no transaction, so nothing waits for it.

mod packets;
mod record;
mod retention;
mod search;
mod segment;
mod series;
mod suspects;
#[cfg(test)]
mod tests;
mod tiers;
mod top;
mod traffic;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::{Connection, params};
use weir_events::Event;

pub use self::packets::{PacketPoint, Packets};
use self::record::Packer;
pub use self::search::Page;
use self::segment::{SEGMENT, Segment};
pub use self::series::{Period, Total};
pub use self::suspects::{Suspect, Suspects};
pub use self::top::TopEntry;
pub use self::traffic::TrafficPoint;
use crate::{Error, database};

/// The file of an [`EventStore`], in the state folder.
pub const EVENTS_FILE: &str = "events.db";

/// Step `n` takes a database from format `n` to `n + 1`. A released step never changes.
const MIGRATIONS: &[&[&str]] =
    &[&[include_str!("../schema/events.sql")], &[include_str!("../schema/packets.sql")]];

/// Events and traffic counters. A file must have only one at a time.
pub struct EventStore {
    path: PathBuf,
    writer: Mutex<Connection>,
    /// The segment that is filling up. Only its events are stored, not its index.
    newest: Mutex<Arc<Segment>>,
}

impl EventStore {
    /// Opens the store in the folder `state`, making or migrating it as need be.
    pub fn open(state: &Path) -> Result<Self, Error> {
        let path = state.join(EVENTS_FILE);
        let writer = database::open(&path, MIGRATIONS)?;
        if !writer.pragma_query_value(None, "auto_vacuum", |row| row.get(0))? {
            // The file then shrinks with each deletion. These two need the VACUUM to take effect.
            writer.execute_batch("PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL; VACUUM")?;
        }
        writer.execute_batch(
            "PRAGMA journal_mode = WAL;
             PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 4194304",
        )?;
        let sql = "SELECT coalesce(max(number) + 1, 0) FROM segments";
        let filled: i64 = writer.query_row(sql, [], |row| row.get(0))?;
        let sql = "SELECT coalesce(max(number), 0) FROM events";
        let last: i64 = writer.query_row(sql, [], |row| row.get(0))?;
        let newest = Segment::build(&writer, filled.max(last / SEGMENT))?;
        Ok(Self { path, writer: Mutex::new(writer), newest: Mutex::new(Arc::new(newest)) })
    }

    /// Stores all of `events`, or none.
    pub fn append<'a>(&self, events: impl IntoIterator<Item = &'a Event>) -> Result<(), Error> {
        self.write(|connection, newest| {
            let mut insert = connection.prepare_cached("INSERT INTO events VALUES (?, ?, ?)")?;
            let mut packer = Packer::new();
            for event in events {
                let time = event.id.time() as i64;
                insert.execute(params![newest.next_event(), time, packer.pack(event)?])?;
                Arc::make_mut(newest).push(event);
                if newest.length as i64 == SEGMENT {
                    newest.store(connection)?;
                    *newest = Arc::new(Segment::new(newest.number + 1));
                }
            }
            Ok(())
        })
    }

    /// Makes a store in `folder` that holds what this one does now.
    pub fn copy_to(&self, folder: &Path) -> Result<(), Error> {
        crate::backup::copy(&self.reader()?.connection, &folder.join(EVENTS_FILE))
    }

    /// A transaction, which takes in the newest segment too.
    fn write<T>(
        &self,
        work: impl FnOnce(&Connection, &mut Arc<Segment>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut writer = lock(&self.writer);
        let transaction = writer.transaction()?;
        let mut newest = lock(&self.newest).clone();
        let result = work(&transaction, &mut newest)?;
        transaction.commit()?;
        *lock(&self.newest) = newest;
        Ok(result)
    }
}

/// A panic rolls back whatever transaction it was in, so what is locked stays good.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
