//! Decides whether a request may go on to the rules.

use std::fmt;
use std::hash::Hash;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use weir_filter::{BanTable, Source};

use crate::limits::Limits;
use crate::lists::{Lists, Standing};
use crate::offences::Offences;
use crate::{Country, Error, Offence, Plan};

const ACME_PREFIX: &[u8] = b"/.well-known/acme-challenge/";

/// What a [`Guard`] judges a request by.
#[derive(Clone, Copy, Debug)]
pub struct Visit<'a> {
    /// The true client, also behind a trusted proxy.
    pub client: IpAddr,
    /// As sent.
    pub method: &'a [u8],
    /// As sent, with its query.
    pub uri: &'a [u8],
    /// Decoded and normalised, so that no other spelling escapes a limit.
    pub path: &'a [u8],
}

impl Visit<'_> {
    fn is_acme_challenge(&self) -> bool {
        let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
        let token = self.uri.strip_prefix(ACME_PREFIX).filter(|token| !token.is_empty());
        self.method == b"GET" && token.is_some_and(|token| token.iter().all(is_base64))
    }
}

/// Why a request may not go on. It prints in words for the operator.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Refusal {
    /// The client is banned, for this much longer.
    Ban(Duration),
    /// The client is among the denied addresses.
    Address,
    /// The client is in this country.
    Country(Country),
    /// A rate limit is used up.
    Rate {
        /// Its place in the plan.
        index: usize,
        /// How long it is until it has room again.
        wait: Duration,
    },
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ban(_) => out.write_str("the client is banned"),
            Self::Address => out.write_str("the address is denied"),
            Self::Country(country) => write!(out, "the country {country} is not allowed"),
            Self::Rate { index, .. } => write!(out, "rate_limits[{index}] is used up"),
        }
    }
}

/// A site's bans, lists and rate limits, ready for traffic.
pub struct Guard {
    acme: bool,
    lists: Lists,
    limits: Limits,
    offences: Offences,
    bans: Option<Arc<BanTable>>,
}

impl Guard {
    /// Guards of one `site` share their counts, limit by limit: in this process, and in all that
    /// are forked from it later.
    pub fn new(plan: &Plan, site: impl Hash) -> Result<Self, Error> {
        let (limits, offences) =
            (Limits::new(&plan.rate_limits, &site)?, Offences::new(plan, &site)?);
        Ok(Self { acme: plan.acme, lists: Lists::new(plan)?, limits, offences, bans: None })
    }

    /// Has it refuse whoever is in `bans`, which someone else keeps.
    pub fn with_bans(self, bans: Option<Arc<BanTable>>) -> Self {
        Self { bans, ..self }
    }

    /// Counts one more of what may make this offence. Returns whether it has, and then counts anew.
    pub fn tally(&self, offence: Offence, client: IpAddr) -> bool {
        self.offences.is_committed(offence, client) && !self.lists.allows(client.to_canonical())
    }

    /// Counts the request against the rate limits, unless it is refused. Never waits.
    pub fn check(&self, visit: &Visit<'_>) -> Result<(), Refusal> {
        if self.acme && visit.is_acme_challenge() {
            return Ok(());
        }
        let visit = Visit { client: visit.client.to_canonical(), ..*visit };
        if let Some(left) =
            self.bans.as_ref().and_then(|it| it.remaining(Source::of(visit.client)?))
        {
            return Err(Refusal::Ban(left));
        }
        match self.lists.standing(visit.client)? {
            Standing::Allowed => Ok(()),
            Standing::Unlisted => self.limits.take(&visit),
        }
    }
}
