//! Deletes what is too old, or too much.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::{Connection, Params};

use super::segment::{SEGMENT, Segment};
use super::{EventStore, lock, tiers, traffic};
use crate::Error;

/// The most events that one call deletes, so that new ones do not wait long.
const MOST_DELETED: i64 = 2 * SEGMENT;
/// Rather than the last of these events, the oldest traffic counters go.
const FEWEST_KEPT: i64 = 100;

impl EventStore {
    /// The size of the file, without its journal.
    pub fn bytes(&self) -> Result<u64, Error> {
        bytes(&self.reader()?.connection)
    }

    /// Deletes some of what is older than `oldest`. Returns whether to call it again.
    pub fn expire(&self, oldest: Timestamp, now: Timestamp) -> Result<bool, Error> {
        let deleted = self.write(|connection, newest| {
            tiers::expire(connection, oldest, now)?;
            let oldest = oldest.as_millisecond();
            let sql = "SELECT coalesce(min(number), ?) FROM segments WHERE earliest < ?";
            let segment: i64 =
                connection.query_row(sql, [newest.number, oldest], |it| it.get(0))?;
            let numbers = segment * SEGMENT..segment * SEGMENT + MOST_DELETED;
            let which = "number >= ? AND number < ? AND time < ?";
            delete(connection, newest, which, [numbers.start, numbers.end, oldest])
        })?;
        self.give_back(deleted > 0)
    }

    /// Deletes some of the oldest, if the file is larger than `most` bytes. Returns whether to call
    /// it again.
    pub fn shrink(&self, most: u64) -> Result<bool, Error> {
        let deleted = self.write(|connection, newest| {
            let bytes = bytes(connection)?;
            if bytes <= most {
                return Ok(0);
            }
            let sql = "SELECT coalesce(min(number), ?) FROM events";
            let first: i64 = connection.query_row(sql, [newest.next_event()], |row| row.get(0))?;
            let stored = newest.next_event() - first;
            if stored <= FEWEST_KEPT {
                return traffic::delete_oldest(connection);
            }
            // A twentieth more than is needed, so that it lasts a while.
            let share = 1.0 - 0.95 * most as f64 / bytes as f64;
            let count = ((stored as f64 * share) as i64).min(stored - FEWEST_KEPT);
            delete(connection, newest, "number < ?", [first + count.clamp(1, MOST_DELETED)])
        })?;
        self.give_back(deleted > 0)
    }

    /// The file shrinks only when the journal is written into it.
    fn give_back(&self, has_deleted: bool) -> Result<bool, Error> {
        if has_deleted {
            lock(&self.writer).execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        }
        Ok(has_deleted)
    }
}

fn bytes(connection: &Connection) -> Result<u64, Error> {
    let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    Ok(connection.query_row(sql, [], |row| row.get::<_, i64>(0))? as u64)
}

/// Deletes events, and takes them out of the index. Returns how many.
fn delete(
    connection: &Connection,
    newest: &mut Arc<Segment>,
    which: &str,
    parameters: impl Params,
) -> Result<usize, Error> {
    let sql = format!("DELETE FROM events WHERE {which} RETURNING number / {SEGMENT}");
    let mut statement = connection.prepare(&sql)?;
    let segments = statement.query_map(parameters, |row| row.get(0))?;
    let segments = segments.collect::<Result<Vec<i64>, _>>()?;
    for &number in BTreeSet::from_iter(&segments) {
        let mut segment = Segment::build(connection, number)?;
        if number == newest.number {
            segment.length = newest.length;
            *newest = Arc::new(segment);
        } else {
            segment.store(connection)?;
        }
    }
    Ok(segments.len())
}
