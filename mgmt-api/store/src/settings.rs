//! Single values that are no part of the configuration.

use rusqlite::OptionalExtension;

use crate::{Error, Store};

impl Store {
    /// The value that was last set under `name`.
    pub fn setting(&self, name: &str) -> Result<Option<String>, Error> {
        let query = "SELECT value FROM settings WHERE name = ?";
        Ok(self.lock().query_row(query, [name], |row| row.get(0)).optional()?)
    }

    /// Replaces it.
    pub fn set_setting(&self, name: &str, value: &str) -> Result<(), Error> {
        self.lock().execute("REPLACE INTO settings VALUES (?, ?)", [name, value])?;
        Ok(())
    }
}
