//! What is dropped before it reaches nginx, and who is banned.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Network;

/// The packet filter on the outside interfaces. It knows nothing of sites.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = FilterSettings)]
pub struct Filter {
    /// What becomes of the packets that it objects to, and of banned clients.
    pub mode: FilterMode,
    /// Sources that are never banned, denied or limited.
    pub allow_addresses: Vec<Network>,
    /// The names of stored lists of more of those.
    pub allow_lists: Vec<String>,
    /// Sources that are dropped.
    pub deny_addresses: Vec<Network>,
    /// The names of stored lists of more of those.
    pub deny_lists: Vec<String>,
    /// ISO 3166 codes. With any, the sources of every other known country are dropped.
    pub allow_countries: Vec<String>,
    /// The ISO 3166 codes of the countries whose sources are dropped.
    pub deny_countries: Vec<String>,
    /// How many connections an IPv4 address or an IPv6 /64 may begin in a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u32>, minimum = 1)]
    pub syns_per_second: Option<NonZeroU32>,
    /// How many packets it may send in a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u32>, minimum = 1)]
    pub packets_per_second: Option<NonZeroU32>,
    /// TCP ports that anyone may reach, as they may the management API's.
    pub management_ports: Vec<u16>,
}

impl Filter {
    /// Whether it needs a database of countries.
    pub fn has_countries(&self) -> bool {
        !(self.allow_countries.is_empty() && self.deny_countries.is_empty())
    }

    /// Whether it asks for anything that nginx cannot do in its place.
    pub fn drops_more_than_bans(&self) -> bool {
        !(self.deny_addresses.is_empty() && self.deny_lists.is_empty())
            || self.has_countries()
            || self.syns_per_second.or(self.packets_per_second).is_some()
    }
}

impl Default for Filter {
    fn default() -> Self {
        const SSH: u16 = 22;
        Self {
            mode: FilterMode::default(),
            allow_addresses: Vec::new(),
            allow_lists: Vec::new(),
            deny_addresses: Vec::new(),
            deny_lists: Vec::new(),
            allow_countries: Vec::new(),
            deny_countries: Vec::new(),
            syns_per_second: None,
            packets_per_second: None,
            management_ports: vec![SSH],
        }
    }
}

/// What becomes of the packets that the filter objects to, and of banned clients.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FilterMode {
    /// They are counted, and go on. Bans are listed, and keep no one out.
    Detect,
    /// They are counted and dropped.
    #[default]
    Block,
}

/// When a policy bans a client from all sites. Without `blocked` and `rate`, never.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Banning {
    /// When the rules block more of its requests to one site than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked: Option<Tolerance>,
    /// When it sends one site more requests than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Tolerance>,
    /// How long its first ban lasts. Each further one lasts twice as long as the last.
    #[schema(minimum = 1)]
    pub seconds: u32,
    /// No ban lasts longer.
    #[schema(minimum = 1)]
    pub longest_seconds: u32,
}

impl Banning {
    /// The most that any ban can last: a year.
    pub const MOST_SECONDS: u32 = 366 * 86_400;

    /// How long a client's ban lasts after so many `earlier` ones.
    pub fn seconds_after(&self, earlier: u32) -> u32 {
        self.seconds.saturating_mul(2_u32.saturating_pow(earlier)).min(self.longest_seconds)
    }
}

impl Default for Banning {
    fn default() -> Self {
        Self { blocked: None, rate: None, seconds: 60, longest_seconds: 86_400 }
    }
}

/// How many requests a client gets away with.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Tolerance {
    /// How many in `seconds`, also all at once.
    pub requests: u32,
    /// The span of time.
    pub seconds: u32,
}
