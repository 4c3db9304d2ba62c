//! What the API has done for it by whatever runs nginx and the services.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Each call blocks. An error is in words for the operator.
pub trait Host: Send + Sync {
    /// Has nginx check the files of a [`Staged`](crate::Staged) configuration.
    fn test(&self, folder: &Path) -> Result<(), String>;

    /// Serves from them, and has [`CURRENT`](crate::CURRENT) point to them. Once it returns, every
    /// new connection gets them. After an error, all is as it was.
    fn activate(&self, folder: &Path) -> Result<(), String>;

    /// Puts a question to the process that can see the learner's raw samples.
    fn preview(&self, question: String) -> Result<String, String>;

    /// How its processes are.
    fn status(&self) -> Result<HostStatus, String>;
}

/// The processes of an instance.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct HostStatus {
    /// When the instance started.
    pub since: jiff::Timestamp,
    /// By name: `nginx`, `api`, and those of `learner`, `verifier` and `filter` that are wanted.
    pub processes: BTreeMap<String, ProcessStatus>,
}

/// One of the processes of an instance.
#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct ProcessStatus {
    /// Its process id; none while it is down.
    pub id: Option<u32>,
    /// How often it has failed.
    pub failures: u32,
}
