//! Opens a database, and brings its format up to date.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, TransactionBehavior};

use crate::Error;

const PATIENCE: Duration = Duration::from_secs(10);

/// Opens `path` for this user alone, and runs the `migrations` that it has not had, all or none.
/// Its format is the number that it has had.
pub fn open(path: &Path, migrations: &[&[&str]]) -> Result<Connection, Error> {
    let open = || {
        // Closing a descriptor would drop the locks of this process's other connections.
        if !path.exists() {
            File::options().append(true).create(true).mode(0o600).open(path)?;
        }
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(PATIENCE)?;
        connection.execute_batch(
            "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA trusted_schema = OFF",
        )?;
        if format(&connection)? != migrations.len() {
            migrate(&mut connection, migrations)?;
        }
        Ok(connection)
    };
    open().map_err(|cause| Error::Open { path: path.to_owned(), cause: Box::new(cause) })
}

fn format(connection: &Connection) -> Result<usize, Error> {
    let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok(format as usize)
}

fn migrate(connection: &mut Connection, migrations: &[&[&str]]) -> Result<(), Error> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let (found, known) = (format(&transaction)?, migrations.len());
    let due = migrations.get(found..).ok_or(Error::Newer { found, known })?;
    due.concat().iter().try_for_each(|script| transaction.execute_batch(script))?;
    transaction.pragma_update(None, "user_version", known as u32)?;
    Ok(transaction.commit()?)
}

/// The time that is stored as these milliseconds since 1970.
pub(crate) fn time(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &[&str] = &["CREATE TABLE t (a); INSERT INTO t VALUES (1)"];

    #[test]
    fn a_migration_keeps_the_data_and_a_failed_one_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.db");
        open(&path, &[FIRST]).unwrap();
        assert!(open(&path, &[FIRST, &["DELETE FROM t", "NONSENSE"]]).is_err());

        let second = open(&path, &[FIRST, &["ALTER TABLE t ADD b DEFAULT 2"]]).unwrap();
        assert_eq!(second.query_row("SELECT a + b FROM t", [], |row| row.get(0)), Ok(3));
        let refusal = open(&path, &[FIRST]).unwrap_err().to_string();
        assert!(refusal.contains("a.db: it has format 2"), "{refusal}");
    }
}
