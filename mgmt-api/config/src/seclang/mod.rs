//! Renders a policy as SecLang.
//!
//! Nothing here depends on the policy's name, mode, lists or exclusions, so policies that differ
//! only in those get the same file, and share what is compiled from it.

pub mod ndjson;
mod settings;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use self::settings::Allowed;
use crate::folder::Folder;
use crate::validate::Field;
use crate::{Invalid, Policy, Preset, Resources, RuleFiles};

const HEADING: &str = "# Written by Weir from a policy. Changes made here are lost.\n";

pub struct RuleWriter<'a, 'f> {
    pub folder: &'a mut Folder<'f>,
    /// Gets each file that holds a field's SecLang.
    pub fields: &'a mut BTreeMap<PathBuf, String>,
    pub resources: &'a Resources,
}

impl RuleWriter<'_, '_> {
    /// Adds the files of the policy `at`, and returns the one to load.
    pub fn write(mut self, at: &Field, policy: &Policy) -> Result<PathBuf, Invalid> {
        let name = &policy.rule_set;
        let (major, setup, rules) = match self.resources.rule_sets.get(name) {
            Some(RuleFiles::Release { major, setup, rules }) => Ok((*major, setup, rules)),
            Some(RuleFiles::Plugin { .. }) => {
                Err(format!("`{name}` is a plugin: put it in `plugins`"))
            }
            None => Err(format!("no rule set is named `{name}`")),
        }
        .map_err(|problem| at.key("rule_set").invalid(problem))?;
        let (plugins_before, plugins_after) = self.plugins(at, policy, major)?;

        let allowed = Allowed::by(policy);
        let is_api = policy.preset == Preset::Api;
        let fixed = |is_wanted: bool, text: &str| is_wanted.then(|| text.to_owned());
        let parts = [
            fixed(true, HEADING),
            Some(settings::engine(policy)),
            fixed(allowed.has_grpc(), include_str!("grpc.conf")),
            fixed(true, include_str!("bodies.conf")),
            Some(include(setup)),
            Some(settings::variables(policy, &allowed, major)),
            allowed.patterns(),
            allowed.has_ndjson().then(|| ndjson::rules(major)),
            fixed(is_api && major > 3, include_str!("api-4.conf")),
            self.custom(at.key("rules_before"), "before-*.conf", &policy.rules_before),
            Some(plugins_before.iter().chain(rules).chain(&plugins_after).map(include).collect()),
            fixed(is_api && major == 3, include_str!("api-3.conf")),
            self.custom(at.key("rules_after"), "after-*.conf", &policy.rules_after),
        ];
        let text = parts.into_iter().flatten().collect::<Vec<_>>().join("\n");
        Ok(self.folder.add("rules-*.conf", text))
    }

    /// The files that go before the release's rules, and those that go after.
    fn plugins(
        &self,
        at: &Field,
        policy: &Policy,
        major: u8,
    ) -> Result<(Vec<PathBuf>, Vec<PathBuf>), Invalid> {
        let (mut all_before, mut all_after) = (Vec::new(), Vec::new());
        for (at, name) in at.key("plugins").items(&policy.plugins) {
            let (before, after) = match self.resources.rule_sets.get(name) {
                Some(RuleFiles::Plugin { before, after }) => Ok((before, after)),
                Some(RuleFiles::Release { .. }) => {
                    Err(format!("`{name}` is a release, not a plugin"))
                }
                None => Err(format!("no plugin is named `{name}`")),
            }
            .map_err(|problem| at.invalid(problem))?;
            let release = &policy.rule_set;
            at.require(major > 3, format_args!("plugins need CRS 4, and `{release}` is CRS 3"))?;
            all_before.extend_from_slice(before);
            all_after.extend_from_slice(after);
        }
        Ok((all_before, all_after))
    }

    /// Gives an operator's SecLang a file of its own, so that an error's line is the field's. It
    /// is included by its name alone: the same policy gives the same text in any folder.
    fn custom(&mut self, field: Field, pattern: &str, text: &str) -> Option<String> {
        if text.trim().is_empty() {
            return None;
        }
        let file = self.folder.add(pattern, format!("{text}\n"));
        let directive = include(file.file_name()?);
        self.fields.entry(file).or_insert(field.into());
        Some(directive)
    }
}

/// The path is quoted only if it must be, since not every libmodsecurity reads that form.
fn include(file: impl AsRef<Path>) -> String {
    let file = file.as_ref().to_string_lossy();
    if file.chars().all(|it| it.is_ascii_alphanumeric() || "/._-".contains(it)) {
        format!("Include {file}\n")
    } else {
        format!("Include \"{}\"\n", file.replace('"', "\\\""))
    }
}
