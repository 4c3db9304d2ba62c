//! Counts what a client may be banned for. Whether it is, and for how long, is decided elsewhere.

use std::hash::{BuildHasher, Hash};
use std::net::IpAddr;
use std::time::Duration;

use weir_filter::Source;

use crate::table::{Rate, Table};
use crate::{Error, Plan, Tolerance};

/// What a client has done too much of.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Offence {
    /// Requests that the rules block.
    Blocked,
    /// Requests of any kind.
    Rate,
}

/// By [`Offence`].
pub struct Offences([Option<Count>; 2]);

struct Count {
    table: &'static Table,
    identity: u64,
    rate: Rate,
}

impl Offences {
    pub fn new(plan: &Plan, site: impl Hash) -> Result<Self, Error> {
        let count = |offence: Offence, tolerance: Option<Tolerance>| {
            let Some(Tolerance { requests, seconds }) = tolerance else { return Ok(None) };
            let table = Table::shared().map_err(Error::Memory)?;
            let rate = Rate::new(requests, Duration::from_secs(seconds.into()));
            let identity = table.hasher().hash_one((&site, offence, tolerance));
            Ok(Some(Count { table, identity, rate: rate.ok_or(Error::EmptyLimit)? }))
        };
        Ok(Self([
            count(Offence::Blocked, plan.tolerated_blocks)?,
            count(Offence::Rate, plan.tolerated_requests)?,
        ]))
    }

    /// After an offence the count starts again: so a flood makes few of them, and a client whose ban
    /// has ended is not banned again for its first request.
    pub fn is_committed(&self, offence: Offence, client: IpAddr) -> bool {
        let Some(Count { table, identity, rate }) = &self.0[offence as usize] else { return false };
        let Some(source) = Source::of(client) else { return false };
        let key = table.hasher().hash_one((identity, source));
        table.take(key, *rate, table.now()).inspect_err(|_| table.forget(key)).is_err()
    }
}
