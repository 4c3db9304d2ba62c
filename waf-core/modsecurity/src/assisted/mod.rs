//! The assisted engine: libmodsecurity evaluates, and skips the rules that our matcher rules out.

mod collections;
mod shortcut;
mod transaction;

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;

use weir_engine::learning::Pupil;
use weir_engine::matcher::Cache;
use weir_engine::sieve::Sieve;
use weir_engine::{Engine, Rules, Transaction};
use weir_seclang::{
    Action, Diagnostic, Directive, Document, Located, Position, Setting, SwitchSetting,
};

pub(crate) use self::collections::Collections;
pub(crate) use self::shortcut::Shortcut;
use self::transaction::AssistedTransaction;
use crate::dialect::{Head, Seal, Translation, heads};
use crate::release::Release;
use crate::shim::{self, Exception};

/// A rule set that the library evaluates with our help.
///
/// It gives the stock library's verdicts, within the core's limits on bodies and arguments.
/// Persistent collections are shared like the core's.
#[derive(Clone)]
pub struct Assisted {
    rules: Arc<shim::Rules>,
    sieve: Arc<Sieve>,
    pupil: Pupil,
    /// Whether the library's XML values depend on more than the body.
    loads_entities: bool,
    unassisted: Option<Diagnostic>,
}

/// Why a rule set cannot run on the assisted engine.
#[derive(Debug, thiserror::Error)]
pub enum AssistedError {
    /// It is wrong, or the library cannot be told what it means.
    #[error(transparent)]
    Rules(#[from] Diagnostic),
    /// There is no place for its persistent collections.
    #[error("cannot open the persistent collections: {0}")]
    Store(#[from] io::Error),
}

impl Assisted {
    /// Loads `document`, taking what it can from `cache`. Persistent collections are kept in
    /// `store_file`; without one, they are shared with forked processes and end with them.
    pub fn new(
        document: &Document,
        cache: &Cache,
        store_file: Option<&Path>,
    ) -> Result<Self, AssistedError> {
        let (release, seal) = (Release::installed(), Seal::random());
        let compiled = Arc::new(Rules::compile(document, release.faults())?);
        let mut rules = load(document, &compiled, release, &seal)?;

        let sieve = Sieve::new(compiled, cache, |step| release.transforms_alike(step));
        let unassisted = reason_to_run_every_rule(document, release);
        let out_of_memory = |Exception| Position::start_of(&document.file).report("out of memory");
        let (mut candidates, mut shortcuts) = (Vec::new(), Vec::new());
        if unassisted.is_none() {
            let excepted = unforeseeable(document);
            candidates.extend(sieve.candidates().filter(|(_, id)| !excepted.contains(id)));
            shortcuts = shortcut::shortcuts(document);
        }
        rules.add_gates(&candidates, &shortcuts).map_err(out_of_memory)?;
        let collections = Collections::open(document, store_file, seal)?;
        let entities = Directive::Setting(Setting::Switch(SwitchSetting::XmlExternalEntity, true));
        Ok(Self {
            rules: Arc::new(rules.assist(collections).map_err(out_of_memory)?),
            pupil: sieve.new_pupil(),
            sieve: Arc::new(sieve),
            loads_entities: document.directives.iter().any(|it| it.value == entities),
            unassisted,
        })
    }

    /// An engine for another site, which shares the rules and their persistent collections, and no
    /// cache or counter.
    pub fn sibling(&self) -> Self {
        Self { pupil: self.sieve.new_pupil(), ..self.clone() }
    }

    /// Whether the library loads `document`, which has been compiled to `rules`. Unlike
    /// [`new`](Self::new), this compiles no matcher.
    pub fn check(document: &Document, rules: &Rules) -> Result<(), Diagnostic> {
        load(document, rules, Release::installed(), &Seal::random()).map(drop)
    }

    /// Why no rule is ever skipped, if that is so.
    pub fn unassisted(&self) -> Option<&Diagnostic> {
        self.unassisted.as_ref()
    }
}

pub(crate) fn load(
    document: &Document,
    compiled: &Rules,
    release: Release,
    seal: &Seal,
) -> Result<shim::Rules, Diagnostic> {
    let rules = Translation::new(document, release, seal)?.load()?;
    // The library's scanner can take one directive for a part of another, without a word.
    if rules.len() < compiled.len() {
        let message = format!("libmodsecurity finds {} of {} rules", rules.len(), compiled.len());
        return Err(Position::start_of(&document.file).report(message));
    }
    Ok(rules)
}

fn reason_to_run_every_rule(document: &Document, release: Release) -> Option<Diagnostic> {
    const SO: &str = "so libmodsecurity skips no rule";
    if release == Release::Unknown {
        let reason = format!("version {} is not one that Weir knows, {SO}", crate::version());
        return Some(Position::start_of(&document.file).report(reason));
    }
    let mut directives = document.directives.iter();
    let remote = directives.find(|it| matches!(it.value, Directive::RemoteRules { .. }))?;
    Some(remote.at.report(format!("remote rules can add targets to any other, {SO}")))
}

/// The ids of the rules that the library may update otherwise than the core does. It applies added
/// transformations in the order of a hash table, and finds rules by tags with macros.
fn unforeseeable(document: &Document) -> BTreeSet<u32> {
    let transforms = |it: &Located<Action>| {
        matches!(it.value, Action::Transform(_) | Action::ClearTransformations)
    };
    let is_updated = |head: &Head| {
        document.directives.iter().any(|directive| match &directive.value {
            Directive::UpdateActions(rules, new) => {
                head.is_among(rules) && new.iter().any(transforms)
            }
            Directive::UpdateTargets(rules, _) => head.may_be_among(rules) && !head.is_among(rules),
            _ => false,
        })
    };
    heads(document).filter(is_updated).map(|head| head.id).collect()
}

impl Engine for Assisted {
    fn transaction(&self) -> Box<dyn Transaction> {
        Box::new(AssistedTransaction::new(self))
    }

    fn pupil(&self) -> Option<Pupil> {
        Some(self.pupil.clone())
    }
}
