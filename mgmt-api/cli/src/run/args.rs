//! The command line of `weir run`.

use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use weir_config::Origin;
use weir_engine::scoring::ScoreMode;
use weir_loader::{Blocking, EngineKind, Options, Pruning};

use super::flags::{Flags, SiteFlags};

#[derive(clap::Args)]
pub struct Args {
    /// Where clients connect, with HTTP/1.1 or HTTP/2
    #[arg(long, value_name = "ADDR:PORT", requires = "upstream", value_parser = address)]
    listen: Option<SocketAddr>,
    /// The application to protect, such as http://127.0.0.1:3000
    #[arg(long, value_name = "URL", requires = "listen")]
    upstream: Option<Origin>,
    /// The whole SecLang configuration [default: Debian's OWASP CRS, blocking]
    #[arg(long, value_name = "FILE", requires = "listen")]
    rules: Option<PathBuf>,
    /// What evaluates the rules
    #[arg(long, default_value_t, requires = "listen")]
    engine: EngineKind,
    /// Whether a request that will be blocked is still matched against every rule: always, never,
    /// or unless a worker blocks over 100 a second
    #[arg(long, default_value_t, value_name = "MODE", value_parser = blocking(), requires = "listen")]
    blocking: Blocking,
    /// What becomes of a request that the machine-learned attack score flags [default: log]
    #[arg(long, value_name = "MODE", value_parser = score_mode(), requires = "listen")]
    attack_score: Option<ScoreMode>,
    #[command(flatten)]
    pruning: crate::pruning::Args,
    /// nginx's worker processes [default: one per processor]
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroU16>,
    /// Where the configuration, users, events and compiled rules are kept
    /// [default: ~/.local/state/weir; with --listen, only compiled rules are kept]
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// The management API's address, with TLS unless it is a loopback address
    /// [default: 127.0.0.1:9180, or a free port if that is taken]
    #[arg(long, value_name = "ADDR:PORT", value_parser = address)]
    pub admin: Option<SocketAddr>,
    #[command(flatten)]
    pub filtering: super::filtering::Args,
    /// Let rules that come through the API use this machine's files and programs
    #[arg(long)]
    pub trust_rules: bool,
    /// How long the learner watches traffic before each lesson [default: 60]
    #[arg(long, value_name = "SECONDS")]
    window: Option<NonZeroU32>,
    /// The share of one processor for checking verdicts against libmodsecurity; 0 for none
    /// [default: 5]
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(..=100))]
    verify: Option<u8>,
}

fn blocking() -> impl TypedValueParser<Value = Blocking> {
    PossibleValuesParser::new(["complete", "early", "adaptive"]).try_map(|name| name.parse())
}

fn score_mode() -> impl TypedValueParser<Value = ScoreMode> {
    PossibleValuesParser::new(["off", "log", "block"]).try_map(|name| name.parse())
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.replacen("localhost:", "127.0.0.1:", 1);
    text.parse().map_err(|_| "expected an address and a port, such as 127.0.0.1:8080 or [::]:8080")
}

/// nginx reads the rules again, and at each reload, so a stream would leave it with none.
fn rule_file(file: &Path) -> anyhow::Result<PathBuf> {
    let file = path::absolute(file).context("--rules")?;
    let is_descriptor = ["/dev/stdin", "/dev/fd", "/proc"].iter().any(|it| file.starts_with(it));
    let is_special = file.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
    ensure!(
        !is_descriptor && !is_special,
        "--rules {} is a stream; save it to a file",
        file.display()
    );
    Ok(file)
}

impl Args {
    /// Those that become part of the configuration.
    pub fn flags(&self) -> anyhow::Result<Flags> {
        let Self { engine, blocking, attack_score, workers, window, verify, .. } = *self;
        let Options { pruning, stack, .. } = self.pruning.options()?;
        let rules = self.rules.as_deref().map(rule_file).transpose()?;
        let site = self.listen.zip(self.upstream.clone()).map(|(listen, upstream)| SiteFlags {
            listen,
            upstream,
            rules,
            engine,
            blocking,
            pruning,
            stack,
            attack_score,
        });
        match &site {
            Some(SiteFlags { listen, .. }) => {
                ensure!(self.admin != self.listen, "--admin and --listen are both {listen}");
            }
            None => ensure!(pruning == Pruning::default(), "--pruning is for the site of --listen"),
        }
        Ok(Flags { site, workers, window, verify })
    }
}
