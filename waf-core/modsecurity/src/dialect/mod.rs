//! Says a parsed rule set in the part of SecLang that libmodsecurity reads correctly.
//!
//! The library's scanner refuses or misreads much that our parser takes. So it never sees the
//! operator's files: each directive is rewritten to mean the same in forms that are safe, printed,
//! and loaded from memory. What has no such form is an error.

mod action;
mod files;
mod head;
mod operator;
mod seal;
mod target;

use std::ops::RangeInclusive;

use weir_seclang::{
    Action, Diagnostic, Directive, Document, Located, NumberSetting, Operator, OperatorKind,
    PathSetting, Position, RuleSelector, Selection, Setting, SwitchSetting, Target, TargetMode,
    Template, TextSetting, Variable, print,
};

use self::files::Files;
pub(crate) use self::head::{Head, heads};
use self::head::{chains, with_chaining};
pub(crate) use self::seal::{Order, Seal};
use crate::release::Release;
use crate::{LoadError, shim};

type Result<T> = std::result::Result<T, Diagnostic>;

/// The library keeps ids in an `int`.
const LARGEST_ID: u32 = i32::MAX as u32;

/// A rule set's text for the library.
pub(crate) struct Translation<'a> {
    document: &'a Document,
    release: Release,
    seal: &'a Seal,
    heads: Vec<Head<'a>>,
    /// The `setvar`s that stand for the open chain's `expirevar`s. They go in its last rule, so
    /// that they wait for all of it to match.
    expiries: Vec<Located<Action>>,
    files: Files,
    text: Vec<u8>,
    /// Each directive's place in the operator's files, and where it ends in `text`.
    ends: Vec<(&'a Position, usize)>,
}

impl<'a> Translation<'a> {
    pub(crate) fn new(document: &'a Document, release: Release, seal: &'a Seal) -> Result<Self> {
        let heads = heads(document).collect();
        // The library takes an empty text for an error.
        let (files, text) = (Files::default(), b"\n".to_vec());
        let (expiries, ends) = (Vec::new(), Vec::new());
        let mut this = Self { document, release, seal, heads, expiries, files, text, ends };
        for (directive, is_chained) in with_chaining(document) {
            for rewritten in this.directive(directive, is_chained)? {
                let line = print(&rewritten);
                if line.contains(&0) {
                    return Err(inexpressible(&directive.at, "a NUL byte"));
                }
                this.text.extend(line.into_iter().chain([b'\n']));
            }
            this.ends.push((&directive.at, this.text.len()));
        }
        Ok(this)
    }

    /// Has the library read the text.
    pub(crate) fn load(&self) -> Result<shim::Rules> {
        let file = &self.document.file;
        let load = |end: usize| shim::Rules::load(file, Some(&self.text[..end]));
        load(self.text.len()).map_err(|complaint| {
            // The library miscounts lines, and often names none. The directive at fault is the
            // first with which it makes a complaint.
            let sound = self.ends.partition_point(|&(_, end)| load(end).is_ok());
            let at = self.ends.get(sound).map_or(Position::start_of(file), |it| it.0.clone());
            let error = LoadError::from_library(file, &complaint);
            at.report(format!(
                "libmodsecurity {} refuses this: {}",
                crate::version(),
                error.cause()
            ))
        })
    }

    fn directive(
        &mut self,
        written: &Located<Directive>,
        is_chained: bool,
    ) -> Result<Vec<Directive>> {
        let at = &written.at;
        Ok(vec![match &written.value {
            Directive::Rule { targets, operator, actions } => {
                let rewritten = self.operator(operator)?;
                let mut actions = actions.clone();
                // A comparison captures nothing, and nor may the pattern that stands for it.
                if rewritten.value.kind == OperatorKind::Rx
                    && operator.value.kind != OperatorKind::Rx
                {
                    actions.retain(|action| action.value != Action::Capture);
                }
                let actions = self.actions(&actions, is_chained, at)?;
                Directive::Rule { targets: target::list(targets)?, operator: rewritten, actions }
            }
            Directive::Action(actions) if is_chained || chains(actions) => {
                unconditional_rule(self.actions(actions, is_chained, at)?, at)
            }
            Directive::Action(actions) => Directive::Action(self.actions(actions, false, at)?),
            Directive::Script(script, actions) => Directive::Script(
                self.files.link(script, at)?,
                self.actions(actions, is_chained, at)?,
            ),
            Directive::DefaultAction(actions) => {
                Directive::DefaultAction(self.actions(actions, false, at)?)
            }
            Directive::Marker(name) => Directive::Marker(marker(name)),
            Directive::RemoveRules(rules) => {
                return Ok(self.each_selector(rules).map(Directive::RemoveRules).collect());
            }
            Directive::UpdateTargets(rules, targets) => {
                // One at a time, so that the end of one key is not taken for that of another.
                let mut updates = Vec::new();
                for target in targets {
                    let target = target::list(std::slice::from_ref(target))?;
                    let update = |rules| Directive::UpdateTargets(rules, target.clone());
                    updates.extend(self.each_single_selector(rules).map(update));
                }
                return Ok(updates);
            }
            Directive::UpdateActions(rules, actions) => {
                let actions = self.actions(actions, false, at)?;
                let update = |rules| Directive::UpdateActions(rules, actions.clone());
                return Ok(self.each_single_selector(rules).map(update).collect());
            }
            Directive::Setting(setting) => {
                return Ok(self
                    .setting(setting, at)?
                    .map(Directive::Setting)
                    .into_iter()
                    .collect());
            }
            Directive::RemoteRules { .. } | Directive::Include { .. } => written.value.clone(),
        }])
    }

    /// None for a setting that does nothing in the library, which is fussy about some of those.
    fn setting(&mut self, setting: &Setting, at: &Position) -> Result<Option<Setting>> {
        Ok(Some(match setting {
            Setting::Switch(name, _) if name.is_obsolete() => return Ok(None),
            Setting::Switch(SwitchSetting::StatusEngine, _)
            | Setting::Number(NumberSetting::CollectionTimeout, _)
            | Setting::Path(PathSetting::DataDir | PathSetting::TmpDir, _) => return Ok(None),
            Setting::Path(PathSetting::GeoLookupDb, file) => {
                Setting::Path(PathSetting::GeoLookupDb, self.files.link(file, at)?)
            }
            Setting::UnicodeMapFile(file, page) => {
                Setting::UnicodeMapFile(self.files.link(file, at)?, *page)
            }
            Setting::Text(TextSetting::AuditLogParts, parts) => {
                Setting::Text(TextSetting::AuditLogParts, parts.to_ascii_uppercase())
            }
            _ => setting.clone(),
        }))
    }

    /// The ids of the rules that `selector` picks.
    fn ids(&self, selector: &RuleSelector) -> Vec<u32> {
        self.heads.iter().filter(|head| head.is_among(selector)).map(|head| head.id).collect()
    }

    /// The ids for a tag that few rules have. After a `ctl` removes a target by tag, the library
    /// composes each tag of each later rule for each value, while ids are only compared.
    fn few_ids(&self, selector: &RuleSelector) -> Option<impl Iterator<Item = RuleSelector>> {
        const FEW: usize = 40;
        let is_remote = |it: &Located<Directive>| matches!(it.value, Directive::RemoteRules { .. });
        let is_known = matches!(selector, RuleSelector::Tag(_))
            && !self.document.directives.iter().any(is_remote)
            && self.heads.iter().all(|head| head.may_be_among(selector) == head.is_among(selector));
        let ids = Some(self.ids(selector)).filter(|ids| is_known && ids.len() <= FEW)?;
        Some(ids.into_iter().map(|id| RuleSelector::Ids(vec![id..=id])))
    }

    /// Selectors that together pick what `selector` does: each one range of ids, or a plain tag.
    fn each_selector(&self, selector: &RuleSelector) -> impl Iterator<Item = RuleSelector> + use<> {
        let one = |range: RangeInclusive<u32>| RuleSelector::Ids(vec![range]);
        let selectors: Vec<_> = match selector {
            RuleSelector::Ids(ranges) => (ranges.iter())
                .filter(|range| *range.start() <= LARGEST_ID)
                .map(|range| one(*range.start()..=LARGEST_ID.min(*range.end())))
                .collect(),
            RuleSelector::Tag(tag) if is_plain(tag) => vec![selector.clone()],
            _ => self.ids(selector).into_iter().map(|id| one(id..=id)).collect(),
        };
        selectors.into_iter()
    }

    /// The same, for where the library takes one id and no range.
    fn each_single_selector(&self, selector: &RuleSelector) -> impl Iterator<Item = RuleSelector> {
        self.each_selector(selector).flat_map(|selector| match &selector {
            RuleSelector::Ids(ranges) if ranges[0].start() != ranges[0].end() => {
                self.ids(&selector).into_iter().map(|id| RuleSelector::Ids(vec![id..=id])).collect()
            }
            _ => vec![selector],
        })
    }
}

fn inexpressible(at: &Position, what: &str) -> Diagnostic {
    at.report(format!(
        "{what} cannot be expressed to libmodsecurity, which the assisted engine runs"
    ))
}

/// Whether the library takes `name` in every place where it takes a name.
fn is_plain(name: &[u8]) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_/.-*:[]".contains(byte);
    !name.is_empty() && name.iter().all(is_plain)
}

/// `$` and the bytes in hexadecimal, which is never a [plain](is_plain) name.
fn encoded(name: &[u8]) -> Vec<u8> {
    name.iter().fold(String::from("$"), |text, byte| text + &format!("{byte:02x}")).into_bytes()
}

/// The name that the library knows a marker by.
pub(crate) fn marker(name: &[u8]) -> Vec<u8> {
    if is_plain(name) { name.to_vec() } else { encoded(name) }
}

/// What stands for a `SecAction` in a chain, where the library takes none.
fn unconditional_rule(actions: Vec<Located<Action>>, at: &Position) -> Directive {
    let selection = Selection { variable: Variable::RemoteAddr, key: None };
    let (kind, parameter) = (OperatorKind::UnconditionalMatch, Template::default());
    Directive::Rule {
        targets: vec![located(Target { mode: TargetMode::Inspect, selection }, at)],
        operator: located(Operator { negated: false, kind, parameter }, at),
        actions,
    }
}

fn located<T>(value: T, at: &Position) -> Located<T> {
    Located { value, at: at.clone() }
}
