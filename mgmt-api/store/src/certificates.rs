//! The sites' certificates, with their keys.

use std::collections::BTreeMap;

use rusqlite::params;
use weir_config::KeyPair;

use crate::{Error, Store};

/// A stored certificate.
#[derive(Clone)]
pub struct Certificate {
    /// As nginx gets it.
    pub pair: KeyPair,
    /// The URL of the ACME directory that issued it, if one did.
    pub directory: Option<String>,
}

impl Store {
    /// All of them, by name.
    pub fn certificates(&self) -> Result<BTreeMap<String, Certificate>, Error> {
        let connection = self.lock();
        let mut query =
            connection.prepare("SELECT name, chain, key, directory FROM certificates")?;
        let rows = query.query_map([], |row| {
            let pair = KeyPair { chain: row.get(1)?, key: row.get(2)? };
            Ok((row.get(0)?, Certificate { pair, directory: row.get(3)? }))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Adds one, or replaces the one of that name.
    pub fn put_certificate(&self, name: &str, certificate: &Certificate) -> Result<(), Error> {
        let Certificate { pair: KeyPair { chain, key }, directory } = certificate;
        let values = params![name, chain, key, directory];
        self.lock().execute("REPLACE INTO certificates VALUES (?, ?, ?, ?)", values)?;
        Ok(())
    }

    /// Returns whether there was one of that name.
    pub fn remove_certificate(&self, name: &str) -> Result<bool, Error> {
        Ok(self.lock().execute("DELETE FROM certificates WHERE name = ?", [name])? > 0)
    }
}
