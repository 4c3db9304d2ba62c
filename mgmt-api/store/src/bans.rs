//! Who is banned, or was of late.

use jiff::Timestamp;
use rusqlite::params;
use serde::Serialize;
use utoipa::ToSchema;
use weir_filter::Source;

use crate::database::time;
use crate::{Error, Store};

/// A source's last ban.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Ban {
    /// When it began.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// When it ends.
    #[schema(value_type = String, format = DateTime)]
    pub until: Timestamp,
    /// How many the source has had in a row, with this one.
    pub count: u32,
    /// What it is for.
    pub cause: BanCause,
    /// Whether the client came through a trusted proxy. Then only nginx keeps it out.
    pub proxied: bool,
    /// The site whose policy made it.
    pub site: Option<String>,
    /// Or who made it.
    pub author: Option<String>,
    /// The limit that was passed, or what its author has said.
    pub comment: String,
}

/// What a ban is for.
#[derive(
    Clone,
    Copy,
    Debug,
    Eq,
    Ord,
    PartialEq,
    PartialOrd,
    Serialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BanCause {
    /// The rules blocked too many of its requests.
    Blocked,
    /// It sent too many.
    Rate,
    /// An operator has said so.
    Manual,
}

impl Store {
    /// All that are kept. One that cannot be read is left out: it must not keep the others from
    /// being enforced.
    pub fn bans(&self) -> Result<Vec<(Source, Ban)>, Error> {
        let connection = self.lock();
        let mut query = connection.prepare("SELECT * FROM bans")?;
        let rows = query.query_map([], |row| {
            let (address, cause): (String, String) = (row.get(0)?, row.get(4)?);
            let (Ok(source), Ok(cause)) = (address.parse(), cause.parse()) else { return Ok(None) };
            let ban = Ban {
                since: time(row.get(1)?),
                until: time(row.get(2)?),
                count: row.get(3)?,
                cause,
                proxied: row.get(5)?,
                site: row.get(6)?,
                author: row.get(7)?,
                comment: row.get(8)?,
            };
            Ok(Some((source, ban)))
        })?;
        Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
    }

    /// Replaces or forgets the ban of each source, all or none.
    pub fn change_bans(&self, changes: &[(Source, Option<Ban>)]) -> Result<(), Error> {
        let mut connection = self.lock();
        let transaction = connection.transaction()?;
        for (source, ban) in changes {
            let address = source.to_string();
            let Some(Ban { since, until, count, cause, proxied, site, author, comment }) = ban
            else {
                transaction
                    .prepare_cached("DELETE FROM bans WHERE address = ?")?
                    .execute([address])?;
                continue;
            };
            let (since, until, cause) =
                (since.as_millisecond(), until.as_millisecond(), cause.to_string());
            (transaction.prepare_cached("REPLACE INTO bans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?)
                .execute(params![
                address, since, until, count, cause, proxied, site, author, comment
            ])?;
        }
        Ok(transaction.commit()?)
    }
}
