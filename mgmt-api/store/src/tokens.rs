//! What programs present in place of a password. Only a hash of each secret is kept.

use jiff::Timestamp;
use rusqlite::{OptionalExtension, Row, params};
use serde::Serialize;
use utoipa::ToSchema;

use crate::database::time;
use crate::{Error, Role, Store};

const SELECT: &str = "
    SELECT id, tokens.name, owner, tokens.role, users.role, tokens.created, expires, last_used
    FROM tokens LEFT JOIN users ON users.name = owner";

/// An API token, without its secret.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Token {
    /// Names it in a route.
    pub id: u32,
    /// What it is for.
    pub name: String,
    /// The user that it acts for; null for the local operator.
    #[schema(required)]
    pub owner: Option<String>,
    /// The one that it was made with, or its owner's if that is now lower.
    pub role: Role,
    /// When it was made.
    #[schema(value_type = String, format = DateTime)]
    pub created: Timestamp,
    /// When it stops working.
    #[schema(value_type = String, format = DateTime)]
    pub expires: Timestamp,
    /// To within some minutes; null if it never was.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    pub last_used: Option<Timestamp>,
}

/// A token that has no id yet.
pub struct NewToken<'a> {
    /// What it is for.
    pub name: &'a str,
    /// A user, or none for the local operator.
    pub owner: Option<&'a str>,
    /// The most that it may ever do.
    pub role: Role,
    /// When it stops working.
    pub expires: Timestamp,
    /// Of its secret.
    pub hash: &'a [u8],
}

impl Token {
    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        let (own, owners): (Role, Option<Role>) = (row.get(3)?, row.get(4)?);
        Ok(Self {
            id: row.get(0)?,
            name: row.get(1)?,
            owner: row.get(2)?,
            role: owners.map_or(own, |owners| owners.min(own)),
            created: time(row.get(5)?),
            expires: time(row.get(6)?),
            last_used: row.get::<_, Option<i64>>(7)?.map(time),
        })
    }
}

impl Store {
    /// All of them, oldest first.
    pub fn tokens(&self) -> Result<Vec<Token>, Error> {
        let connection = self.lock();
        let mut query = connection.prepare(&format!("{SELECT} ORDER BY id"))?;
        Ok(query.query_map([], Token::read)?.collect::<Result<_, _>>()?)
    }

    /// The one whose secret has this hash, even if it has expired.
    pub fn token(&self, hash: &[u8]) -> Result<Option<Token>, Error> {
        let query = format!("{SELECT} WHERE hash = ?");
        Ok(self.lock().query_row(&query, [hash], Token::read).optional()?)
    }

    /// Gives it an id that no token has had.
    pub fn add_token(&self, new: &NewToken<'_>) -> Result<Token, Error> {
        let NewToken { name, owner, role, expires, hash } = *new;
        let (connection, now) = (self.lock(), Timestamp::now().as_millisecond());
        let values = params![name, owner, role, now, expires.as_millisecond(), hash];
        connection.execute("INSERT INTO tokens VALUES (NULL, ?, ?, ?, ?, ?, NULL, ?)", values)?;
        Ok(connection.query_row(&format!("{SELECT} WHERE hash = ?"), [hash], Token::read)?)
    }

    /// Notes that it is used now.
    pub fn touch_token(&self, id: u32) -> Result<(), Error> {
        let values = params![Timestamp::now().as_millisecond(), id];
        self.lock().execute("UPDATE tokens SET last_used = ? WHERE id = ?", values)?;
        Ok(())
    }

    /// Its secret is then of no use.
    pub fn remove_token(&self, id: u32) -> Result<(), Error> {
        self.lock().execute("DELETE FROM tokens WHERE id = ?", [id])?;
        Ok(())
    }
}
