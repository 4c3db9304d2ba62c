//! The attack score in `weir replay`.

use std::path::PathBuf;

use serde::Serialize;
use weir_engine::scoring::{Assessment, ModelFile, ScoreMode, Scores, Scoring};

#[derive(clap::Args)]
#[group(id = "scoring")]
pub struct Args {
    /// Add attack_score to each line: from 1, surely malicious, to 99, surely clean
    #[arg(long)]
    pub scores: bool,
    /// The model to score with [default: the built-in one]
    #[arg(long, value_name = "FILE", requires = "scores")]
    model: Option<PathBuf>,
    /// The highest score that counts as flagged
    #[arg(long, value_name = "SCORE", default_value_t = Scoring::THRESHOLD, requires = "scores",
        value_parser = clap::value_parser!(u8).range(1..=98))]
    threshold: u8,
    /// Lift a block by the CRS if all the values behind it score this or more [default: 99]
    #[arg(long, value_name = "SCORE", requires = "scores", require_equals = true,
        value_parser = clap::value_parser!(u8).range(2..=99))]
    pub lift: Option<Option<u8>>,
}

impl Args {
    pub fn scoring(&self) -> Scoring {
        Scoring {
            mode: if self.scores { ScoreMode::Log } else { ScoreMode::Off },
            threshold: self.threshold,
            lift_threshold: self.lift.map(|score| score.unwrap_or(Scoring::LIFT_THRESHOLD)),
            model: self.model.clone().map_or(ModelFile::BuiltIn, ModelFile::File),
            shadow_model: None,
        }
    }
}

/// What a line of output gains.
#[derive(Serialize)]
pub struct Fields {
    attack_score: u8,
    attack_scores: Scores,
    flagged: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    lifted: bool,
}

impl From<Assessment> for Fields {
    fn from(Assessment { opinion, lifted, .. }: Assessment) -> Self {
        let (scores, flagged, lifted) = (opinion.scores, opinion.is_flagged, lifted.is_some());
        Self { attack_score: scores.overall, attack_scores: scores, flagged, lifted }
    }
}
