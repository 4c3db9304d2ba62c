//! Models of the attack score.

use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use utoipa::ToSchema;

use crate::database::time;
use crate::{Error, Store};

/// A model of the attack score.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct StoredModel {
    /// What a policy calls it.
    pub name: String,
    /// When it was uploaded. None for the built-in one.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub time: Option<Timestamp>,
    /// What events call it. It follows from the file.
    pub version: String,
}

impl Store {
    /// All of them, by name.
    pub fn models(&self) -> Result<Vec<StoredModel>, Error> {
        let connection = self.lock();
        let mut query =
            connection.prepare("SELECT name, time, version FROM models ORDER BY name")?;
        let rows = query.query_map([], |row| {
            Ok(StoredModel {
                name: row.get(0)?,
                time: Some(time(row.get(1)?)),
                version: row.get(2)?,
            })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// The file of one.
    pub fn model(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let query = "SELECT file FROM models WHERE name = ?";
        Ok(self.lock().query_row(query, [name], |row| row.get(0)).optional()?)
    }

    /// Adds one, or replaces the one of that name.
    pub fn put_model(&self, model: &StoredModel, file: &[u8]) -> Result<(), Error> {
        let time = model.time.unwrap_or_default().as_millisecond();
        let values = params![model.name, time, model.version, file];
        self.lock().execute("REPLACE INTO models VALUES (?, ?, ?, ?)", values)?;
        Ok(())
    }

    /// Returns whether there was one of that name.
    pub fn remove_model(&self, name: &str) -> Result<bool, Error> {
        Ok(self.lock().execute("DELETE FROM models WHERE name = ?", [name])? > 0)
    }
}
