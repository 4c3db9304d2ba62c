//! The flags that choose a pruning level, which several commands share.

use anyhow::ensure;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use weir_loader::{Options, Pruning, Stack};

#[derive(clap::Args)]
#[group(id = "pruning_flags")]
pub struct Args {
    /// What to leave out: nothing, what the policy's constants decide, or also what the next two
    /// flags name
    #[arg(long, default_value_t, value_name = "LEVEL")]
    #[arg(value_parser = PossibleValuesParser::new(["off", "exact", "stack"]).try_map(|it| it.parse::<Pruning>()))]
    pub pruning: Pruning,
    /// A language or platform that the site does not run, such as language-php
    #[arg(long, value_name = "TAG", value_delimiter = ',')]
    without: Vec<String>,
    /// A path under which plain GETs are not inspected, such as /static/
    #[arg(long = "static-path", value_name = "PATH")]
    static_paths: Vec<String>,
}

impl Args {
    pub fn stack(&self) -> Stack {
        Stack { without: self.without.clone(), static_paths: self.static_paths.clone() }
    }

    /// Options for an engine that runs in this process.
    pub fn options(&self) -> anyhow::Result<Options> {
        let stack = self.stack();
        ensure!(
            self.pruning == Pruning::Stack || stack == Stack::default(),
            "--without and --static-path change verdicts, so they need --pruning stack"
        );
        let cache_dir = weir_loader::default_cache_dir();
        Ok(Options { cache_dir, pruning: self.pruning, stack, ..Options::default() })
    }
}
