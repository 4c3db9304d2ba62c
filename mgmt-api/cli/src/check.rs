//! `weir check`: whether a rule file loads, and what the core makes of it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use strum::IntoEnumIterator;
use weir_engine::{CoreError, Rules, Summary, Treatment};
use weir_loader::Options;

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
    let rules = match Rules::load(&args.rules) {
        Ok(rules) => Arc::new(rules),
        Err(error) => {
            eprintln!("{error}");
            return Ok(ExitCode::FAILURE);
        }
    };
    for warning in rules.warnings() {
        eprintln!("{}: warning: {}", warning.at, warning.message);
    }
    if let Some(first) = rules.beyond_core().first() {
        eprintln!("{}", CoreError::Unsupported(first.clone()));
        return Ok(ExitCode::FAILURE);
    }

    let mut report = format!("{}: {} rules load\n", args.rules.display(), rules.len());
    if args.explain {
        let options = Options { cache_dir: weir_loader::default_cache_dir(), state_dir: None };
        let mut warnings = Vec::new();
        let core = weir_loader::core(rules, &options, &mut warnings)?;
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
