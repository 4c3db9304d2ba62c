//! Measures what each rule costs on some traffic, and says what would make it cheaper.

use std::sync::Arc;
use std::time::Duration;

use strum::Display;
use weir_seclang::Phase;

use super::schedule::Visits;
use crate::eval::{Evaluator, Inspection, Runnable, Schedule};
use crate::matcher::{Meter, TestCost, Tiers, timed};
use crate::program::{Hits, Program};
use crate::{Summary, Treatment};

/// A transaction that evaluates in full, without caches, and adds up the time of each rule.
pub type Profiler = Inspection<Timed>;

/// What one rule has cost.
#[derive(Clone, Debug)]
pub struct RuleCost {
    /// The rule.
    pub rule: Summary,
    /// Its own time, and an even share of the work that it has in common with others.
    pub time: Duration,
    /// What would make it cheaper.
    pub advice: Vec<Advice>,
}

/// Why a rule is dear, and what its author can do.
#[derive(Clone, Copy, Debug, Display, Eq, PartialEq)]
#[expect(missing_docs, reason = "each is described by its text")]
pub enum Advice {
    #[strum(to_string = "no other rule has its chain of transformations: use one that others have")]
    LoneChain,
    #[strum(to_string = "its regex has no gate: make it require a letter or a mark")]
    NoGate,
    #[strum(to_string = "its regex uses syntax that only PCRE2 reads, so no filter precedes it")]
    NoFilter,
    #[strum(to_string = "a negated operator runs on every value: say what is forbidden instead")]
    Negated,
    #[strum(to_string = "many values get past its filters to the operator: narrow its targets")]
    Confirmed,
    #[strum(to_string = "it is not matched ahead: begin it with a fixed operator on request data")]
    Evaluated,
    #[strum(to_string = "its time goes to acting on matches: let it match fewer values")]
    Matched,
}

/// The schedule of a [`Profiler`].
pub struct Timed {
    runnable: Arc<Runnable>,
    program: Arc<Program>,
    hits: Hits,
    visits: Visits,
    meter: Meter,
    /// By rule index.
    evaluating: Vec<Duration>,
}

impl Profiler {
    pub(super) fn timing(runnable: Arc<Runnable>, program: Arc<Program>) -> Self {
        let schedule = Timed {
            hits: Hits::new(program.clone(), None),
            visits: Visits::new(program.clone()),
            meter: Meter::new(&program.matcher),
            evaluating: vec![Duration::ZERO; runnable.rules.len()],
            runnable: runnable.clone(),
            program,
        };
        Inspection::new(runnable, schedule)
    }

    /// The bytes that each tier of the matcher has read so far.
    pub fn tiers(&mut self) -> Tiers {
        self.schedule_mut().meter.tiers
    }

    /// The rules that have taken any time so far, the dearest first.
    pub fn costs(&mut self) -> Vec<RuleCost> {
        let timed = self.schedule_mut();
        let summaries = timed.program.summary(&timed.runnable.rules).into_iter().enumerate();
        let mut costs: Vec<_> = summaries.map(|(index, rule)| timed.cost(index, rule)).collect();
        costs.retain(|cost| !cost.time.is_zero());
        costs.sort_by_key(|cost| std::cmp::Reverse(cost.time));
        costs
    }
}

impl Timed {
    fn cost(&self, index: usize, rule: Summary) -> RuleCost {
        let evaluating = self.evaluating[index];
        let Some(number) = self.program.test_of(index) else {
            let advice = (rule.treatment == Treatment::Evaluated).then_some(Advice::Evaluated);
            return RuleCost { rule, time: evaluating, advice: advice.into_iter().collect() };
        };
        let rules = 0..self.evaluating.len();
        let sharers = rules.filter(|&it| self.program.test_of(it) == Some(number)).count() as u32;
        let TestCost { transforming, filtering, confirming } = self.meter.costs[number];
        let time = evaluating + (transforming + filtering + confirming) / sharers;

        let matcher = &self.program.matcher;
        let (test, (is_gated, is_scanned)) = (matcher.test(number), matcher.filters_of(number));
        let has_filter = is_scanned || matcher.guide(number).is_some();
        let is_regex = test.operator.regex().is_some() && !test.negated;
        let is_filtered = !test.negated && (has_filter || !is_regex);
        let weighs = |part: Duration| part > time / 4;
        let advice = [
            (Advice::LoneChain, weighs(transforming) && sharers == 1 && matcher.is_alone(number)),
            (Advice::NoFilter, is_regex && !has_filter),
            (Advice::NoGate, is_regex && has_filter && !is_gated),
            (Advice::Negated, test.negated),
            (Advice::Confirmed, is_filtered && weighs(confirming / sharers)),
            (Advice::Matched, weighs(evaluating)),
        ];
        RuleCost { rule, time, advice: advice.iter().filter(|it| it.1).map(|it| it.0).collect() }
    }
}

impl Schedule for Timed {
    fn run(&mut self, phase: Phase, evaluator: &mut Evaluator<'_>) {
        let Self { program, hits, visits, meter, evaluating, .. } = self;
        let rules = visits.enter(phase, evaluator);
        for (bank, value, wanted) in hits.new_values(program, phase, evaluator.inputs) {
            meter.add(&program.matcher, bank, value, wanted);
        }
        hits.match_new_values(program, phase, evaluator.inputs);
        let mut next = Some(rules.start);
        while let Some(index) = next.filter(|index| rules.contains(index)) {
            let is_visited = !program.watched.contains(index) || hits.touched().contains(index);
            let time;
            (next, time) = timed(|| visits.sweep(index..index + 1, None, hits, evaluator));
            if is_visited && !evaluator.rules.removed.contains(index) {
                evaluating[index] += time;
            }
        }
    }

    fn reset(&mut self) {
        self.hits.reset();
        self.visits.is_folded = true;
    }
}
