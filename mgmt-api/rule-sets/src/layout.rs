//! Finds the release or the plugin among an archive's files, wherever it has been put.

use std::collections::{BTreeMap, BTreeSet};

use crate::archive::Entries;
use crate::{Error, RuleSetKind};

pub const SETUP: &str = "crs-setup.conf";
const EXAMPLE: &str = ".example";
/// How a plugin's files end, in the order of loading. The last kind comes after the CRS.
pub const PLUGIN_ENDINGS: [&str; 3] = ["-config.conf", "-before.conf", "-after.conf"];

/// The files of one rule set, by their bare names.
pub struct Selected {
    pub kind: RuleSetKind,
    pub files: BTreeMap<String, Vec<u8>>,
    /// What has been left out, although it holds rules.
    pub warnings: Vec<String>,
}

pub fn is_rules(name: &str) -> bool {
    name.ends_with(".conf")
}

/// libmodsecurity looks for a list in its working directory first, so not any name will do.
pub fn is_list(name: &str) -> bool {
    [".data", ".txt", ".list"].iter().any(|ending| name.ends_with(ending))
}

/// Whether a rule set can have a use for a file of this name.
pub fn is_wanted(name: &str) -> bool {
    let others = [".conf.example", ".lua", ".xsd", ".dtd"];
    is_rules(name) || is_list(name) || others.iter().any(|ending| name.ends_with(ending))
}

/// Whether `name` means the same to a shell, a wildcard, SecLang and nginx.
pub fn is_plain(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it))
}

/// The folder with its slash, and the name.
fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

pub fn select(entries: &Entries) -> Result<Selected, Error> {
    let folders_with = |test: &dyn Fn(&str) -> bool| -> BTreeSet<&str> {
        entries.keys().map(|path| split(path)).filter(|it| test(it.1)).map(|it| it.0).collect()
    };
    let with_rules = folders_with(&is_rules);
    let releases = folders_with(&|name| name.trim_end_matches(EXAMPLE) == SETUP);
    let releases = releases.into_iter().filter(|it| with_rules.contains(&*format!("{it}rules/")));
    if let Some(root) = topmost(releases, "releases")? {
        let (setup, example) = (format!("{root}{SETUP}"), format!("{root}{SETUP}{EXAMPLE}"));
        let mut taken = in_folder(entries, &format!("{root}rules/"));
        if entries.contains_key(&setup) {
            taken.insert(SETUP, &setup);
        }
        taken.entry(SETUP).or_insert(&example);
        return take(entries, root, &taken, RuleSetKind::Release);
    }

    let is_of_plugin = |name: &str| PLUGIN_ENDINGS.iter().any(|ending| name.ends_with(ending));
    let plugins = folders_with(&|name| is_of_plugin(name) && !name.starts_with("empty-"));
    let Some(root) = topmost(plugins.into_iter(), "plugins")? else {
        return Err(Error::unusable(
            "found neither a CRS release (crs-setup.conf.example beside the folder rules) nor a \
             plugin (NAME-config.conf, NAME-before.conf or NAME-after.conf)",
        ));
    };
    let mut taken = in_folder(entries, root);
    taken.retain(|name, _| !is_rules(name) || is_of_plugin(name));
    for path in entries.keys().filter(|path| split(path).0 == root) {
        if let Some(name) = split(path).1.strip_suffix(EXAMPLE)
            && name.ends_with(PLUGIN_ENDINGS[0])
        {
            taken.entry(name).or_insert(path);
        }
    }
    take(entries, root, &taken, RuleSetKind::Plugin)
}

/// Deeper ones are fixtures or examples.
fn topmost<'a>(
    folders: impl Iterator<Item = &'a str>,
    what: &str,
) -> Result<Option<&'a str>, Error> {
    let mut folders: Vec<_> = folders.map(|it| (it.matches('/').count(), it)).collect();
    folders.sort();
    match folders[..] {
        [(depth, first), (same, second), ..] if depth == same => Err(Error::unusable(format!(
            "found two {what}, in {first} and in {second}; import each by itself"
        ))),
        _ => Ok(folders.first().map(|it| it.1)),
    }
}

/// The path of each file right in `folder`, by its name.
fn in_folder<'a>(entries: &'a Entries, folder: &str) -> BTreeMap<&'a str, &'a str> {
    (entries.keys().filter(|path| split(path).0 == folder && !path.ends_with(EXAMPLE)))
        .map(|path| (split(path).1, path.as_str()))
        .filter(|(name, _)| is_rules(name) || is_plain(name))
        .collect()
}

fn take(
    entries: &Entries,
    root: &str,
    taken: &BTreeMap<&str, &str>,
    kind: RuleSetKind,
) -> Result<Selected, Error> {
    let mut files = BTreeMap::new();
    for (&name, &path) in taken {
        let refuse = |why| Error::unusable(format!("`{}` {why}", path.escape_debug()));
        if !is_plain(name) {
            return Err(refuse("needs a name of only letters, digits, dots, dashes and `_`"));
        }
        let content = entries.get(path).and_then(Option::as_ref);
        let content = content.ok_or_else(|| refuse("is a link; pack the file itself"))?;
        files.insert(name.to_owned(), content.clone());
    }
    let is_near = |path: &str| [root, &format!("{root}plugins/")].contains(&split(path).0);
    let left_out = entries.iter().filter(|(path, content)| {
        is_rules(path)
            && is_near(path)
            && !taken.values().any(|it| it == path)
            && content.as_ref().is_none_or(|it| !weir_seclang::list_entries(it).is_empty())
    });
    let warnings = left_out.map(|(path, _)| {
        format!("{path} is left out: import a plugin by itself, and put other rules in a policy")
    });
    Ok(Selected { kind, files, warnings: warnings.collect() })
}
