//! What the verifier's process says about itself. It holds nothing of any request.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Counts, Sandbox};

/// The verifier's findings since Weir started.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub struct VerifierStatus {
    /// Its process id.
    pub process: u32,
    /// Tells one start of Weir from another.
    pub instance: String,
    /// When the counts began.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// The version of the library that it compares with.
    pub libmodsecurity: String,
    /// Its share of one processor.
    pub processor_percent: u8,
    /// What confines it.
    pub sandbox: Sandbox,
    /// The latest unexplained differences that were reported, oldest first.
    pub alarms: Vec<RaisedAlarm>,
    /// By name.
    pub sites: BTreeMap<String, SiteVerification>,
}

/// An unexplained difference.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = VerifierAlarm)]
pub struct RaisedAlarm {
    /// When it was found.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// Whose request it was.
    pub site: String,
    /// Both decisions, and where the masked request is saved.
    pub message: String,
}

/// One site's findings.
#[derive(Debug, Default, Deserialize, Serialize, ToSchema)]
pub struct SiteVerification {
    /// Whether its rules are loaded now. Policies take turns where there are many.
    pub has_turn: bool,
    /// The number of its latest turn; 0 before its first.
    pub last_turn: u64,
    /// Whether samples have come since then.
    pub is_waiting: bool,
    /// Set if none of its requests can be verified.
    pub why_not_verified: Option<String>,
    /// Its samples.
    #[serde(flatten)]
    pub counts: Counts,
}
