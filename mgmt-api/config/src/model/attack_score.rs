//! What a policy does with the machine-learned attack score.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_engine::scoring::{ScoreMode, Scoring};

use super::choices::ScoreChoice;

/// The name of the model that comes with Weir.
pub const BUILT_IN_MODEL: &str = "built-in";

/// The attack score, from 1 (surely malicious) to 99 (surely clean). Only the core engine has it.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = AttackScorePolicy)]
pub struct AttackScore {
    /// What becomes of a request that is flagged, and that the rules pass.
    #[serde(with = "ScoreChoice")]
    #[schema(value_type = ScoreChoice)]
    pub mode: ScoreMode,
    /// A request with this score or less is flagged.
    #[schema(minimum = 1, maximum = 98)]
    pub threshold: u8,
    /// Whether a block by the CRS is lifted when the model is sure that the matched values are
    /// clean. That lets through some of what libmodsecurity would block.
    pub lift: bool,
    /// The least score of a value that it is sure of.
    #[schema(minimum = 2, maximum = 99)]
    pub lift_threshold: u8,
    /// The name of a stored model.
    pub model: String,
    /// That of another, whose scores are only reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shadow_model: Option<String>,
}

impl Default for AttackScore {
    fn default() -> Self {
        Self {
            mode: ScoreMode::Log,
            threshold: Scoring::THRESHOLD,
            lift: false,
            lift_threshold: Scoring::LIFT_THRESHOLD,
            model: BUILT_IN_MODEL.to_owned(),
            shadow_model: None,
        }
    }
}

impl AttackScore {
    /// The names of the models that it needs.
    pub fn models(&self) -> impl Iterator<Item = &String> {
        [&self.model].into_iter().chain(&self.shadow_model)
    }
}
