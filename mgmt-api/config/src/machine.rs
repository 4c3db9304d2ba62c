//! What a configuration needs around it to be served. All paths are absolute.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use weir_hardware::Cpus;

/// What stays the same for as long as an instance runs.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Machine {
    /// The dynamic module.
    pub module: PathBuf,
    /// nginx's version, such as `[1, 22, 1]`.
    pub nginx_version: [u16; 3],
    /// Where nginx's master writes its process id.
    pub pid_file: PathBuf,
    /// Where nginx makes its folders for large bodies. Workers must be able to reach it.
    pub spool_dir: PathBuf,
    /// Holds the answer to each open ACME challenge, named by its token, as workers reach it.
    pub challenge_dir: PathBuf,
    /// For compiled matchers.
    pub cache_dir: PathBuf,
    /// For what the workers share.
    pub state_dir: PathBuf,
    /// The certificates that an `https` origin is verified against.
    pub trusted_certificates: PathBuf,
    /// How many files a worker may have open.
    pub open_files: u64,
    /// The processors that the workers are pinned to, one to each. Without it, they are not.
    pub worker_cpus: Option<Cpus>,
    /// Without it, nothing is learned.
    pub exchange: Option<Exchange>,
    /// The file of the rings for events and counters.
    pub reports: PathBuf,
    /// The file of the table of bans.
    pub bans: PathBuf,
}

/// Where the workers find what they share with the learner.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Exchange {
    /// The file of the rings.
    pub rings: PathBuf,
    /// The folder of the snapshots.
    pub snapshots: PathBuf,
}

/// The stored things that a configuration can name.
#[derive(Default)]
pub struct Resources {
    /// By name.
    pub rule_sets: BTreeMap<String, RuleFiles>,
    /// By name. A site with `acme` has a self-signed one until its first is issued.
    pub certificates: BTreeMap<String, KeyPair>,
    /// The database of countries, in MaxMind's format.
    pub countries: Option<PathBuf>,
    /// The files of models of the attack score, by name.
    pub models: BTreeMap<String, Vec<u8>>,
}

/// The SecLang files of a rule set, each list in the order of loading.
#[derive(Clone, Debug, PartialEq)]
pub enum RuleFiles {
    /// A release of the CRS.
    Release {
        /// 3 or 4.
        major: u8,
        /// Its `crs-setup.conf`.
        setup: PathBuf,
        /// Its rules.
        rules: Vec<PathBuf>,
    },
    /// A plugin for CRS 4.
    Plugin {
        /// `*-config.conf`, then `*-before.conf`.
        before: Vec<PathBuf>,
        /// `*-after.conf`.
        after: Vec<PathBuf>,
    },
}

/// A certificate and its key, in PEM.
#[derive(Clone)]
pub struct KeyPair {
    /// The certificate, then its issuers'.
    pub chain: String,
    /// Never shown.
    pub key: String,
}
