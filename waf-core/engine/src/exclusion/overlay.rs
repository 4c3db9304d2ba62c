//! Exclusions resolved against a rule set, and those of them that apply to one request.
//!
//! They only hide rules and values from the evaluator. Matching knows nothing of them, so sites
//! can share a matcher and a program, and cached results stay true when exclusions change.

use std::collections::BTreeSet;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use weir_seclang::Variable;

use super::{BadExclusion, Exclusion, Scope, TargetPattern};
use crate::rules::Listing;
use crate::scoring::SCORE_RULE;
use crate::{Catalog, Request, RequestPath};

/// A site's exclusions, for any engine that runs the rules of one [`Catalog`].
pub struct Overlay {
    catalog: Arc<Catalog>,
    /// Each exclusion's rules, by index, and what narrows it.
    layers: Vec<(FixedBitSet, Scope)>,
    /// The numbers of those that name the attack score.
    for_score: Vec<usize>,
    warnings: Vec<String>,
}

impl Overlay {
    /// Finds the rules that `exclusions` name. An error has the index of the one at fault.
    pub fn new(
        catalog: Arc<Catalog>,
        exclusions: &[Exclusion],
    ) -> Result<Self, (usize, BadExclusion)> {
        let (mut layers, mut for_score, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for (number, exclusion) in exclusions.iter().enumerate() {
            let scope = exclusion.scope().map_err(|fault| (number, fault))?;
            let ids = named_ids(&catalog, exclusion, |what| {
                warnings.push(format!("exclusions[{number}]: no rule to exclude has {what}"));
            });
            let mut rules = FixedBitSet::with_capacity(catalog.rules.len());
            rules.extend((0..rules.len()).filter(|&index| ids.contains(&catalog.rules[index].id)));
            if exclusion.ids.iter().any(|ids| ids.contains(&SCORE_RULE)) {
                for_score.push(number);
            }
            layers.push((rules, scope));
        }
        Ok(Self { catalog, layers, for_score, warnings })
    }

    /// A line for each id, range and tag that names no rule.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// Ranges and tags pass over silent rules. Those cause no false positive, and taking one away can
/// leave a body unparsed or a score unset, which would switch off rules that nobody named.
fn named_ids(
    catalog: &Catalog,
    exclusion: &Exclusion,
    mut lacks: impl FnMut(String),
) -> BTreeSet<u32> {
    let mut ids = BTreeSet::new();
    let mut add = |what: String, is_named: &dyn Fn(&Listing) -> bool| {
        let mut named =
            catalog.rules.iter().filter(|rule| rule.id != 0 && is_named(rule)).peekable();
        if named.peek().is_none() {
            lacks(what);
        }
        ids.extend(named.map(|rule| rule.id));
    };
    for range in &exclusion.ids {
        match (*range.start(), *range.end()) {
            (SCORE_RULE, SCORE_RULE) => {}
            (id, last) if id == last => add(format!("the id {id}"), &|rule| rule.id == id),
            (first, last) => add(format!("an id from {first} to {last}"), &|rule| {
                !rule.is_silent && range.contains(&rule.id)
            }),
        }
    }
    for tag in &exclusion.tags {
        let what = format!("the tag `{}`", tag.escape_debug());
        add(what, &|rule| !rule.is_silent && rule.tags.contains(tag));
    }
    ids
}

/// What one request is exempt from. Rules are named by their indices.
#[derive(Clone, Default)]
pub struct Exemptions {
    overlay: Option<Arc<Overlay>>,
    /// The layers that apply: those without targets, and those with some.
    whole: Vec<usize>,
    partial: Vec<usize>,
}

impl Exemptions {
    /// Sets the exclusions for the requests that follow.
    pub fn set_overlay(&mut self, overlay: &Arc<Overlay>) {
        *self = Self { overlay: Some(overlay.clone()), ..Self::default() };
    }

    /// Finds those that apply to `request`.
    pub fn begin(&mut self, request: &Request<'_>) {
        let Some(overlay) = &self.overlay else { return };
        self.whole.clear();
        self.partial.clear();
        let path = RequestPath::of(request.uri);
        for (number, (_, scope)) in overlay.layers.iter().enumerate() {
            if scope.includes(request.method, &path) {
                if scope.targets.is_empty() { &mut self.whole } else { &mut self.partial }
                    .push(number);
            }
        }
    }

    /// Whether none applies.
    pub fn is_empty(&self) -> bool {
        self.whole.is_empty() && self.partial.is_empty()
    }

    /// The index of the rule with this id.
    pub fn index_of(&self, id: u32) -> Option<usize> {
        self.overlay.as_ref()?.catalog.indices.get(&id).copied()
    }

    /// Sets of the rules that do not run.
    pub fn removed(&self) -> impl Iterator<Item = &FixedBitSet> {
        self.layers(&self.whole).map(|(rules, _)| rules)
    }

    /// What every link of `rule` is not to see.
    pub fn hidden(&self, rule: usize) -> impl Iterator<Item = &TargetPattern> {
        let layers = self.layers(&self.partial).filter(move |(rules, _)| rules.contains(rule));
        layers.flat_map(|(_, scope)| &scope.targets)
    }

    pub(crate) fn hides(&self, rule: usize, variable: Variable, key: &[u8]) -> bool {
        !self.partial.is_empty()
            && self.hidden(rule).any(|target| target.variable == variable && target.takes(key))
    }

    /// Whether the request is not to be scored.
    pub(crate) fn removes_score(&self) -> bool {
        self.for_score(&self.whole).next().is_some()
    }

    /// Whether this value is not.
    #[inline]
    pub(crate) fn hides_from_score(&self, variable: Variable, key: &[u8]) -> bool {
        let mut hidden = self.for_score(&self.partial).flat_map(|scope| &scope.targets);
        !self.is_empty()
            && (self.removes_score() || hidden.any(|it| it.variable == variable && it.takes(key)))
    }

    fn for_score(&self, numbers: &[usize]) -> impl Iterator<Item = &Scope> {
        self.overlay.iter().flat_map(move |overlay| {
            let applying = overlay.for_score.iter().filter(|number| numbers.contains(number));
            applying.map(|&number| &overlay.layers[number].1)
        })
    }

    /// The keys under which `rule` sees values that are not members of `variable`, such as counts.
    pub fn unlisted_keys(&self, rule: usize, variable: Variable) -> impl Iterator<Item = &[u8]> {
        let all = self.overlay.iter().flat_map(move |it| &it.catalog.rules[rule].unlisted);
        all.filter(move |(own, _)| *own == variable).map(|(_, key)| &key[..])
    }

    fn layers(&self, numbers: &[usize]) -> impl Iterator<Item = &(FixedBitSet, Scope)> {
        let layers = self.overlay.as_ref().map_or(&[][..], |overlay| &overlay.layers);
        numbers.iter().map(|&number| &layers[number])
    }
}
