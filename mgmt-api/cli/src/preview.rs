//! `weir preview`: tries rules on the archived requests.

use std::process::ExitCode;

use anyhow::bail;

use crate::job::Args;

pub fn main(_: Args) -> anyhow::Result<ExitCode> {
    bail!("no question is known")
}
