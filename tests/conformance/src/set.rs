//! The traffic.

use std::fmt;
use std::io::Cursor;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use weir_replay::{Record, Traffic};

use crate::{own_file, shared_file};

/// A set of requests.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Set {
    /// The project's own, in `cases.jsonl`.
    OwnCases,
    /// The regression cases of CRS 4.28.0, from `../shared`.
    CrsCases,
    /// Benign requests of real browsers, from `../shared`.
    Browsers,
    /// A real site's access log, from `../shared`.
    AccessLog,
    /// This many requests of `traffic.py`'s default mix.
    Synthetic(usize),
    /// Another mix of `traffic.py`.
    Mix {
        /// How many requests.
        count: usize,
        /// How many in a hundred carry an attack.
        attacks: u8,
        /// Whether cookies, paths and search terms recur.
        reuse: bool,
    },
}

impl Set {
    /// Reads or generates the requests. There is at least one.
    pub fn records(self) -> anyhow::Result<Vec<Record>> {
        let shared = |name| anyhow::Ok(Traffic::open(&shared_file(name)?)?);
        let traffic = match self {
            Self::OwnCases => Traffic::open(&own_file("cases.jsonl"))?,
            Self::CrsCases => shared("data/crs-4.28.0-cases.jsonl.gz")?,
            Self::Browsers => shared("data/browser-requests.jsonl.gz")?,
            Self::AccessLog => shared("data/access-log-requests.jsonl.gz")?,
            Self::Synthetic(count) => generate(&[format!("--count={count}")])?,
            Self::Mix { count, attacks, reuse } => {
                let share = f64::from(attacks) / 100.0;
                let mut flags = vec![format!("--count={count}"), format!("--attacks={share}")];
                flags.extend((!reuse).then(|| "--no-reuse".into()));
                generate(&flags)?
            }
        };
        let records = traffic.collect::<Result<Vec<_>, _>>()?;
        ensure!(!records.is_empty(), "{self}: there are no requests");
        Ok(records)
    }
}

fn generate(flags: &[String]) -> anyhow::Result<Traffic> {
    let output = Command::new("python3")
        .arg(own_file("../traffic.py"))
        .args(flags)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run python3")?;
    ensure!(output.status.success(), "traffic.py failed: {}", output.status);
    Ok(Traffic::new("traffic.py", Cursor::new(output.stdout))?)
}

impl fmt::Display for Set {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::OwnCases => "own cases",
            Self::CrsCases => "CRS regression cases",
            Self::Browsers => "browser requests",
            Self::AccessLog => "access log",
            Self::Synthetic(_) | Self::Mix { .. } => "traffic.py",
        })
    }
}
