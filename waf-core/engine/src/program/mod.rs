//! The cheap half of a compiled rule set: which rules a request must visit, and which tests each
//! of its values is for.

mod calm;
mod dependency;
mod early;
mod fold;
mod hits;
mod screen;
mod source;
mod summary;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use strum::{EnumCount, IntoEnumIterator};
use weir_seclang::Phase;

use self::calm::Calm;
pub use self::early::Stop;
pub use self::fold::Outcome;
use self::fold::{Fate, Folding};
pub use self::hits::Hits;
use self::screen::Screen;
use self::source::{Class, Origin, Source};
pub use self::summary::{EarlyStopping, Summary, Treatment};
use crate::Tuning;
use crate::matcher::{Cache, Matcher, Test};
use crate::rules::Rules;
use crate::rules::model::{Check, Condition, Rule};

/// Folded rules are merged until they write this many members, which keeps compiling linear.
const MOST_MERGED_WRITES: usize = 256;

pub struct Program {
    pub matcher: Arc<Matcher>,
    /// By rule index: the depth of the link that the matcher tests, and the number of the test.
    tests: Vec<Option<(usize, usize)>>,
    /// By test number: the rules whose heads have it.
    watchers: Vec<Vec<usize>>,
    sources: Vec<Source>,
    sources_by_phase: [BTreeSet<usize>; Phase::COUNT],
    /// The rules that need a visit only if a value hits their head.
    pub watched: FixedBitSet,
    /// The rules that always need one, with folding and without.
    pub visited_folded: FixedBitSet,
    pub visited_unfolded: FixedBitSet,
    /// By rule index: what it and the folded rules that follow it do.
    pub outcomes: Vec<Option<Outcome>>,
    /// By rule index: what it and the rules after it do for the usual request.
    pub calm: Vec<Option<Box<Calm>>>,
    /// By rule index: a quicker way to find that its chain fails.
    pub screens: Vec<Option<Box<Screen>>>,
    /// The `ctl` removals, by index, that change a rule on which folding relies.
    pub upsetting: FixedBitSet,
    /// By phase: the tests of its rules; and how it can stop early, or why not.
    pub tests_by_phase: Vec<Class>,
    pub stops: Vec<Result<Stop, String>>,
    folding: Folding,
}

impl Program {
    pub fn new(rules: &Rules, cache: &Cache) -> Self {
        Self::tuned(rules, cache, Tuning::default())
    }

    pub fn tuned(rules: &Rules, cache: &Cache, tuning: Tuning) -> Self {
        let folding = if tuning.folding { fold::fold(rules) } else { fold::nothing(rules) };
        let (mut distinct, mut numbers) = (Vec::new(), HashMap::new());
        let mut tests = Vec::new();
        for (rule, fate) in rules.rules.iter().zip(&folding.fates) {
            // A removed rule keeps its test, so that an exclusion does not change the matcher.
            let depth = match *fate {
                Fate::Open { holding, .. } => holding,
                Fate::Removed => 0,
                Fate::Unreachable | Fate::Folded(_) => rule.links.len(),
            };
            let number = test_of(rule, depth).filter(|_| tuning.matcher).map(|test| {
                let Test { negated, multi_match, audience, .. } = test;
                let operator = Arc::as_ptr(&test.operator);
                let key = (operator, negated, test.transformations.clone(), multi_match, audience);
                *numbers.entry(key).or_insert_with(|| {
                    distinct.push(test);
                    distinct.len() - 1
                })
            });
            tests.push(number.filter(|_| !rule.removed).map(|number| (depth, number)));
        }

        let rules_where = |wanted: &dyn Fn(usize) -> bool| {
            let mut set = FixedBitSet::with_capacity(rules.len());
            set.extend((0..rules.len()).filter(|&index| wanted(index)));
            set
        };
        let watched = rules_where(&|index| matches!(tests[index], Some((0, _))));
        let is_visited = |index| !watched.contains(index) && !rules.removed.contains(index);
        let matcher = Matcher::shared(&distinct, rules.config.transformer.clone(), cache);
        let screen_of =
            |rule| tuning.matcher.then(|| Screen::of(rule, &rules.slots, cache))?.map(Box::new);
        let mut program = Self {
            matcher,
            tests_by_phase: Vec::new(),
            stops: Vec::new(),
            watchers: vec![Vec::new(); distinct.len()],
            sources: Vec::new(),
            sources_by_phase: Default::default(),
            visited_folded: rules_where(&|index| {
                is_visited(index) && !matches!(folding.fates[index], Fate::Unreachable)
            }),
            visited_unfolded: rules_where(&is_visited),
            outcomes: merge_outcomes(rules, &folding.fates),
            calm: match tuning.folding {
                true => calm::runs(rules, &folding.fates),
                false => vec![None; rules.len()],
            },
            screens: rules.rules.iter().map(screen_of).collect(),
            upsetting: (0..rules.removals.len())
                .filter(|&index| rules.removals[index].changes_any(&folding.assumed))
                .collect(),
            watched,
            tests,
            folding,
        };
        program.connect(rules);
        for phase in Phase::iter() {
            program
                .tests_by_phase
                .push(program.tests_of(rules.phases[phase as usize].range.clone()));
            program.stops.push(early::prove(&program, rules, phase));
        }
        program
    }

    /// Whether folding takes for granted that one of `rules` runs.
    pub fn relies_on(&self, rules: &FixedBitSet) -> bool {
        !self.folding.assumed.is_disjoint(rules)
    }

    /// The number of the rule's test, if it has one.
    pub fn test_of(&self, index: usize) -> Option<usize> {
        self.tests[index].map(|(_, test)| test)
    }

    /// Whether some request can run the rule.
    fn is_live(&self, index: usize) -> bool {
        matches!(self.folding.fates[index], Fate::Open { .. } | Fate::Folded(_))
    }

    /// The tests of the rules at these indices.
    fn tests_of(&self, rules: impl Iterator<Item = usize>) -> Class {
        source::class(rules.filter_map(|index| self.test_of(index)), self.matcher.banks())
    }

    /// Leads values to tests, and tests to rules.
    fn connect(&mut self, rules: &Rules) {
        let mut uses: BTreeMap<Origin, (Vec<_>, BTreeSet<Phase>)> = BTreeMap::new();
        for (index, rule) in rules.rules.iter().enumerate() {
            let Some((depth, test)) = self.tests[index] else { continue };
            if depth == 0 {
                self.watchers[test].push(index);
            }
            for target in rule.links[depth].condition.iter().flat_map(|it| &it.targets) {
                let (targets, phases) = uses.entry(Origin::of(&target.selection)).or_default();
                targets.push((target, test));
                phases.insert(rule.phase);
            }
        }
        for (number, (origin, (targets, phases))) in uses.into_iter().enumerate() {
            self.sources.push(Source::new(origin, &targets, self.matcher.banks()));
            for phase in phases {
                self.sources_by_phase[phase as usize].insert(number);
            }
        }
    }
}

/// The link's condition as a test, if it can be matched ahead of the rules.
fn test_of(rule: &Rule, depth: usize) -> Option<Test> {
    let condition = rule.links.get(depth)?.condition.as_ref()?;
    let &Condition { negated, captures, multi_match, audience, .. } = condition;
    let Check::Pure(operator) = &condition.check else { return None };
    // A negated operator captures from the very values that make its rule miss.
    let misses_have_no_effect = !(negated && captures);
    let is_settled = condition.targets.iter().all(|target| source::is_settled(target, rule.phase));
    (misses_have_no_effect && is_settled && !screen::takes_everything(condition)).then(|| {
        let (operator, transformations) = (operator.clone(), condition.transformations.clone());
        Test { operator, negated, transformations, multi_match, audience }
    })
}

/// Joins each folded rule's outcome with those of the folded rules that run right after it.
fn merge_outcomes(rules: &Rules, fates: &[Fate]) -> Vec<Option<Outcome>> {
    let mut outcomes: Vec<Option<Outcome>> = vec![None; fates.len()];
    for (index, fate) in fates.iter().enumerate().rev() {
        let Fate::Folded(own) = fate else { continue };
        let mut merged = own.clone();
        let phase = &rules.phases[rules.rules[index].phase as usize].range;
        if let Some(Some(then)) = outcomes[..phase.end].get(own.next)
            && then.writes.len() + then.matched.len() < MOST_MERGED_WRITES
        {
            merged.append(then);
        }
        outcomes[index] = Some(merged);
    }
    outcomes
}
