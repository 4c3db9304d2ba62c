//! Who may sign in.

use jiff::Timestamp;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{OptionalExtension, Row, ToSql, params};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use utoipa::ToSchema;

use crate::database::time;
use crate::{Error, Store};

const COLUMNS: &str = "name, role, password_hash, created, changed";

/// What someone may do. Each role includes those before it.
#[derive(
    Clone,
    Copy,
    Debug,
    Display,
    EnumString,
    Eq,
    Ord,
    PartialEq,
    PartialOrd,
    Deserialize,
    Serialize,
    ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// Reads.
    Viewer,
    /// Changes what is served.
    Operator,
    /// Manages users and backups, and reads the audit trail.
    Admin,
}

impl ToSql for Role {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.to_string().into())
    }
}

impl FromSql for Role {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map_err(|_| FromSqlError::InvalidType)
    }
}

/// Someone who may sign in.
#[derive(Clone, PartialEq, Serialize, ToSchema)]
pub struct User {
    /// No other differs from it only by case.
    pub name: String,
    /// What they may do.
    pub role: Role,
    /// A PHC string.
    #[serde(skip)]
    pub password_hash: String,
    /// When they were added.
    #[schema(value_type = String, format = DateTime)]
    pub created: Timestamp,
    /// When the role or the password was last set.
    #[schema(value_type = String, format = DateTime)]
    pub changed: Timestamp,
}

impl User {
    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            name: row.get(0)?,
            role: row.get(1)?,
            password_hash: row.get(2)?,
            created: time(row.get(3)?),
            changed: time(row.get(4)?),
        })
    }
}

impl Store {
    /// All of them, by name.
    pub fn users(&self) -> Result<Vec<User>, Error> {
        let connection = self.lock();
        let mut query = connection.prepare(&format!("SELECT {COLUMNS} FROM users ORDER BY 1"))?;
        Ok(query.query_map([], User::read)?.collect::<Result<_, _>>()?)
    }

    /// The one with this name, in any case.
    pub fn user(&self, name: &str) -> Result<Option<User>, Error> {
        let query = format!("SELECT {COLUMNS} FROM users WHERE name = ?");
        Ok(self.lock().query_row(&query, [name], User::read).optional()?)
    }

    /// Adds a user, or gives the one of that name this role and password.
    pub fn put_user(&self, name: &str, role: Role, password_hash: &str) -> Result<User, Error> {
        let (connection, now) = (self.lock(), Timestamp::now().as_millisecond());
        connection.execute(
            "INSERT INTO users VALUES (?1, ?2, ?3, ?4, ?4) ON CONFLICT
             DO UPDATE SET role = ?2, password_hash = ?3, changed = max(?4, changed + 1)",
            params![name, role, password_hash, now],
        )?;
        let query = format!("SELECT {COLUMNS} FROM users WHERE name = ?");
        Ok(connection.query_row(&query, [name], User::read)?)
    }

    /// Their tokens go with them.
    pub fn remove_user(&self, name: &str) -> Result<(), Error> {
        self.lock().execute("DELETE FROM users WHERE name = ?", [name])?;
        Ok(())
    }
}
