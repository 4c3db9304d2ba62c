//! The configuration document. Its comments are the descriptions in the OpenAPI document.

mod attack_score;
mod choices;
mod exclusion;
mod filter;
mod policy;
mod service;
mod site;
mod system;

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU16;

use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

pub use self::attack_score::{AttackScore, BUILT_IN_MODEL};
pub use self::choices::{BlockingChoice, EngineChoice, PruningChoice, ScoreChoice};
pub use self::exclusion::{Exclusion, RuleIds};
pub use self::filter::{Banning, Filter, FilterMode, Tolerance};
pub use self::policy::{
    BUILT_IN_RULE_SET, Limits, Mode, OverLimit, Policy, Preset, RateLimit, RateScope,
};
pub use self::service::{Acme, Events, Learner, Syslog, SyslogFormat, SyslogTransport};
pub use self::site::{Backend, Balancing, Listener, Network, OriginTls, Site};
pub use self::system::{
    Bond, BondMode, Interface, InterfaceAddress, InterfaceRole, Route, Snmp, System, Vlan,
};

/// The format of the documents that this release writes.
pub const VERSION: u32 = 1;

/// Everything that an operator decides.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The document's format: 1.
    pub version: u32,
    /// nginx's worker processes. Without it, one per processor that they may use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u16>, minimum = 1, maximum = 512)]
    pub workers: Option<NonZeroU16>,
    /// Only the appliance follows it. There, a document without it keeps the one in force.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system: Option<System>,
    /// How Weir learns from traffic.
    #[serde(default)]
    pub learner: Learner,
    /// How events are kept, and where else they go.
    #[serde(default)]
    pub events: Events,
    /// What is dropped before it reaches nginx.
    #[serde(default)]
    pub filter: Filter,
    /// The certificate authority for sites with `acme`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acme: Option<Acme>,
    /// By name.
    #[serde(default, deserialize_with = "by_name")]
    pub sites: BTreeMap<String, Site>,
    /// By name.
    #[serde(default, deserialize_with = "by_name")]
    pub policies: BTreeMap<String, Policy>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            version: VERSION,
            workers: None,
            system: None,
            learner: Learner::default(),
            events: Events::default(),
            filter: Filter::default(),
            acme: None,
            sites: BTreeMap::new(),
            policies: BTreeMap::new(),
        }
    }
}

/// Reads a map, and refuses a repeated name: JSON would keep the last and lose the first.
fn by_name<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<BTreeMap<String, T>, D::Error> {
    struct Names<T>(BTreeMap<String, T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Names<T> {
        type Value = BTreeMap<String, T>;

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("a table by name")
        }

        fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
            while let Some((name, value)) = map.next_entry::<String, T>()? {
                if self.0.insert(name.clone(), value).is_some() {
                    return Err(A::Error::custom(format_args!("two are named `{name}`")));
                }
            }
            Ok(self.0)
        }
    }

    input.deserialize_map(Names(BTreeMap::new()))
}
