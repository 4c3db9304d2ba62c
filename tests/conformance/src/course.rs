//! Holds an engine to libmodsecurity's results while it learns, over many windows and through
//! changes of traffic.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use weir_engine::learning::{Blocking, Counters};
use weir_engine::{Deviations, Engine};
use weir_learner::Settings;
use weir_loader::{EngineKind, Options};
use weir_replay::{Outcome, Record, play};

use crate::{Classroom, Level, Policy, Reference, Set};

/// A set is taught in this many parts.
const PARTS: usize = 4;
/// The assisted engine is slow, so it takes only this many requests of each part.
const ASSISTED_PART: usize = 250;
/// Adaptive blocking that has not turned early after this many rounds of attacks never will.
const LONGEST_FLOOD: usize = 200;

/// Each engine that learns, its blocking mode, and whether its worker cache is on. With that off,
/// every repeat is the snapshot's to answer.
const PUPILS: &[(EngineKind, Blocking, bool)] = &[
    (EngineKind::Core, Blocking::Complete, true),
    (EngineKind::Core, Blocking::Early, true),
    (EngineKind::Core, Blocking::Early, false),
    (EngineKind::Core, Blocking::Adaptive, true),
    (EngineKind::Assisted, Blocking::Complete, true),
];

/// Teaches each engine the requests of `reference`, with the project's own cases as a change of
/// traffic halfway. It is an error if a result is wrong, or if what was learned went unused.
pub fn check_learning(policy: Policy, reference: &Reference, cache_dir: &Path) -> Result<()> {
    let (rules, attacks) = (policy.path()?, Reference::run(policy, Set::OwnCases)?);
    let interpreter = weir_loader::interpreter(&rules, Deviations::NONE)?;
    let [set, attacks] = [reference, &attacks].map(|reference| Examiner {
        reference,
        interpreter: interpreter.clone(),
        excused: HashMap::new(),
    });
    let mut course = Course { set, attacks };

    for &(kind, blocking, worker_cache) in PUPILS {
        if policy.1 == Level::Suite && blocking != Blocking::Complete {
            continue;
        }
        let cache_dir = Some(cache_dir.to_owned());
        let options = Options { cache_dir, blocking, worker_cache, ..Options::default() };
        let engine = weir_loader::load(kind, &rules, &options)?.engine;
        let caches = if worker_cache { "both caches" } else { "snapshot alone" };
        let title = format!("{}: learning {kind}, {blocking}, {caches}", reference.title);
        let most = if kind == EngineKind::Core { usize::MAX } else { ASSISTED_PART };
        let summary = course.teach(engine, blocking, most).with_context(|| title.clone())?;
        // The test harness hides what `eprintln!` prints in a test that passes.
        io::stderr().write_all(format!("{title}: {summary}\n").as_bytes())?;
    }
    Ok(())
}

struct Course<'a> {
    set: Examiner<'a>,
    attacks: Examiner<'a>,
}

impl Course<'_> {
    /// Plays no more than `most` requests of each part of the set, and returns a summary.
    fn teach(
        &mut self,
        engine: Arc<dyn Engine>,
        blocking: Blocking,
        most: usize,
    ) -> Result<String> {
        // A busy machine must not decide what is learned.
        let ample = Duration::from_secs(600);
        let settings =
            Settings { table_time: ample, study_time: ample, requests: 400, ..Settings::default() };
        let mut class = Classroom::new(engine, settings)?;

        let (all, all_attacks) = (self.set.len(), 0..self.attacks.len());
        for part in 0..PARTS {
            if part == PARTS / 2 {
                self.attacks.drill(&mut class, all_attacks.clone())?;
                for _ in 0..LONGEST_FLOOD {
                    if blocking != Blocking::Adaptive || class.counters().early_stops > 0 {
                        break;
                    }
                    self.attacks.examine(&mut class, all_attacks.clone())?;
                }
            }
            let (start, end) = (all * part / PARTS, all * (part + 1) / PARTS);
            self.set.drill(&mut class, start..end.min(start.saturating_add(most)))?;
        }

        let Counters { requests, values, snapshot_hits, early_stops, .. } = class.counters();
        let orders = class.close_window().order.map_or(0, |order| order.changes);
        let summary = format!(
            "{requests} requests right, {snapshot_hits} of {values} values from the snapshot, \
             {early_stops} early stops, {orders} orders"
        );
        ensure!(snapshot_hits > 0, "the snapshot was never hit: {summary}");
        if blocking == Blocking::Complete {
            ensure!(early_stops == 0, "it stopped early: {summary}");
        } else {
            ensure!(early_stops > 0, "it never stopped early: {summary}");
            ensure!(orders > 0, "no order was published: {summary}");
        }
        Ok(summary)
    }
}

/// Knows the right results for a set.
struct Examiner<'a> {
    reference: &'a Reference,
    interpreter: Arc<dyn Engine>,
    /// The plain interpreter's outcome, where named deviations make it differ from the library's.
    excused: HashMap<usize, Outcome>,
}

impl Examiner<'_> {
    fn len(&self) -> usize {
        self.reference.records.len()
    }

    /// Two windows. In the first, the requests meet a lesson from other traffic, and come twice so
    /// that even one-off attacks enter the table. In the second, they meet their own lesson.
    fn drill(&mut self, class: &mut Classroom, requests: Range<usize>) -> Result<()> {
        for passes in [2, 1] {
            for _ in 0..passes {
                self.examine(class, requests.clone())?;
            }
            class.close_window();
        }
        Ok(())
    }

    /// Plays the requests once.
    fn examine(&mut self, class: &mut Classroom, requests: Range<usize>) -> Result<()> {
        let outcomes = class.play(&self.reference.records[requests.clone()]);
        for (index, ours) in requests.zip(&outcomes) {
            let Record { method, uri, .. } = &self.reference.records[index];
            let theirs = &self.reference.outcomes()[index];
            let fits = |whole: &Outcome| {
                if ours.partial { is_part_of(ours, whole) } else { ours.agrees_with(whole) }
            };
            ensure!(
                fits(theirs) || self.excused(index)?.is_some_and(fits),
                "{}, line {}, {method} {uri:.100}\n  ours: {ours}\n  libmodsecurity: {theirs}",
                self.reference.title,
                index + 1,
            );
        }
        Ok(())
    }

    fn excused(&mut self, index: usize) -> Result<Option<&Outcome>> {
        let Reference { records, comparer, .. } = self.reference;
        Ok(match self.excused.entry(index) {
            Entry::Occupied(known) => Some(known.into_mut()),
            Entry::Vacant(place) => {
                let plain = play(&mut *self.interpreter.transaction(), &records[index]);
                let theirs = &self.reference.outcomes()[index];
                let comparison = comparer.compare(&records[index], &plain, theirs)?;
                comparison.fault().is_none().then(|| &*place.insert(plain))
            }
        })
    }
}

/// A partial outcome must block with the same status, and log no rule that the whole one does not.
fn is_part_of(ours: &Outcome, whole: &Outcome) -> bool {
    let is_subset = !ours.rules.is_empty() && ours.rules.iter().all(|id| whole.rules.contains(id));
    ours.blocked() && ours.status == whole.status && is_subset
}
