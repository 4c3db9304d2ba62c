//! Lists of addresses for the packet filter.

use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use utoipa::ToSchema;

use crate::database::time;
use crate::{Error, Store};

/// A stored list of addresses.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct AddressList {
    /// What the filter's `allow_lists` and `deny_lists` call it.
    pub name: String,
    /// When it was uploaded.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// Its addresses, prefixes and ranges.
    pub entries: u32,
}

impl Store {
    /// All of them, by name.
    pub fn address_lists(&self) -> Result<Vec<AddressList>, Error> {
        let connection = self.lock();
        let mut query =
            connection.prepare("SELECT name, time, entries FROM address_lists ORDER BY name")?;
        let rows = query.query_map([], |row| {
            Ok(AddressList { name: row.get(0)?, time: time(row.get(1)?), entries: row.get(2)? })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// The file of one.
    pub fn address_list(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let query = "SELECT file FROM address_lists WHERE name = ?";
        Ok(self.lock().query_row(query, [name], |row| row.get(0)).optional()?)
    }

    /// Adds one, or replaces the one of that name.
    pub fn put_address_list(&self, list: &AddressList, file: &[u8]) -> Result<(), Error> {
        let values = params![list.name, list.time.as_millisecond(), list.entries, file];
        self.lock().execute("REPLACE INTO address_lists VALUES (?, ?, ?, ?)", values)?;
        Ok(())
    }

    /// Returns whether there was one of that name.
    pub fn remove_address_list(&self, name: &str) -> Result<bool, Error> {
        Ok(self.lock().execute("DELETE FROM address_lists WHERE name = ?", [name])? > 0)
    }
}
