//! An event's attack scores. Its comments are the descriptions in the OpenAPI document.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_engine::scoring::{Opinion, Scores};

/// What a model makes of a request, from 1 (surely malicious) to 99 (surely clean).
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
pub struct AttackScore {
    /// For any kind of attack.
    pub overall: u8,
    /// For SQL injection.
    pub sqli: u8,
    /// For cross-site scripting.
    pub xss: u8,
    /// For command injection.
    pub rce: u8,
    /// Whether the overall score is within the policy's threshold.
    pub flagged: bool,
    /// The model's version.
    pub model: String,
}

impl From<Opinion> for AttackScore {
    fn from(Opinion { model, scores, is_flagged }: Opinion) -> Self {
        let Scores { overall, sqli, xss, rce } = scores;
        Self { overall, sqli, xss, rce, flagged: is_flagged, model: model.to_string() }
    }
}
