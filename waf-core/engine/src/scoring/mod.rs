//! The attack score of a request, and what a site does about it.
//!
//! Rules keep their own verdict. The score acts after phase 2, as if it were one more rule, and
//! [lifting](lift) takes back one block that the rules have made. An [`Assessment`] tells both.

mod lift;
mod tally;

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
pub use weir_score::{BadModel, Model, Scores, Version};

pub(crate) use self::lift::Lift;
pub(crate) use self::tally::Tally;

/// The id under which the score is logged, and by which exclusions name it.
pub const SCORE_RULE: u32 = 200_190;

/// Which of the [`Scores`] the member of `ENV` with this name holds, if any. They are there because
/// libmodsecurity, which must be able to load the same rules, would refuse a variable of our own.
pub fn score_variable(name: &[u8]) -> Option<usize> {
    let kind = name.strip_prefix(b"WEIR_ATTACK_SCORE")?;
    ["", "_SQLI", "_XSS", "_RCE"].iter().position(|it| it.as_bytes() == kind)
}

/// What a site wants of the score.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scoring {
    /// What becomes of a request that is flagged.
    pub mode: ScoreMode,
    /// A request with this score or less is flagged. With 0, none is.
    pub threshold: u8,
    /// A block by the CRS is lifted if all the values behind it have this score or more.
    pub lift_threshold: Option<u8>,
    /// The model that counts.
    pub model: ModelFile,
    /// One whose scores are only reported.
    pub shadow_model: Option<ModelFile>,
}

impl Scoring {
    /// Unless a site says otherwise.
    pub const THRESHOLD: u8 = 20;
    /// Likewise, once it lifts.
    pub const LIFT_THRESHOLD: u8 = 99;

    /// Whether it can change a verdict.
    pub fn decides(&self) -> bool {
        self.mode == ScoreMode::Block
            || self.mode == ScoreMode::Log && self.lift_threshold.is_some()
    }
}

impl Default for Scoring {
    fn default() -> Self {
        Self {
            mode: ScoreMode::Off,
            threshold: Self::THRESHOLD,
            lift_threshold: None,
            model: ModelFile::BuiltIn,
            shadow_model: None,
        }
    }
}

/// What becomes of a request that is flagged.
#[derive(Clone, Copy, Debug, Display, EnumString, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ScoreMode {
    /// Nothing is scored.
    Off,
    /// It is logged.
    Log,
    /// It is blocked.
    Block,
}

/// Where a model is.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModelFile {
    /// In the program.
    BuiltIn,
    /// In this file.
    File(PathBuf),
}

/// A [`Scoring`] with its models loaded.
pub struct Scorer {
    /// As it was given.
    pub settings: Scoring,
    /// The model that counts.
    pub model: Arc<Model>,
    /// The other one.
    pub shadow: Option<Arc<Model>>,
}

/// What one model makes of a request: the worst scores of its values.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub struct Opinion {
    /// Whose it is.
    pub model: Version,
    /// The scores.
    pub scores: Scores,
    /// Whether the overall one is within the threshold.
    pub is_flagged: bool,
}

/// The scores of a request, and what was done with them.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub struct Assessment {
    /// That of the model that counts.
    pub opinion: Opinion,
    /// That of the other one.
    pub shadow: Option<Opinion>,
    /// Whether the log has an entry for [`SCORE_RULE`].
    pub has_logged: bool,
    /// Whether that blocked a request which the rules had passed.
    pub has_blocked: bool,
    /// The status of the rules' block, if that was lifted.
    pub lifted: Option<u16>,
}
