//! `weir run`: protects one site, in the foreground, until it is told to stop.

mod learning;
mod nginx;
mod run_dir;
mod service;
mod supervisor;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::num::{NonZeroU16, NonZeroU32};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;
use std::{env, fmt};

use anyhow::{Context, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rustix::process::{Resource, geteuid, getrlimit};
use weir_config::{Config, Machine, NGINX_CONF, Origin, Policy, Resources, Site};
use weir_loader::{Blocking, EngineKind, Options, Source};

use self::learning::Learning;
use self::nginx::{ChildProcess, Nginx};
use self::run_dir::RunDir;
use self::supervisor::Supervisor;

const MODULE: &str = "libweir_nginx.so";
const SYSTEM_CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";
const PACKAGED_CRS: &str = "/usr/share/modsecurity-crs";

#[derive(clap::Args)]
pub struct Args {
    /// Where clients connect, with HTTP/1.1 or HTTP/2
    #[arg(long, value_name = "ADDR:PORT", requires = "upstream", value_parser = address)]
    listen: Option<SocketAddr>,
    /// The application to protect, such as http://127.0.0.1:3000
    #[arg(long, value_name = "URL", requires = "listen")]
    upstream: Option<Origin>,
    /// The whole SecLang configuration [default: Debian's OWASP CRS, blocking]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// What evaluates the rules
    #[arg(long, default_value_t)]
    engine: EngineKind,
    /// Whether a request that will be blocked is still matched against every rule: always, never,
    /// or unless a worker blocks over 100 a second
    #[arg(long, default_value_t, value_name = "MODE", value_parser = blocking())]
    blocking: Blocking,
    #[command(flatten)]
    pruning: crate::pruning::Args,
    /// nginx's worker processes [default: one per processor]
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroU16>,
    /// Where compiled rules and working files are kept [default: ~/.cache/weir]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// The management API's address; no effect in this release
    #[arg(long, value_name = "ADDR:PORT", value_parser = address)]
    admin: Option<SocketAddr>,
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
    fn config(&self) -> anyhow::Result<Config> {
        let (Some(listen), Some(origin)) = (self.listen, self.upstream.clone()) else {
            bail!("there is no site to protect: give --listen ADDR:PORT and --upstream URL");
        };
        ensure!(self.admin != self.listen, "--admin and --listen are both {listen}");
        let rules = self.rules.as_deref().map(rule_file).transpose()?;
        let Options { pruning, stack, .. } = self.pruning.options()?;
        let policy = Policy {
            rule_file: rules,
            engine: self.engine,
            blocking: self.blocking,
            pruning,
            without: stack.without,
            static_paths: stack.static_paths,
            ..Policy::default()
        };
        let name = "default".to_owned();
        let usual = weir_config::Learner::default();
        Ok(Config {
            workers: self.workers,
            learner: weir_config::Learner {
                window_seconds: self.window.unwrap_or(usual.window_seconds),
                verifier_percent: self.verify.unwrap_or(usual.verifier_percent),
                ..usual
            },
            sites: BTreeMap::from([(name.clone(), Site::new(listen, origin, name.clone()))]),
            policies: BTreeMap::from([(name, policy)]),
            ..Config::default()
        })
    }
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let config = args.config()?;
    config.validate()?;
    config.sites.values().try_for_each(check_addresses)?;
    let program = nginx::find()?;
    let (run_dir, mut machine) = prepare(args.state.as_deref())?;
    let reports = weir_exchange::Rings::create(2 * nginx::default_workers())?;
    machine.reports = reports.path()?;
    let resources = Resources { rule_sets: built_in(), ..Resources::default() };
    let write = |machine: &Machine| {
        let rendered = weir_config::render(&config, machine, &resources, run_dir.path())?;
        rendered.files.iter().try_for_each(|(name, text)| run_dir.write(name, text).map(drop))?;
        anyhow::Ok(rendered.policies)
    };
    let policies = write(&machine)?;
    let engines = check_policies(&policies)?;

    // From here on there is shared memory to remove, so a signal must not simply end the process.
    let supervisor = Supervisor::new()?;
    let learns = config.policies.values().any(|policy| policy.engine != EngineKind::Modsecurity);
    let learning = learns
        .then(|| Learning::prepare(&config, &mut machine, policies.clone(), &run_dir))
        .transpose();
    let mut learning = learning.unwrap_or_else(|error| {
        say(format_args!("warning: nothing will be learned: {error:#}"));
        None
    });
    write(&machine)?;
    let conf = run_dir.path().join(NGINX_CONF);

    let mut nginx = ChildProcess::start(&program, &conf, &machine.pid_file)?;
    let (ready, check) = (|| announce(&config, &engines), || check_policies(&policies).map(drop));
    let outcome = supervisor.run(&mut nginx, learning.as_mut(), ready, check);
    nginx.stop();
    outcome.map(|()| ExitCode::SUCCESS)
}

/// nginx would report the same faults, but only after the rules have loaded, and five times over.
fn check_addresses(site: &Site) -> anyhow::Result<()> {
    TcpListener::bind(site.listeners[0].address)
        .with_context(|| format!("cannot listen on {}", site.listeners[0].address))?;
    let mut origin = (site.origins[0].url.authority().to_socket_addrs())
        .with_context(|| format!("cannot find the upstream {}", site.origins[0].url.host()))?;
    let listens_on = |address: SocketAddr| {
        address == site.listeners[0].address
            || (address.port() == site.listeners[0].address.port()
                && address.ip().is_loopback()
                && site.listeners[0].address.ip().is_unspecified())
    };
    ensure!(!origin.any(listens_on), "the upstream {} is Weir's own address", site.origins[0].url);
    Ok(())
}

/// Finds or makes the files and folders that nginx needs.
fn prepare(state: Option<&Path>) -> anyhow::Result<(RunDir, Machine)> {
    let module = env::current_exe().context("cannot find this program")?.with_file_name(MODULE);
    ensure!(module.is_file(), "the nginx module {} is missing; `make` builds it", module.display());

    let state = state.map(path::absolute).transpose().context("--state")?;
    let base = state.clone().or_else(weir_loader::default_cache_dir);
    let base = base.context("found no private folder for working files: give --state DIR")?;
    let run_dir = RunDir::create(&base.join("run"))?;
    let certificates = env::var_os("SSL_CERT_FILE").filter(|file| !file.is_empty());
    let machine = Machine {
        module,
        pid_file: run_dir.path().join("nginx.pid"),
        spool_dir: run_dir.path_for_workers(),
        nginx_version: [1, 22, 1],
        challenge_dir: run_dir.path_for_workers().join("challenges"),
        reports: PathBuf::new(),
        cache_dir: state.as_ref().map_or(base, |state| state.join("cache")),
        // Instances that were given no state must not share their rules' counters.
        state_dir: state.unwrap_or_else(|| run_dir.path().to_owned()),
        trusted_certificates: path::absolute(certificates.unwrap_or(SYSTEM_CERTIFICATES.into()))?,
        open_files: getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX),
        exchange: None,
    };
    run_dir::create_private(&machine.cache_dir)?;
    let cache = machine.cache_dir.metadata()?;
    ensure!(
        cache.uid() == geteuid().as_raw() && cache.mode() & 0o022 == 0,
        "others can write to {}, and so switch rules off: make it this user's alone",
        machine.cache_dir.display()
    );
    Ok((run_dir, machine))
}

/// Returns the engine that each policy gets.
fn check_policies(
    policies: &BTreeMap<String, Source>,
) -> anyhow::Result<BTreeMap<String, EngineKind>> {
    policies.iter().map(|(name, source)| Ok((name.clone(), check_rules(source)?))).collect()
}

fn built_in() -> BTreeMap<String, weir_config::RuleFiles> {
    let files = std::fs::read_dir(Path::new(PACKAGED_CRS).join("rules")).into_iter().flatten();
    let mut rules: Vec<_> = files.flatten().map(|it| it.path()).collect();
    rules.retain(|it| it.extension().is_some_and(|it| it == "conf"));
    rules.sort();
    let setup = "/etc/modsecurity/crs/crs-setup.conf".into();
    let release = weir_config::RuleFiles::Release { major: 3, setup, rules };
    BTreeMap::from([(weir_config::BUILT_IN_RULE_SET.to_owned(), release)])
}

/// Loads a policy's rules for their errors and warnings. The matcher that this compiles stays in
/// the cache, where nginx finds it.
fn check_rules(source: &Source) -> anyhow::Result<EngineKind> {
    let loaded = source.load()?;
    for warning in loaded.warnings {
        // An operator who took the default did not write the package's files, and cannot mend them.
        if !warning.starts_with(PACKAGED_CRS) {
            say(format_args!("warning: {warning}"));
        }
    }
    Ok(loaded.kind)
}

/// A closed standard error is no reason to stop serving.
pub fn say(message: fmt::Arguments<'_>) {
    // In one write, so that no worker's line cuts into it.
    let _ = io::stderr().write_all(format!("weir: {message}\n").as_bytes());
}

fn announce(config: &Config, engines: &BTreeMap<String, EngineKind>) {
    for Site { listeners, origins, policy, .. } in config.sites.values() {
        let (listen, origin) = (listeners[0].address, &origins[0].url);
        let engine = engines[policy];
        // A closed standard output is no reason to stop serving.
        let _ = writeln!(
            io::stdout(),
            "weir: ready on http://{listen}, protecting {origin} with the {engine} engine"
        );
    }
}
