//! The rule files.

use std::fmt;
use std::path::PathBuf;

/// A release of the OWASP Core Rule Set.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Crs {
    /// 4.28.0, from `../shared`.
    Shared,
    /// 3.3, from Debian's package.
    Debian,
}

/// How strictly the rule set is applied.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Level {
    /// Blocking at paranoia level 1.
    Pl1,
    /// Blocking at paranoia level 2.
    Pl2,
    /// As the CRS regression suite expects: paranoia level 4, detection only.
    Suite,
}

/// A rule set at a level.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Policy(pub Crs, pub Level);

impl Policy {
    /// Its rule file.
    pub fn path(self) -> anyhow::Result<PathBuf> {
        let name = match self.1 {
            Level::Pl1 => "rules/pl1.conf",
            Level::Pl2 => "rules/pl2.conf",
            Level::Suite => "rules/suite.conf",
        };
        match self.0 {
            Crs::Shared => crate::shared_file(name),
            Crs::Debian => Ok(crate::own_file(name)),
        }
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let crs = match self.0 {
            Crs::Shared => "CRS 4.28.0",
            Crs::Debian => "Debian's CRS 3.3",
        };
        let level = match self.1 {
            Level::Pl1 => "PL1",
            Level::Pl2 => "PL2",
            Level::Suite => "PL4, detection only",
        };
        write!(out, "{crs} at {level}")
    }
}
