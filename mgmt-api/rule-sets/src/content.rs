//! A rule set that has been unpacked and checked, and is not yet stored.

use std::collections::BTreeMap;
use std::path::Path;

use weir_seclang::{Action, Directive, Document, Setting, TextSetting, decode, physical_lines};

use crate::confine::{Lists, confine_to, find_keyword};
use crate::layout::{self, Selected};
use crate::{Catalogue, Error, Reader, RuleSetKind, sha256, unpack};

const LARGEST_UNPACKED: usize = 128 << 20;
const LARGEST_RULE_SET: usize = 32 << 20;
const MOST_FILES: usize = 1000;
/// The rule of a release that blocks a request by its score.
const BLOCKING_RULE: u32 = 949_110;

/// A release or a plugin that is fit to be stored.
#[derive(Debug)]
pub struct Content {
    pub(crate) kind: RuleSetKind,
    pub(crate) version: Option<String>,
    pub(crate) rules: usize,
    pub(crate) files: BTreeMap<String, Vec<u8>>,
    /// What the archive held that has been left out.
    pub warnings: Vec<String>,
}

impl Content {
    /// Whether it is one of the CRS, and no plugin.
    pub fn is_release(&self) -> bool {
        self.kind == RuleSetKind::Release
    }

    /// As its rules give it.
    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    /// Takes the rule set from `archive`. Unless `is_trusted`, it must keep to its own files.
    pub fn read(archive: &[u8], is_trusted: bool) -> Result<Self, Error> {
        let entries = unpack(archive, LARGEST_UNPACKED, layout::is_wanted)?;
        let Selected { kind, mut files, warnings } = layout::select(&entries)?;
        check_size(files.len(), files.values().map(Vec::len).sum())?;
        for (name, content) in &mut files {
            if layout::is_rules(name) {
                *content = tidy(content, plain_rule_line);
            } else if layout::is_list(name) {
                *content = tidy(content, |line| line);
            }
        }
        Ok(Self { warnings, ..Self::check(kind, files, is_trusted)? })
    }

    pub(crate) fn check(
        kind: RuleSetKind,
        files: BTreeMap<String, Vec<u8>>,
        is_trusted: bool,
    ) -> Result<Self, Error> {
        let lists: Lists<'_> =
            files.keys().filter(|it| layout::is_list(it)).map(String::as_bytes).collect();
        let mut all = Document::default();
        for (name, text) in files.iter().filter(|(name, _)| layout::is_rules(name)) {
            let document = match is_trusted {
                true => weir_seclang::parse(text, Path::new(name))?,
                false => confine_to(&lists, text, Path::new(name), Reader::Library)?,
            };
            all.directives.extend(document.directives);
        }
        let (catalogue, version) = (Catalogue::of(&all), version(&all));
        if kind == RuleSetKind::Release {
            if !matches!(version.as_deref().and_then(major), Some(3 | 4)) {
                let found = version.as_deref().unwrap_or("not stated");
                let message = format!("Weir knows CRS 3 and 4, and this one's version is {found}");
                return Err(Error::unusable(message));
            }
            if catalogue.get(BLOCKING_RULE).is_none() {
                return Err(Error::unusable(format!(
                    "the release lacks rule {BLOCKING_RULE}, so it would block nothing"
                )));
            }
        }
        Ok(Self { kind, version, rules: catalogue.rules().len(), files, warnings: Vec::new() })
    }

    /// The same for the same files, however they were packed.
    pub fn digest(&self) -> String {
        let lines = self.files.iter().map(|(name, it)| format!("{}  {name}\n", sha256(it)));
        sha256(lines.collect::<String>().as_bytes())
    }
}

pub(crate) fn check_size(files: usize, bytes: usize) -> Result<(), Error> {
    if files > MOST_FILES || bytes > LARGEST_RULE_SET {
        let size = LARGEST_RULE_SET >> 20;
        return Err(Error::unusable(format!(
            "a rule set may have at most {MOST_FILES} files, of {size} MiB in all"
        )));
    }
    Ok(())
}

/// `text` in UTF-8 with plain line ends, as libmodsecurity needs it. Lines keep their numbers.
fn tidy(text: &[u8], each_line: fn(&[u8]) -> &[u8]) -> Vec<u8> {
    let text = decode(text);
    let mut lines: Vec<_> = physical_lines(&text).map(|(_, line)| each_line(line)).collect();
    while lines.pop_if(|last| last.is_empty()).is_some() {}
    lines.iter().flat_map(|line| [line, &b"\n"[..]].concat()).collect()
}

/// Empties a comment that shows how to use a file or a program, which confinement would refuse.
fn plain_rule_line(line: &[u8]) -> &[u8] {
    let is_continued = line.trim_ascii_end().ends_with(b"\\");
    if line.trim_ascii_start().starts_with(b"#") && find_keyword(line, &Lists::new()).is_some() {
        return if is_continued { b"# \\" } else { b"#" };
    }
    if is_continued { line.trim_ascii_end() } else { line }
}

/// From a release's `SecComponentSignature "OWASP_CRS/4.1.0"`, or from a plugin's `ver`.
pub(crate) fn version(document: &Document) -> Option<String> {
    let directives = || document.directives.iter().map(|it| &it.value);
    let signatures = directives().filter_map(|directive| match directive {
        Directive::Setting(Setting::Text(TextSetting::ComponentSignature, text)) => Some(text),
        _ => None,
    });
    let of_rules = directives().flat_map(|directive| match directive {
        Directive::Rule { actions, .. } | Directive::Action(actions) => actions.as_slice(),
        _ => &[],
    });
    let of_rules = of_rules.filter_map(|action| match &action.value {
        Action::Version(text) => Some(text),
        _ => None,
    });
    (signatures.chain(of_rules))
        .find_map(|text| Some(str::from_utf8(text).ok()?.rsplit_once('/')?.1.to_owned()))
}

pub(crate) fn major(version: &str) -> Option<u8> {
    version.split('.').next()?.parse().ok()
}
