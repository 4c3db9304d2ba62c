//! The values that operators have marked as false positives.

use jiff::Timestamp;
use rusqlite::params;
use serde::Serialize;
use utoipa::ToSchema;

use crate::database::time;
use crate::{Error, Store};

/// A value that was taken for an attack, and is none.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Mark {
    /// The id of its event.
    pub event: String,
    /// Such as `ARGS:q`.
    pub target: String,
    /// The excerpt that the event had.
    pub value: String,
    /// When it was marked.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// By whom.
    pub author: String,
}

impl Store {
    /// Those of one event or of all, oldest first.
    pub fn marks(&self, event: Option<&str>) -> Result<Vec<Mark>, Error> {
        let connection = self.lock();
        let sql = "SELECT * FROM marks WHERE ?1 IS NULL OR event = ?1 ORDER BY rowid";
        let mut query = connection.prepare(sql)?;
        let rows = query.query_map([event], |row| {
            let (event, target, value) = (row.get(0)?, row.get(1)?, row.get(2)?);
            Ok(Mark { event, target, value, time: time(row.get(3)?), author: row.get(4)? })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Adds those that are not there yet.
    pub fn add_marks(&self, marks: &[Mark]) -> Result<(), Error> {
        let mut connection = self.lock();
        let transaction = connection.transaction()?;
        for Mark { event, target, value, time, author } in marks {
            let values = params![event, target, value, time.as_millisecond(), author];
            transaction.execute("INSERT OR IGNORE INTO marks VALUES (?, ?, ?, ?, ?)", values)?;
        }
        Ok(transaction.commit()?)
    }

    /// Returns whether the event had any.
    pub fn remove_marks(&self, event: &str) -> Result<bool, Error> {
        Ok(self.lock().execute("DELETE FROM marks WHERE event = ?", [event])? > 0)
    }
}
