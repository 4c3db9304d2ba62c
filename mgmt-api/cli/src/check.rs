//! `weir check`: whether a rule file loads, on which engine, and what the core makes of it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use strum::IntoEnumIterator;
use weir_engine::{Summary, Treatment};
use weir_loader::{Checked, Options};

#[derive(clap::Args)]
pub struct Args {
    /// The SecLang file, which may include others
    #[arg(long, value_name = "FILE")]
    rules: PathBuf,
    /// Also compile the matcher, and show how each rule is run
    #[arg(long)]
    explain: bool,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    // Diagnostics start with their place, as editors expect.
    let Checked { rules, forcing, refusal } = match weir_loader::check(&args.rules) {
        Ok(checked) => checked,
        Err(error) => {
            eprintln!("{error}");
            return Ok(ExitCode::FAILURE);
        }
    };
    refusal.iter().for_each(|error| eprintln!("{error}"));
    for warning in rules.warnings() {
        eprintln!("{}: warning: {}", warning.at, warning.message);
    }
    forcing.iter().for_each(|note| eprintln!("{}: note: {}", note.at, note.message));
    if refusal.is_some() {
        return Ok(ExitCode::FAILURE);
    }

    let engine = if forcing.is_empty() { "" } else { ", on the assisted engine" };
    let mut report = format!("{}: {} rules load{engine}\n", args.rules.display(), rules.len());
    if args.explain && !forcing.is_empty() {
        eprintln!("note: libmodsecurity evaluates these rules, so there is nothing to explain");
    } else if args.explain {
        let options = Options { cache_dir: weir_loader::default_cache_dir(), state_dir: None };
        let mut warnings = Vec::new();
        let core = weir_loader::core(Arc::new(rules), &options, &mut warnings)?;
        warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        report = explanation(&core.summary()) + &report;
    }
    match io::stdout().write_all(report.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// A line for each rule in running order, then one for each treatment with its count.
fn explanation(rules: &[Summary]) -> String {
    let each = rules.iter().map(|Summary { id, at, phase, treatment }| {
        format!("{at}: rule {id}, phase {}: {treatment}\n", *phase as u8)
    });
    let totals = Treatment::iter().map(|treatment| {
        let count = rules.iter().filter(|rule| rule.treatment == treatment).count();
        format!("{count:6} {treatment}\n")
    });
    each.chain(totals).collect()
}
