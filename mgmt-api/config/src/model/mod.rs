//! The configuration document. Its comments are the descriptions in the OpenAPI document.

mod exclusion;
mod policy;
mod service;
mod site;

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::exclusion::{Exclusion, RuleIds};
pub use self::policy::{
    BUILT_IN_RULE_SET, Limits, Mode, OverLimit, Policy, Preset, RateLimit, RateScope,
};
pub use self::service::{Acme, Events, Learner, Syslog, SyslogFormat, SyslogTransport};
pub use self::site::{Backend, Balancing, Listener, Network, OriginTls, Site};

/// The format of the documents that this release writes.
pub const VERSION: u32 = 1;

/// Everything that an operator decides.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The document's format: 1.
    pub version: u32,
    /// nginx's worker processes. Without it, one per processor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u16>, minimum = 1, maximum = 512)]
    pub workers: Option<NonZeroU16>,
    /// How Weir learns from traffic.
    #[serde(default)]
    pub learner: Learner,
    /// How events are kept, and where else they go.
    #[serde(default)]
    pub events: Events,
    /// The certificate authority for sites with `acme`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acme: Option<Acme>,
    /// By name.
    #[serde(default)]
    pub sites: BTreeMap<String, Site>,
    /// By name.
    #[serde(default)]
    pub policies: BTreeMap<String, Policy>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            version: VERSION,
            workers: None,
            learner: Learner::default(),
            events: Events::default(),
            acme: None,
            sites: BTreeMap::new(),
            policies: BTreeMap::new(),
        }
    }
}

/// A field of the configuration, and why it cannot be served.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct Invalid {
    /// Its path, such as `sites.shop.listeners[0].address`.
    pub field: String,
    /// In words for the operator.
    pub problem: String,
    /// In a field that holds SecLang, the line, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The column in that line, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
}

impl Invalid {
    /// For a field as a whole.
    pub fn new(field: impl Into<String>, problem: impl ToString) -> Self {
        Self { field: field.into(), problem: problem.to_string(), line: None, column: None }
    }
}

/// For a choice that a document spells as a flag does.
mod by_name {
    use std::fmt::Display;
    use std::str::FromStr;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(choice: &impl Display, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(choice)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: FromStr>(input: D) -> Result<T, D::Error> {
        let name = String::deserialize(input)?;
        name.parse().map_err(|_| Error::custom(format_args!("`{name}` is not one of the choices")))
    }
}
