//! The section that measures engines alone, through [`Transaction`].

use std::path::Path;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use weir_conformance::Set;
use weir_engine::Transaction;
use weir_loader::{EngineKind, Options};
use weir_replay::{Record, play};

use crate::Setup;
use crate::race::{Contender, Pace, Run, Subject, Workload, race};

/// The library takes seconds over the browser requests, which cannot be cut into rounds.
const MOST_BROWSER_ROUNDS: usize = 3;

pub fn run(setup: &Setup) -> anyhow::Result<()> {
    let rounds = setup.synthetic.rounds().min(MOST_BROWSER_ROUNDS);
    let browsers = match weir_conformance::shared() {
        Some(_) => Some(Workload::repeated(Set::Browsers.records()?, rounds)),
        None => {
            println!("\nSKIPPED for want of ../shared: the engines on real browser requests");
            None
        }
    };
    let ours = setup.engines.iter().copied().filter(|&kind| kind != EngineKind::Modsecurity);
    let kinds: Vec<_> = [EngineKind::Modsecurity].into_iter().chain(ours).collect();

    for policy in setup.policies {
        let rules = policy.path()?;
        let contenders = kinds.iter().map(|&kind| contender(kind, &rules));
        let mut contenders = contenders.collect::<anyhow::Result<Vec<_>>>()?;
        race(&format!("Engine alone: {policy}, traffic.py"), &mut contenders, &setup.synthetic)?;
        if let Some(browsers) = &browsers {
            race(&format!("Engine alone: {policy}, real browsers"), &mut contenders, browsers)?;
        }
    }
    Ok(())
}

pub fn pace(kind: EngineKind) -> Pace {
    if kind == EngineKind::Core { Pace::Fast } else { Pace::Slow }
}

fn contender(kind: EngineKind, rules: &Path) -> anyhow::Result<Contender> {
    let options = Options { cache_dir: weir_loader::default_cache_dir(), ..Options::default() };
    let transaction = weir_loader::load(kind, rules, &options)?.engine.transaction();
    Ok(Contender { name: kind.to_string(), pace: pace(kind), subject: Box::new(transaction) })
}

impl Subject for Box<dyn Transaction> {
    fn run(&mut self, records: &[Record]) -> anyhow::Result<Run> {
        let thread_cpu = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime));
        let (cpu_before, started) = (thread_cpu()?, Instant::now());
        let blocked = records.iter().map(|record| play(&mut **self, record).blocked()).collect();
        Ok(Run { elapsed: started.elapsed(), cpu: thread_cpu()? - cpu_before, blocked })
    }
}
