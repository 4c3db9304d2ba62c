//! How a site's traffic is inspected.

use std::path::PathBuf;

use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;
use weir_loader::{Blocking, EngineKind, Pruning};

use super::{
    AttackScore, Banning, BlockingChoice, EngineChoice, Exclusion, Network, PruningChoice,
};

/// The name of the rule set that Debian's `modsecurity-crs` package holds.
pub const BUILT_IN_RULE_SET: &str = "debian";

/// How traffic is inspected.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// Gives the allowed methods and content types, where the policy does not.
    pub preset: Preset,
    /// What becomes of a request that the policy objects to.
    pub mode: Mode,
    /// The name of a CRS release among the stored rule sets.
    pub rule_set: String,
    /// The names of CRS plugins among them.
    pub plugins: Vec<String>,
    /// A file on the machine with the whole SecLang configuration. It takes the place of the rule
    /// set and of every setting that becomes SecLang, but for exclusions.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "lossy")]
    #[schema(value_type = Option<String>)]
    pub rule_file: Option<PathBuf>,
    /// The highest paranoia level whose rules count toward a block.
    #[schema(minimum = 1, maximum = 4)]
    pub blocking_paranoia: u8,
    /// The highest whose rules are run and logged. Without it, the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 1, maximum = 4)]
    pub detection_paranoia: Option<u8>,
    /// The anomaly score at which a request is blocked.
    pub inbound_threshold: u32,
    /// The anomaly score at which a response is blocked.
    pub outbound_threshold: u32,
    /// What evaluates the rules.
    #[serde(with = "EngineChoice")]
    #[schema(value_type = EngineChoice)]
    pub engine: EngineKind,
    /// Whether matching goes on once a request is sure to be blocked.
    #[serde(with = "BlockingChoice")]
    #[schema(value_type = BlockingChoice)]
    pub blocking: Blocking,
    /// How much of the rules is left out.
    #[serde(with = "PruningChoice")]
    #[schema(value_type = PruningChoice)]
    pub pruning: Pruning,
    /// The tags of languages and platforms that the site does not run. Only for `stack` pruning.
    pub without: Vec<String>,
    /// The paths under which plain GETs are not inspected. Only for `stack` pruning.
    pub static_paths: Vec<String>,
    /// Whether the bodies of responses are inspected. That costs the site its compression.
    pub inspect_responses: bool,
    /// Without it, the preset's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowed_methods: Option<Vec<String>>,
    /// Of requests. `application/*+json` stands for all with that suffix. Without it, the preset's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowed_content_types: Option<Vec<String>>,
    /// SecLang that comes before the rule set.
    pub rules_before: String,
    /// SecLang that comes after it.
    pub rules_after: String,
    /// Clients that bans, the deny lists and rate limits do not apply to. The rules still do.
    pub allow_addresses: Vec<Network>,
    /// Clients that are refused.
    pub deny_addresses: Vec<Network>,
    /// ISO 3166 codes. With any, clients of every other known country are refused.
    pub allow_countries: Vec<String>,
    /// The ISO 3166 codes of the countries whose clients are refused.
    pub deny_countries: Vec<String>,
    /// How much of a message is inspected.
    pub limits: Limits,
    /// What is done with the machine-learned score.
    pub attack_score: AttackScore,
    /// When a client is banned. Only the mode `block` bans.
    pub ban: Banning,
    /// Each applies by itself.
    pub rate_limits: Vec<RateLimit>,
    /// Where rules do not apply.
    pub exclusions: Vec<Exclusion>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            preset: Preset::default(),
            mode: Mode::default(),
            rule_set: BUILT_IN_RULE_SET.to_owned(),
            plugins: Vec::new(),
            rule_file: None,
            blocking_paranoia: 1,
            detection_paranoia: None,
            inbound_threshold: 5,
            outbound_threshold: 4,
            engine: EngineKind::default(),
            blocking: Blocking::default(),
            pruning: Pruning::default(),
            without: Vec::new(),
            static_paths: Vec::new(),
            inspect_responses: false,
            allowed_methods: None,
            allowed_content_types: None,
            rules_before: String::new(),
            rules_after: String::new(),
            allow_addresses: Vec::new(),
            deny_addresses: Vec::new(),
            allow_countries: Vec::new(),
            deny_countries: Vec::new(),
            limits: Limits::default(),
            attack_score: AttackScore::default(),
            ban: Banning::default(),
            rate_limits: Vec::new(),
            exclusions: Vec::new(),
        }
    }
}

/// Writing a configuration never fails. Validation refuses a path that this would change.
fn lossy<S: Serializer>(path: &Option<PathBuf>, out: S) -> Result<S::Ok, S::Error> {
    path.as_ref().map(|path| path.to_string_lossy()).serialize(out)
}

/// The kind of application that a policy is for.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    /// Pages and forms.
    #[default]
    Website,
    /// Also PUT, PATCH and DELETE, `+json` types, NDJSON and gRPC.
    Api,
}

/// What becomes of a request that a policy objects to.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Nothing is inspected.
    Off,
    /// It is recorded, and goes on.
    Detect,
    /// It is recorded and blocked.
    #[default]
    Block,
}

/// How much of a message is inspected.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// A request's whole body.
    pub request_body_bytes: u64,
    /// A request's body without its uploaded files.
    pub request_fields_bytes: u64,
    /// What becomes of a request with a longer body.
    pub over_limit: OverLimit,
    /// The arguments of a request, with those in its body.
    pub arguments: u32,
    /// How deeply JSON may nest.
    pub json_depth: u32,
    /// A response's body. The rest is sent uninspected.
    pub response_body_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_body_bytes: 13_107_200,
            request_fields_bytes: 2 << 20,
            over_limit: OverLimit::default(),
            arguments: 100_000,
            json_depth: 512,
            response_body_bytes: 512 << 10,
        }
    }
}

/// What becomes of a request whose body is over the limit.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OverLimit {
    /// It gets 413.
    #[default]
    Reject,
    /// The start is inspected, and the rest is forwarded.
    InspectStart,
}

/// A bound on requests. Those beyond it get 429.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RateLimit {
    /// How many may come in `seconds`, also all at once.
    pub requests: u32,
    /// The span of time.
    pub seconds: u32,
    /// Only for this path, or with `*` at its end, for all that start so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Only for these methods.
    #[serde(default)]
    pub methods: Vec<String>,
    /// What is counted together.
    #[serde(default)]
    pub per: RateScope,
}

/// Which requests share an allowance. An IPv6 client is its /64.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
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
