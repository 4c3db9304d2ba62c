//! The configuration document.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_loader::{Blocking, EngineKind, Pruning};

use crate::Origin;

/// nginx has room for 1,024 processes, and a reload runs the old workers beside the new.
const MAX_WORKERS: u16 = 512;
const DEFAULT_WINDOW_SECONDS: u32 = 60;
const DEFAULT_VERIFIER_PERCENT: u8 = 5;

/// Everything that an operator decides.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// nginx's worker processes. Without it, one per processor.
    pub workers: Option<NonZeroU16>,
    /// How long the learner watches before each lesson. Without it, a minute.
    pub window_seconds: Option<NonZeroU32>,
    /// The verifier's share of one processor; 0 for no verifier. Without it, 5.
    pub verifier_percent: Option<u8>,
    /// By name.
    pub sites: BTreeMap<String, Site>,
    /// By name.
    pub policies: BTreeMap<String, Policy>,
}

/// An application behind the firewall. It takes any host name.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Site {
    /// Where clients connect, with HTTP/1 or HTTP/2.
    pub listen: SocketAddr,
    /// Where the requests that pass go.
    pub origin: Origin,
    /// The name of its policy.
    pub policy: String,
}

/// How traffic is inspected.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// The whole SecLang configuration.
    pub rules: Rules,
    /// What evaluates it.
    pub engine: EngineKind,
    /// Whether matching goes on once a request is sure to be blocked.
    #[serde(with = "by_name")]
    pub blocking: Blocking,
    /// How much of the rules is left out.
    #[serde(with = "by_name")]
    pub pruning: Pruning,
    /// The tags of languages and platforms that the site does not run. Only for `stack` pruning.
    pub without: Vec<String>,
    /// The paths under which plain GETs are not inspected. Only for `stack` pruning.
    pub static_paths: Vec<String>,
}

/// Where a policy's SecLang comes from.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Rules {
    /// [`DEFAULT_RULES`](crate::DEFAULT_RULES).
    #[default]
    Default,
    /// The operator's own file.
    File(PathBuf),
}

/// A field of the configuration, and why it cannot be served.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct Invalid {
    /// Its path, such as `sites.shop.listen`.
    pub field: String,
    /// In words for the operator.
    pub problem: String,
}

impl Config {
    /// The length of the learner's window.
    pub fn window(&self) -> Duration {
        Duration::from_secs(self.window_seconds.map_or(DEFAULT_WINDOW_SECONDS, u32::from).into())
    }

    /// The verifier's share of one processor.
    pub fn verifier_percent(&self) -> u8 {
        self.verifier_percent.unwrap_or(DEFAULT_VERIFIER_PERCENT)
    }

    /// Checks what the types alone cannot.
    pub fn validate(&self) -> Result<(), Invalid> {
        if self.workers.is_some_and(|workers| workers.get() > MAX_WORKERS) {
            let problem = format!("at most {MAX_WORKERS} are possible");
            return Err(Invalid { field: "workers".to_owned(), problem });
        }
        if self.verifier_percent() > 100 {
            let problem = "the verifier can use at most one processor".to_owned();
            return Err(Invalid { field: "verifier_percent".to_owned(), problem });
        }
        let mut taken = BTreeSet::new();
        for (name, site) in &self.sites {
            let invalid =
                |field, problem| Err(Invalid { field: format!("sites.{name}.{field}"), problem });
            if site.listen.port() == 0 {
                return invalid("listen", "the port must be from 1 to 65535".to_owned());
            }
            if !taken.insert(site.listen) {
                return invalid("listen", format!("another site listens on {}", site.listen));
            }
            if !self.policies.contains_key(&site.policy) {
                return invalid("policy", format!("no policy is named `{}`", site.policy));
            }
        }
        self.policies.iter().try_for_each(|(name, policy)| policy.validate(name))
    }
}

impl Policy {
    fn validate(&self, name: &str) -> Result<(), Invalid> {
        let is_stack = self.pruning == Pruning::Stack;
        let problem = if is_stack && self.engine == EngineKind::Modsecurity {
            "the modsecurity engine takes the rules as they are, so it cannot be `stack`"
        } else if !(is_stack || self.without.is_empty() && self.static_paths.is_empty()) {
            "leaving out tags or static paths changes verdicts, so it must be `stack`"
        } else {
            return Ok(());
        };
        Err(Invalid { field: format!("policies.{name}.pruning"), problem: problem.to_owned() })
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn problem(workers: u16, second_site: Value) -> Option<String> {
        let first = json!({"listen": "[::1]:80", "origin": "http://a.test", "policy": "web"});
        let document = json!({
            "workers": workers,
            "sites": {"a": first, "b": second_site},
            "policies": {"web": {}},
        });
        let config: Config = serde_json::from_value(document).unwrap();
        config.validate().err().map(|invalid| invalid.field)
    }

    #[test]
    fn an_error_names_its_field() {
        let site =
            |listen, policy| json!({"listen": listen, "origin": "http://b", "policy": policy});
        assert_eq!(problem(2, site("[::1]:81", "web")), None);
        assert_eq!(problem(600, site("[::1]:81", "web")).unwrap(), "workers");
        assert_eq!(problem(2, site("[::1]:80", "web")).unwrap(), "sites.b.listen");
        assert_eq!(problem(2, site("[::1]:0", "web")).unwrap(), "sites.b.listen");
        assert_eq!(problem(2, site("[::1]:81", "api")).unwrap(), "sites.b.policy");
    }
}
