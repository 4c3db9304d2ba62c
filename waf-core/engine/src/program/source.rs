//! The places that values come from, and which tests each value is for.

use weir_seclang::{Phase, Variable};

use crate::caseless::CaselessIndex;
use crate::input::{self, Inputs, Stage};
use crate::matcher::TestSet;
use crate::rules::model::{Key, KeyFilter, Selection, Target};

/// A variable of the exchange, or the values of one XPath in `XML`.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Origin {
    pub variable: Variable,
    xpath: Option<usize>,
}

impl Origin {
    pub fn of(selection: &Selection) -> Self {
        let xpath = if let Key::XPath(xpath, _) = selection.key { Some(xpath) } else { None };
        Self { variable: selection.variable, xpath }
    }

    /// How many values it has so far.
    pub fn len(self, inputs: &Inputs) -> usize {
        match self.xpath {
            Some(xpath) => inputs.xml(xpath).len(),
            None if self.variable.is_collection() => inputs.pairs(self.variable).len(),
            None => inputs.has_value(self.variable).into(),
        }
    }

    /// The key and the value at `index`.
    #[inline(always)]
    pub fn get(self, inputs: &Inputs, index: usize) -> (&[u8], &[u8]) {
        let (key, value) = match self.xpath {
            Some(xpath) => inputs.xml(xpath).get(index),
            None if self.variable.is_collection() => inputs.pairs(self.variable).get(index),
            None => (&b""[..], inputs.scalar(self.variable)),
        };
        (key, if self.variable.names_of().is_some() { key } else { value })
    }
}

/// Whether the values that a rule in `phase` sees in `target` never change afterwards, so that
/// they can be matched once, ahead of the rules.
pub fn is_settled(target: &Target, phase: Phase) -> bool {
    let Selection { variable, key } = &target.selection;
    let reached = match phase {
        Phase::Connection | Phase::RequestHeaders => Stage::RequestHead,
        Phase::RequestBody => Stage::RequestBody,
        Phase::ResponseHeaders => Stage::ResponseHead,
        Phase::ResponseBody | Phase::Logging => Stage::ResponseBody,
    };
    let is_whole_document = *variable == Variable::Xml && !matches!(key, Key::XPath(..));
    // A collection only gains members.
    let settles = |stage| variable.is_collection() || stage <= reached;
    !target.counts && !is_whole_document && input::settled_at(*variable).is_some_and(settles)
}

/// The tests that a value is for, by bank.
pub type Class = Vec<TestSet>;

pub fn class(tests: impl Iterator<Item = usize>, banks: usize) -> Class {
    let mut class = vec![TestSet::EMPTY; banks];
    tests.for_each(|test| class[test / TestSet::CAPACITY].insert(test % TestSet::CAPACITY));
    class
}

/// An origin, with the class of each of its values. A class may hold more tests than apply, for
/// the evaluator checks keys and exclusions again; never fewer.
pub struct Source {
    pub origin: Origin,
    /// For keys that no rule names.
    general: Class,
    named: Vec<(Vec<u8>, Class)>,
    index: CaselessIndex,
}

impl Source {
    /// `uses` are the targets that read the origin, each with the number of its test.
    pub fn new(origin: Origin, uses: &[(&Target, usize)], banks: usize) -> Self {
        let class = |applies: &dyn Fn(&Target) -> bool| {
            class(uses.iter().filter(|(target, _)| applies(target)).map(|&(_, test)| test), banks)
        };
        let general = class(&|target| !matches!(target.selection.key, Key::Name(_)));
        let mut source =
            Self { origin, general, named: Vec::new(), index: CaselessIndex::default() };
        for name in uses.iter().flat_map(|(target, _)| names_in(target)) {
            if source.index.find(name, |index| &source.named[index].0).is_none() {
                let applies = |target: &Target| {
                    // A class serves the name in any case, and a pattern may tell cases apart.
                    let key = &target.selection.key;
                    let omits =
                        |it: &KeyFilter| matches!(it, KeyFilter::IgnoringCase(_)) && it.takes(name);
                    (!matches!(key, Key::Name(_)) || key.takes(name))
                        && !target.omitted.iter().any(omits)
                };
                source.named.push((name.to_vec(), class(&applies)));
                source.index.insert(source.named.len() - 1, |index| &source.named[index].0);
            }
        }
        source
    }

    pub fn class(&self, key: &[u8]) -> &Class {
        let named = self.index.find(key, |index| &self.named[index].0);
        named.map_or(&self.general, |index| &self.named[index].1)
    }
}

/// The keys that a target names, to select or to exclude them.
fn names_in(target: &Target) -> impl Iterator<Item = &[u8]> {
    let selected = if let Key::Name(name) = &target.selection.key { Some(name) } else { None };
    let excluded = target.omitted.iter().filter_map(|filter| match filter {
        KeyFilter::IgnoringCase(name) => Some(name),
        _ => None,
    });
    selected.into_iter().chain(excluded).map(Vec::as_slice)
}
