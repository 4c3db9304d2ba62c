//! All that a worker is told about a site besides its rules.

use std::fs;
use std::path::{Path, PathBuf};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use weir_engine::Exclusion;
use weir_engine::scoring::Scoring;

use crate::Error;

/// A site's plan. Its file is this as JSON.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plan {
    /// Whether what would be blocked is only reported, and goes on.
    pub detect: bool,
    /// Whether the lists and rate limits let through a GET for the answer to an ACME challenge.
    pub acme: bool,
    /// Where rules do not apply.
    pub exclusions: Vec<Exclusion>,
    /// The attack score. Without it, there is none.
    pub attack_score: Scoring,
    /// Clients that the other lists and the rate limits do not apply to. The rules still do.
    pub allow_addresses: Vec<IpNet>,
    /// Clients that are refused.
    pub deny_addresses: Vec<IpNet>,
    /// ISO 3166 codes. With any, clients of every other known country are refused.
    pub allow_countries: Vec<String>,
    /// The ISO 3166 codes of the countries whose clients are refused.
    pub deny_countries: Vec<String>,
    /// The database of countries, in MaxMind's format. It is read only for a list of countries.
    pub countries: Option<PathBuf>,
    /// Each applies by itself.
    pub rate_limits: Vec<RateLimit>,
    /// How many of a client's requests the rules may block before that is an offence.
    pub tolerated_blocks: Option<Tolerance>,
    /// How many requests it may send before that is one.
    pub tolerated_requests: Option<Tolerance>,
    /// The HTML that a blocked client gets, in which `{{event_id}}` and `{{status}}` are replaced.
    pub block_page: Option<String>,
}

impl Plan {
    /// Reads a plan's file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = fs::read(path).map_err(|error| Error::Read(path.to_owned(), error))?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        serde_json::from_slice(json).map_err(|error| Error::Plan(path.to_owned(), error))
    }
}

/// How much of something a client gets away with.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Tolerance {
    /// How many in `seconds`, also all at once.
    pub requests: u32,
    /// The span of time.
    pub seconds: u32,
}

/// A bound on requests. Those beyond it get 429.
#[derive(Clone, Debug, Eq, Hash, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct RateLimit {
    /// How many may come in `seconds`, also all at once.
    pub requests: u32,
    /// The span of time.
    pub seconds: u32,
    /// Only for this path, or with `*` at its end, for all that start so.
    #[serde(default)]
    pub path: Option<String>,
    /// Only for these methods, if there are any.
    #[serde(default)]
    pub methods: Vec<String>,
    /// What is counted together.
    #[serde(default)]
    pub per: RateScope,
}

/// Which requests share an allowance. An IPv6 client is its /64.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RateScope {
    /// Those of one client.
    #[default]
    Client,
    /// Those of one client for one path.
    ClientAndPath,
    /// Those of all clients for one path.
    Path,
}
