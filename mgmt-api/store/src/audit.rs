//! Who did what.

use jiff::Timestamp;
use rusqlite::{Row, params};
use serde::Serialize;
use utoipa::ToSchema;

use crate::database::time;
use crate::{Error, Store};

/// The newest entries that are kept of each action. With one bound for all, whoever can fail to
/// sign in could push out the changes.
const KEPT: u32 = 20_000;

/// Something that was done.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Deed {
    /// A user; `local` for admin.token; `weir` for Weir itself; empty for a stranger.
    pub actor: String,
    /// The name of the API token, if one was used.
    #[schema(required)]
    pub token: Option<String>,
    /// The client's IP address, if there was a client.
    #[schema(required)]
    pub address: Option<String>,
    /// Such as `config.apply`.
    pub action: String,
    /// To what, in words.
    pub detail: String,
}

/// An entry of the audit trail.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct AuditEntry {
    /// Later entries have higher ones.
    pub id: u32,
    /// When it was done.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// What was done, and by whom.
    #[serde(flatten)]
    pub deed: Deed,
}

/// Which entries are wanted.
#[derive(Clone, Copy, Default)]
pub struct AuditFilter<'a> {
    /// Those with a lower id.
    pub before: Option<u32>,
    /// Those of this actor.
    pub actor: Option<&'a str>,
    /// Those whose action starts so.
    pub action: Option<&'a str>,
}

impl AuditEntry {
    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        let deed = Deed {
            actor: row.get(2)?,
            token: row.get(3)?,
            address: row.get(4)?,
            action: row.get(5)?,
            detail: row.get(6)?,
        };
        Ok(Self { id: row.get(0)?, time: time(row.get(1)?), deed })
    }
}

impl Store {
    /// Adds to the audit trail, and drops what is then too much.
    pub fn record(&self, deed: &Deed) -> Result<(), Error> {
        self.record_within(KEPT, deed)
    }

    fn record_within(&self, kept: u32, deed: &Deed) -> Result<(), Error> {
        let Deed { actor, token, address, action, detail } = deed;
        let mut connection = self.lock();
        let transaction = connection.transaction()?;
        transaction.execute(
            "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            params![Timestamp::now().as_millisecond(), actor, token, address, action, detail],
        )?;
        transaction.execute(
            "DELETE FROM audit WHERE action = ?1 AND id <=
             (SELECT id FROM audit WHERE action = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)",
            params![action, kept],
        )?;
        Ok(transaction.commit()?)
    }

    /// Up to `limit` entries, newest first.
    pub fn audit(&self, filter: AuditFilter<'_>, limit: u32) -> Result<Vec<AuditEntry>, Error> {
        let connection = self.lock();
        let mut query = connection.prepare(
            "SELECT id, time, actor, token, address, action, detail FROM audit
             WHERE id < ?1 AND (?2 IS NULL OR actor = ?2) AND (?3 IS NULL OR instr(action, ?3) = 1)
             ORDER BY id DESC LIMIT ?4",
        )?;
        let values = params![filter.before.unwrap_or(u32::MAX), filter.actor, filter.action, limit];
        Ok(query.query_map(values, AuditEntry::read)?.collect::<Result<_, _>>()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_one_action_pushes_out_only_its_own_kind() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        for action in ["change", "refusal", "refusal", "refusal", "refusal"] {
            store.record_within(2, &Deed { action: action.into(), ..Deed::default() }).unwrap();
        }
        let kept = store.audit(AuditFilter::default(), 10).unwrap();
        assert_eq!(kept.iter().map(|it| it.id).collect::<Vec<_>>(), [5, 4, 1]);
    }
}
