//! Every configuration that has been in force.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_config::Config;

use crate::database::time;
use crate::{Error, Store};

const COLUMNS: &str = "number, time, author, comment, confirm_by, fallback";

/// One change of the configuration.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
pub struct Revision {
    /// From 1. The highest is in force.
    pub number: u32,
    /// When it took effect.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// Who made it.
    pub author: String,
    /// Why.
    pub comment: String,
    /// Present if it was to be confirmed, and has not been.
    pub unconfirmed: Option<Confirmation>,
}

/// What happens unless a revision is confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
pub struct Confirmation {
    /// When it is reverted.
    #[schema(value_type = String, format = DateTime)]
    pub deadline: Timestamp,
    /// The revision whose configuration then returns.
    pub fallback: u32,
}

/// A revision that has no number yet.
pub struct NewRevision<'a> {
    /// Its content.
    pub config: &'a Config,
    /// Who makes it.
    pub author: &'a str,
    /// Why.
    pub comment: &'a str,
    /// Whether it must be confirmed.
    pub unconfirmed: Option<Confirmation>,
}

impl Revision {
    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        let pending = row.get::<_, Option<i64>>(4)?.zip(row.get(5)?);
        Ok(Self {
            number: row.get(0)?,
            time: time(row.get(1)?),
            author: row.get(2)?,
            comment: row.get(3)?,
            unconfirmed: pending
                .map(|(by, fallback)| Confirmation { deadline: time(by), fallback }),
        })
    }
}

impl Store {
    /// Makes `new` the revision in force.
    pub fn add_revision(&self, new: &NewRevision<'_>) -> Result<Revision, Error> {
        insert(&self.lock(), new)
    }

    /// Up to `limit` revisions, newest first, from below the number `before`.
    pub fn revisions(&self, before: Option<u32>, limit: u32) -> Result<Vec<Revision>, Error> {
        let query =
            format!("SELECT {COLUMNS} FROM revisions WHERE number < ? ORDER BY 1 DESC LIMIT ?");
        let connection = self.lock();
        let mut query = connection.prepare(&query)?;
        let rows = query.query_map([before.unwrap_or(u32::MAX), limit], Revision::read)?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// One revision, with its content.
    pub fn revision(&self, number: u32) -> Result<Option<(Revision, Config)>, Error> {
        let query = format!("SELECT {COLUMNS}, document FROM revisions WHERE number = ?");
        let read = |row: &Row<'_>| Ok((Revision::read(row)?, row.get::<_, String>(6)?));
        let found = self.lock().query_row(&query, [number], read).optional()?;
        let Some((revision, document)) = found else { return Ok(None) };
        let config = serde_json::from_str(&document)
            .map_err(|error| Error::Damaged(format!("revision {number}: {error}")))?;
        Ok(Some((revision, config)))
    }

    /// The revision in force, if there has been any.
    pub fn latest_revision(&self) -> Result<Option<(Revision, Config)>, Error> {
        self.revisions(None, 1)?.first().map_or(Ok(None), |latest| self.revision(latest.number))
    }

    /// Keeps a revision from being reverted.
    pub fn confirm_revision(&self, number: u32) -> Result<(), Error> {
        let update = "UPDATE revisions SET confirm_by = NULL, fallback = NULL WHERE number = ?";
        self.lock().execute(update, [number])?;
        Ok(())
    }
}

pub(crate) fn insert(connection: &Connection, new: &NewRevision<'_>) -> Result<Revision, Error> {
    let NewRevision { config, author, comment, unconfirmed } = *new;
    let document = serde_json::to_string(config).map_err(std::io::Error::from)?;
    let deadline = unconfirmed.map(|it| it.deadline.as_millisecond());
    let (now, fallback) = (Timestamp::now().as_millisecond(), unconfirmed.map(|it| it.fallback));
    let values = params![now, author, comment, deadline, fallback, document];
    connection.execute("INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?, ?, ?)", values)?;
    let number = connection.last_insert_rowid() as u32;
    let (author, comment) = (author.to_owned(), comment.to_owned());
    Ok(Revision { number, time: time(now), author, comment, unconfirmed })
}
