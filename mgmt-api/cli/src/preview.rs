//! `weir preview`: answers one question about the archived requests, from its standard input.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use weir_exchange::Archive;
use weir_tuning::Question;

use crate::job::{self, Args, Job};

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let job = Job::begin(&args.job)?;
    let question: Question = serde_json::from_reader(io::stdin().lock())?;
    // It is about to hold session cookies.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let archive = Archive::open(&job.archive).and_then(|archive| archive.contents());
    let archive = archive.context("cannot read the archive of requests")?;
    let answer = question.answer(&archive, &|| job::confine(job.stranger()))?;
    io::stdout().write_all(answer.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
