//! The loader's choices as documents spell them. The compiler keeps each equal to its original.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_engine::scoring::ScoreMode;
use weir_loader::{Blocking, EngineKind, Pruning};

/// What evaluates the rules.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(remote = "EngineKind", rename_all = "lowercase")]
pub enum EngineChoice {
    /// Weir's rule core; or the assisted engine, for rules that need what only libmodsecurity has.
    Core,
    /// libmodsecurity, skipping the rules that Weir's matcher rules out.
    Assisted,
    /// The stock libmodsecurity.
    Modsecurity,
}

/// Whether matching goes on once a request is sure to be blocked. The verdict is the same.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(remote = "Blocking", rename_all = "lowercase")]
pub enum BlockingChoice {
    /// It does, so that every rule that matches is logged.
    Complete,
    /// It stops.
    Early,
    /// It stops only while a worker blocks more than 100 requests a second.
    Adaptive,
}

/// How much of the rules is left out.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(remote = "Pruning", rename_all = "lowercase")]
pub enum PruningChoice {
    /// Nothing.
    Off,
    /// What the policy's constants decide. Verdicts stay the same.
    Exact,
    /// Also what `without` and `static_paths` name. Less is blocked.
    Stack,
}

/// What becomes of a request that the attack score flags.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(remote = "ScoreMode", rename_all = "lowercase")]
pub enum ScoreChoice {
    /// Nothing is scored.
    Off,
    /// It makes an event, and goes on.
    Log,
    /// It is treated as one that the rules block.
    Block,
}
