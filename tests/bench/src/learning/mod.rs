//! The sections on what learning earns. An engine learns from the start of a
//! stream and is measured on the rest, so it gets no request twice.

pub mod ablation;
pub mod cache;
pub mod order;
pub mod server;

use std::sync::Arc;
use std::time::Duration;

use weir_conformance::{Classroom, Policy};
use weir_engine::learning::Blocking;
use weir_engine::matcher::Cache;
use weir_engine::{Core, Engine, Rules, Tuning};
use weir_learner::{Report, Settings};
use weir_replay::Record;

use crate::race::{Contender, Pace, Workload};

/// The requests that are learned from.
pub const LESSON: usize = 20_000;
/// The requests of a round, and how many of them a slow contender plays.
const ROUND: usize = 1000;
const COMMON: usize = 100;

/// A stream of requests, cut in two.
struct Stream {
    lesson: Vec<Record>,
    rest: Workload,
}

impl Stream {
    fn length(lesson: usize, rounds: usize) -> usize {
        lesson + (1 + rounds) * ROUND
    }

    /// `records` makes as many requests as it is asked for.
    fn new(
        lesson: usize,
        rounds: usize,
        records: impl FnOnce(usize) -> anyhow::Result<Vec<Record>>,
    ) -> anyhow::Result<Self> {
        let mut records = records(Self::length(lesson, rounds))?;
        let rest = Workload::cut(&records.split_off(lesson), ROUND, COMMON);
        Ok(Self { lesson: records, rest })
    }

    /// Has `engine` learn from the lesson, as one window.
    fn teach(&self, engine: &Arc<dyn Engine>, settings: Settings) -> anyhow::Result<Report> {
        // A server has many windows to fill its table in.
        let settings = Settings { table_time: Duration::from_secs(10), ..settings };
        let mut class = Classroom::new(engine.clone(), settings)?;
        class.play(&self.lesson);
        Ok(class.close_window())
    }
}

/// For learning a table and no order.
fn table_alone() -> Settings {
    Settings { requests: 0, ..Settings::default() }
}

fn core(policy: Policy, blocking: Blocking, worker_cache: bool) -> anyhow::Result<Arc<dyn Engine>> {
    tuned(policy, Tuning { blocking, worker_cache, ..Tuning::default() })
}

fn tuned(policy: Policy, tuning: Tuning) -> anyhow::Result<Arc<dyn Engine>> {
    let rules = Arc::new(Rules::load(&policy.path()?)?);
    let cache_dir = weir_loader::default_cache_dir();
    Ok(Arc::new(Core::tuned(rules, &Cache::new(cache_dir.as_deref()), None, tuning)?))
}

fn contender(name: &str, pace: Pace, engine: &Arc<dyn Engine>) -> Contender {
    Contender::new(name, pace, engine.transaction())
}

/// A line of a table: a name, and cells of one width.
fn row(name: &str, cells: impl IntoIterator<Item = impl AsRef<str>>) {
    let cells = cells.into_iter().map(|cell| format!("{:>16}", cell.as_ref()));
    println!("  {name:<22}{}", cells.collect::<String>());
}
