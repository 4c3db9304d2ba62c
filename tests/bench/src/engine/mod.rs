//! The section that measures engines alone, through [`Transaction`].

mod english;
mod peers;
pub mod tiers;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::ensure;
use rustix::time::{ClockId, clock_gettime};
use tempfile::NamedTempFile;
use weir_conformance::{Policy, Set};
use weir_engine::Transaction;
use weir_loader::{EngineKind, Options};
use weir_replay::{Record, play};

pub use self::english::English;
use self::peers::Peer;
use crate::Setup;
use crate::race::{Contender, Pace, Run, Subject, Workload, race};

const UNCACHED_CORE: &str = "core, caches off";
/// The slow engines take seconds over the browser requests, which cannot be cut into rounds.
const MOST_BROWSER_ROUNDS: usize = 2;
/// The long texts of a round, and how many of them a slow contender plays.
const TEXTS: usize = 20;
const COMMON_TEXTS: usize = 2;
const INSPECT_PAGES: &str = "
SecResponseBodyAccess On
SecResponseBodyMimeType text/html
SecResponseBodyLimit 1048576
";
/// CRS blocks a page that says this.
const LEAK: &str = "You have an error in your SQL syntax; check the manual that corresponds to \
    your MySQL server version for the right syntax to use near '1' at line 1";

pub fn run(setup: &Setup) -> anyhow::Result<()> {
    let rounds = setup.rounds.min(MOST_BROWSER_ROUNDS);
    let (peers, browsers) = match weir_conformance::shared() {
        Some(_) => (peers::build()?, Some(Workload::repeated(Set::Browsers.records()?, rounds))),
        None => {
            println!("\nSKIPPED for want of ../shared: the engines on real browser requests");
            println!("SKIPPED likewise: Coraza and zentinel-modsec, which do not load CRS 3.3");
            (Vec::new(), None)
        }
    };
    for policy in setup.policies {
        let rules = policy.path()?;
        let mut contenders = lineup(&setup.engines, &rules)?;
        contenders.push(uncached_core(&rules)?);
        let title = format!("Engine alone: {policy}, traffic.py");
        race_peers(&title, contenders, &peers, &rules, &setup.synthetic)?;
        if let Some(browsers) = &browsers {
            // These requests are repeated, so a cache would know every value. That of the
            // assisted engine cannot be turned off.
            let contenders =
                vec![contender(EngineKind::Modsecurity, &rules)?, uncached_core(&rules)?];
            let title = format!("Engine alone: {policy}, real browsers");
            race_peers(&title, contenders, &peers, &rules, browsers)?;
        }
        long_texts(setup, policy)?;
    }
    Ok(())
}

/// Races `contenders` and the peers, and says how far the core is ahead without its caches.
fn race_peers(
    title: &str,
    mut contenders: Vec<Contender>,
    peers: &[Peer],
    rules: &Path,
    workload: &Workload,
) -> anyhow::Result<()> {
    for peer in peers {
        contenders.push(peer.contender(rules)?);
    }
    let standings = race(title, &mut contenders, workload)?;
    let times = peers.iter().filter_map(|peer| Some((peer.name, standings.cpu(peer.name)?)));
    if let Some((peer, theirs)) = times.min_by(|a, b| a.1.total_cmp(&b.1))
        && let Some(ours) = standings.cpu(UNCACHED_CORE)
    {
        let lead = theirs / ours;
        println!(
            "  With its caches off, the core is {lead:.1}x as fast as {peer}, the faster peer."
        );
    }
    Ok(())
}

fn long_texts(setup: &Setup, policy: Policy) -> anyhow::Result<()> {
    let (rules, mut english) = (amended(policy, INSPECT_PAGES)?, English::read()?);
    let mut contenders = lineup(&setup.engines, rules.path())?;
    // An engine that does not read a page to its end must not pass for a quick one.
    let leaking = [english.page(LEAK)?];
    for Contender { name, subject, .. } in &mut contenders {
        ensure!(subject.run(&leaking)?.blocked == [true], "{name} does not inspect pages");
    }

    let mut measure = |what: &str, make: fn(&mut English) -> anyhow::Result<Record>| {
        let records = (0..(1 + setup.rounds) * TEXTS).map(|_| make(&mut english));
        let records = records.collect::<anyhow::Result<Vec<_>>>()?;
        let title = format!("Engine alone: {policy}, {} KB of {what}", english::SIZE / 1000);
        race(&title, &mut contenders, &Workload::cut(&records, TEXTS, COMMON_TEXTS)).map(drop)
    };
    measure("English in one field", English::form)?;
    measure("HTML in a response", |english| english.page("Thank you for reading."))
}

/// libmodsecurity, and then our own engines among `kinds`.
fn lineup(kinds: &[EngineKind], rules: &Path) -> anyhow::Result<Vec<Contender>> {
    let ours = kinds.iter().copied().filter(|&kind| kind != EngineKind::Modsecurity);
    let kinds = [EngineKind::Modsecurity].into_iter().chain(ours);
    kinds.map(|kind| contender(kind, rules)).collect()
}

pub fn pace(kind: EngineKind) -> Pace {
    if kind == EngineKind::Core { Pace::Fast } else { Pace::Slow }
}

fn contender(kind: EngineKind, rules: &Path) -> anyhow::Result<Contender> {
    Ok(Contender::new(&kind.to_string(), pace(kind), transaction(kind, rules, Caches::On)?))
}

fn uncached_core(rules: &Path) -> anyhow::Result<Contender> {
    let core = transaction(EngineKind::Core, rules, Caches::Off)?;
    Ok(Contender::new(UNCACHED_CORE, Pace::Fast, core))
}

/// Whether the core keeps the results of recent values. It has learned no table in either case.
#[derive(Clone, Copy, PartialEq)]
pub enum Caches {
    On,
    Off,
}

pub fn transaction(
    kind: EngineKind,
    rules: &Path,
    caches: Caches,
) -> anyhow::Result<Box<dyn Transaction>> {
    let (cache_dir, worker_cache) = (weir_loader::default_cache_dir(), caches == Caches::On);
    let options = Options { cache_dir, worker_cache, ..Options::default() };
    Ok(weir_loader::load(kind, rules, &options)?.engine.transaction())
}

/// A rule file of `policy`, and then these directives.
pub fn amended(policy: Policy, directives: &str) -> anyhow::Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    std::fs::write(&file, format!("Include {}\n{directives}", policy.path()?.display()))?;
    Ok(file)
}

impl Subject for Box<dyn Transaction> {
    fn run(&mut self, records: &[Record]) -> anyhow::Result<Run> {
        let thread_cpu = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime));
        let (cpu_before, started) = (thread_cpu()?, Instant::now());
        let blocked = records.iter().map(|record| play(&mut **self, record).blocked()).collect();
        Ok(Run { elapsed: started.elapsed(), cpu: thread_cpu()? - cpu_before, blocked })
    }
}
