//! `weir check`: whether a rule file loads, on which engine, and what the core makes of it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use strum::IntoEnumIterator;
use weir_engine::matcher::Cache;
use weir_engine::{Core, Deviations, EarlyStopping, Pruned, Rules, Summary, Treatment, Tuning};
use weir_loader::{Checked, Options, Pruning};

#[derive(clap::Args)]
pub struct Args {
    /// The SecLang file, which may include others
    #[arg(long, value_name = "FILE")]
    rules: PathBuf,
    /// Also compile the matcher, and show how each rule is run and each phase can stop early
    #[arg(long)]
    explain: bool,
    /// Play this traffic, and show the costliest rules and what would make each cheaper
    #[arg(long, value_name = "TRAFFIC")]
    profile: Option<PathBuf>,
    #[command(flatten)]
    pruning: crate::pruning::Args,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let options = args.pruning.options()?;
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

    let (document, pruned) = options.read(&args.rules)?;
    for warning in document.warnings.iter().filter(|it| !rules.warnings().contains(it)) {
        eprintln!("{}: warning: {}", warning.at, warning.message);
    }
    let mut report = removals(&pruned, &options);
    let count = rules.len();
    if forcing.is_empty() {
        if args.explain || args.profile.is_some() {
            let mut warnings = Vec::new();
            let rules = Arc::new(Rules::compile(&document, Deviations::NONE)?);
            let core = weir_loader::core(rules, &options, &mut warnings)?;
            if args.explain {
                report += &explanation(&core);
            }
            if let Some(traffic) = &args.profile {
                report += &crate::profile::report(&core, traffic)?;
            }
            warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        }
        report += &levels(rules, &pruned, &options)?;
    } else if args.profile.is_some() {
        anyhow::bail!("libmodsecurity evaluates these rules, and only the core can be profiled");
    } else if args.explain {
        eprintln!("note: libmodsecurity evaluates these rules, so there is nothing to explain");
    }
    let engine = if forcing.is_empty() { "" } else { ", on the assisted engine" };
    report += &format!("{}: {count} rules load{engine}\n", args.rules.display());
    match io::stdout().write_all(report.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// A line for each thing that `stack` pruning takes away, since those change verdicts.
fn removals(pruned: &[Pruned], options: &Options) -> String {
    let rules = pruned.iter().map(|Pruned { id, at, tags }| {
        format!("{at}: rule {id} is pruned, for the site runs no {}\n", tags.join(" or "))
    });
    let paths = options.stack.static_paths.iter();
    rules.chain(paths.map(|path| format!("plain GETs of {path} are not inspected\n"))).collect()
}

/// How many rules each pruning level keeps, and why the others go.
fn levels(rules: Rules, pruned: &[Pruned], options: &Options) -> anyhow::Result<String> {
    let tuning = Tuning { matcher: false, ..Tuning::default() };
    let rules = Core::tuned(Arc::new(rules), &Cache::default(), None, tuning)?.summary();
    let count = |treatment| rules.iter().filter(|rule| rule.treatment == treatment).count();
    let (skipped, folded) = (count(Treatment::Unreachable), count(Treatment::Folded));
    let all = rules.len() - count(Treatment::Removed);
    let live = all - skipped - folded;
    let needless = (rules.iter().filter(|rule| rule.treatment.is_kept()))
        .filter(|rule| pruned.iter().any(|pruned| pruned.id == rule.id))
        .count();
    let stack = match options.pruning {
        Pruning::Stack => format!("{needless} more are for what the site does not run"),
        _ => "use --pruning stack with --without and --static-path to remove more".to_owned(),
    };
    Ok(format!(
        "pruning off:   {all} rules kept\n\
         pruning exact: {live} kept; {skipped} are skipped by every request, {folded} are constant\n\
         pruning stack: {} kept; {stack}\n",
        live - needless
    ))
}

/// A line for each rule in running order, for each treatment with its count, and for each phase.
fn explanation(core: &Core) -> String {
    let rules = core.summary();
    let each = rules.iter().map(|Summary { id, at, phase, treatment }| {
        format!("{at}: rule {id}, phase {}: {treatment}\n", *phase as u8)
    });
    let totals = Treatment::iter().map(|treatment| {
        let count = rules.iter().filter(|rule| rule.treatment == treatment).count();
        format!("{count:6} {treatment}\n")
    });
    let phases = core.early_stopping().into_iter().map(|(phase, stopping)| match stopping {
        Ok(EarlyStopping { fixed_rules, movable_rules, movable_units }) => format!(
            "phase {} can stop early: {fixed_rules} rules are fixed, and {movable_rules} move in \
             {movable_units} units\n",
            phase as u8
        ),
        Err(reason) => format!("phase {} cannot stop early: {reason}\n", phase as u8),
    });
    each.chain(totals).chain(phases).collect()
}
