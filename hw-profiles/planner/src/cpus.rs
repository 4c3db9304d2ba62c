//! Sets of processors.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The most that Linux can be built for.
const MOST: usize = 8192;

/// Processors by the kernel's numbers, written as it writes them: `0-3,8`.
#[derive(
    Clone, Debug, Default, Eq, Ord, PartialEq, PartialOrd, Deserialize, Serialize, ToSchema,
)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String)]
pub struct Cpus(BTreeSet<usize>);

impl Deref for Cpus {
    type Target = BTreeSet<usize>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl FromIterator<usize> for Cpus {
    fn from_iter<I: IntoIterator<Item = usize>>(cpus: I) -> Self {
        Self(cpus.into_iter().collect())
    }
}

impl IntoIterator for Cpus {
    type Item = usize;
    type IntoIter = std::collections::btree_set::IntoIter<usize>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Display for Cpus {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = Vec::from_iter(&self.0);
        let runs = all.chunk_by(|&&a, &&b| a + 1 == b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        out.write_str(&Vec::from_iter(runs).join(","))
    }
}

impl FromStr for Cpus {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |it: &str| it.trim().parse().ok().filter(|&it: &usize| it < MOST);
        let run = |it: &str| {
            let (first, last) = it.split_once('-').unwrap_or((it, it));
            Some(number(first)?..=number(last)?).filter(|run| !run.is_empty())
        };
        let runs: Option<Vec<_>> = text.trim().split_terminator(',').map(run).collect();
        let runs = runs
            .ok_or_else(|| format!("`{}` is no list of processors, such as 0-3,8", text.trim()))?;
        Ok(runs.into_iter().flatten().collect())
    }
}

impl TryFrom<String> for Cpus {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Cpus> for String {
    fn from(cpus: Cpus) -> Self {
        cpus.to_string()
    }
}
