//! Copies of a store, and taking one back in.

use std::path::Path;

use rusqlite::Connection;

use crate::revisions::insert;
use crate::{Error, NewRevision, Revision, STORE_FILE, Store};

/// Users and tokens become the copy's. All else that is here stays, and gains what it lacks. The
/// flags of the last start describe this machine, so they are not taken.
const MERGE: &str = "
    DELETE FROM main.tokens;
    DELETE FROM main.users;
    INSERT INTO main.users SELECT * FROM copy.users;
    INSERT INTO main.tokens SELECT * FROM copy.tokens;
    REPLACE INTO main.certificates SELECT * FROM copy.certificates;
    REPLACE INTO main.address_lists SELECT * FROM copy.address_lists;
    REPLACE INTO main.models SELECT * FROM copy.models;
    INSERT OR IGNORE INTO main.marks SELECT * FROM copy.marks;
    INSERT OR IGNORE INTO main.bans SELECT * FROM copy.bans;
    REPLACE INTO main.settings SELECT * FROM copy.settings WHERE name <> 'flags';
    INSERT INTO main.revisions (time, author, comment, document)
        SELECT time, author, comment, document FROM copy.revisions
        WHERE (time, author) NOT IN (SELECT time, author FROM main.revisions) ORDER BY number;
    INSERT INTO main.audit (time, actor, token, address, action, detail)
        SELECT time, actor, token, address, action, detail FROM copy.audit
        WHERE (time, action) NOT IN (SELECT time, action FROM main.audit) ORDER BY id;
";

impl Store {
    /// Makes a store in `folder` that holds what this one does now.
    pub fn copy_to(&self, folder: &Path) -> Result<(), Error> {
        copy(&self.lock(), &folder.join(STORE_FILE))
    }

    /// Takes in the store in `folder` and makes `new` the revision in force, all or nothing.
    pub fn restore(&self, folder: &Path, new: &NewRevision<'_>) -> Result<Revision, Error> {
        // Opening it brings it to the present format.
        drop(Self::open(folder)?);
        let mut connection = self.lock();
        connection.execute("ATTACH CAST(? AS TEXT) AS copy", [name(&folder.join(STORE_FILE))])?;
        let mut merge = || {
            let transaction = connection.transaction()?;
            transaction.execute_batch(MERGE)?;
            let revision = insert(&transaction, new)?;
            transaction.commit()?;
            Ok(revision)
        };
        let revision = merge();
        connection.execute_batch("DETACH copy")?;
        revision
    }
}

pub(crate) fn copy(database: &Connection, file: &Path) -> Result<(), Error> {
    database.execute("VACUUM INTO CAST(? AS TEXT)", [name(file)])?;
    Ok(())
}

fn name(file: &Path) -> &[u8] {
    file.as_os_str().as_encoded_bytes()
}
