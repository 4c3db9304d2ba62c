//! The rule sets that an instance has: a flat folder for each, with a manifest.

mod debian;
mod write;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_seclang::Document;

use crate::archive::is_litter;
use crate::content::{self, Content};
use crate::layout::{self, PLUGIN_ENDINGS, SETUP};
use crate::{Catalogue, Error};

/// The library's folder, in the state folder.
pub const FOLDER: &str = "rule-sets";
/// The name of the release that Debian's `modsecurity-crs` package holds.
pub const BUILT_IN: &str = "debian";
const MANIFEST: &str = "manifest.json";
/// The format of the folders that this release writes.
const FORMAT: u32 = 1;
const LONGEST_NAME: usize = 64;
/// The CRS project mends no earlier one.
const OLDEST_SUPPORTED: u8 = 4;

/// What a rule set is.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RuleSetKind {
    /// A release of the CRS, for a policy's `rule_set`.
    Release,
    /// A plugin for CRS 4, for a policy's `plugins`.
    Plugin,
}

/// A stored rule set.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct RuleSet {
    /// What a policy calls it.
    pub name: String,
    /// A release or a plugin.
    pub kind: RuleSetKind,
    /// As its rules state it.
    pub version: Option<String>,
    /// How many it has.
    pub rules: usize,
    /// Whether it comes with the system, and so cannot be replaced or deleted.
    pub built_in: bool,
    /// Whether its makers no longer mend this version.
    pub past_support: bool,
    /// A SHA-256 of its files, which does not depend on how they were packed.
    pub digest: Option<String>,
    /// When it was imported.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub imported: Option<Timestamp>,
    /// Where from, if it was fetched.
    pub url: Option<String>,
}

/// The SecLang files of a rule set, each list in the order of loading.
#[derive(Clone, Debug, PartialEq)]
pub enum Files {
    /// Of a release.
    Release {
        /// 3 or 4.
        major: u8,
        /// Its `crs-setup.conf`.
        setup: PathBuf,
        /// Its rules.
        rules: Vec<PathBuf>,
    },
    /// Of a plugin.
    Plugin {
        /// What comes before the release's rules.
        before: Vec<PathBuf>,
        /// What comes after them.
        after: Vec<PathBuf>,
    },
}

impl Files {
    /// All of them, parsed.
    pub fn load(&self) -> Result<Document, Error> {
        let (first, second) = match self {
            Self::Release { setup, rules, .. } => (std::slice::from_ref(setup), rules),
            Self::Plugin { before, after } => (before.as_slice(), after),
        };
        let mut all = Document::default();
        for file in first.iter().chain(second) {
            all.directives.extend(weir_seclang::load(file)?.directives);
        }
        Ok(all)
    }

    /// What each rule says about itself.
    pub fn catalogue(&self) -> Result<Catalogue, Error> {
        Ok(Catalogue::of(&self.load()?))
    }
}

/// It names no file, so nothing in it can lead out of its folder.
#[derive(Deserialize, Serialize)]
struct Manifest {
    format: u32,
    kind: RuleSetKind,
    version: Option<String>,
    rules: usize,
    digest: String,
    imported: Timestamp,
    url: Option<String>,
}

/// Refuses what cannot be the name of a rule set, or of anything else that becomes a file.
pub fn check_name(name: &str) -> Result<(), Error> {
    match layout::is_plain(name) && name.len() <= LONGEST_NAME {
        true => Ok(()),
        false => Err(Error::unusable(format!(
            "a name has up to {LONGEST_NAME} letters, digits, dots, dashes and underscores, and \
             starts with a letter or a digit"
        ))),
    }
}

/// The rule sets of an instance. Any number may read while one writes.
pub struct Library {
    folder: PathBuf,
}

impl Library {
    /// The one in the folder `state`.
    pub fn new(state: &Path) -> Self {
        Self { folder: state.join(FOLDER) }
    }

    /// Those of all its rule sets, the built-in one first.
    pub fn names(&self) -> io::Result<Vec<String>> {
        let imported = self.imported()?.into_iter().filter(|name| name != BUILT_IN);
        Ok(debian::is_installed()
            .then(|| BUILT_IN.to_owned())
            .into_iter()
            .chain(imported)
            .collect())
    }

    /// None if it has none by this name.
    pub fn get(&self, name: &str) -> Result<Option<RuleSet>, Error> {
        if name == BUILT_IN {
            return debian::describe();
        }
        Ok(self.manifest(name)?.map(|it| RuleSet {
            name: name.to_owned(),
            built_in: false,
            past_support: it.kind == RuleSetKind::Release && is_past_support(it.version.as_deref()),
            digest: Some(it.digest),
            imported: Some(it.imported),
            kind: it.kind,
            version: it.version,
            rules: it.rules,
            url: it.url,
        }))
    }

    /// What a policy loads for this name.
    pub fn files(&self, name: &str) -> Result<Option<Files>, Error> {
        if name == BUILT_IN {
            return Ok(debian::files()?);
        }
        let Some(manifest) = self.manifest(name)? else { return Ok(None) };
        let folder = self.folder.join(name);
        let names = names_in(&folder)?;
        let ending_in = |ending: &'static str| {
            names.iter().filter(move |it| it.ends_with(ending) && *it != SETUP)
        };
        let [config, before, after] = PLUGIN_ENDINGS.map(ending_in);
        let path = |name| folder.join(name);
        Ok(Some(match manifest.kind {
            RuleSetKind::Release => Files::Release {
                major: (manifest.version.as_deref().and_then(content::major))
                    .ok_or_else(|| damaged(name, "it states no version"))?,
                setup: folder.join(SETUP),
                rules: ending_in(".conf").map(path).collect(),
            },
            RuleSetKind::Plugin => Files::Plugin {
                before: config.chain(before).map(path).collect(),
                after: after.map(path).collect(),
            },
        }))
    }

    /// Holds a library that came from elsewhere, as in a backup, to all that an import must meet.
    pub fn check(&self, is_trusted: bool) -> Result<(), Error> {
        self.imported()?.iter().try_for_each(|name| {
            let checked = self.check_one(name, is_trusted);
            checked.map_err(|error| Error::unusable(format!("rule set {name}: {error}")))
        })
    }

    fn check_one(&self, name: &str, is_trusted: bool) -> Result<(), Error> {
        check_name(name)?;
        let folder = self.folder.join(name);
        if name == BUILT_IN || !folder.symlink_metadata()?.is_dir() {
            return Err(Error::unusable("no import makes this"));
        }
        let (mut files, mut bytes) = (BTreeMap::new(), 0);
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            let file = entry.file_name().to_string_lossy().into_owned();
            if !entry.file_type()?.is_file() || !layout::is_plain(&file) {
                return Err(Error::unusable(format!("`{file}` is not a plain file")));
            }
            bytes += entry.metadata()?.len() as usize;
            content::check_size(files.len(), bytes)?;
            if file != MANIFEST {
                files.insert(file, fs::read(entry.path())?);
            }
        }
        let manifest = self.manifest(name)?.ok_or_else(|| Error::unusable("it has no manifest"))?;
        Content::check(manifest.kind, files, is_trusted).map(drop)
    }

    fn imported(&self) -> io::Result<Vec<String>> {
        let names = absent_as_none(names_in(&self.folder))?.unwrap_or_default();
        Ok(names.into_iter().filter(|name| !is_litter(name)).collect())
    }

    fn manifest(&self, name: &str) -> Result<Option<Manifest>, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        if check_name(name).is_err() {
            return Ok(None);
        }
        let file = self.folder.join(name).join(MANIFEST);
        let Some(json) = absent_as_none(fs::read(file))? else { return Ok(None) };
        match serde_json::from_slice(&json).map_err(|error| damaged(name, error))? {
            Versioned { format: FORMAT } => {
                serde_json::from_slice(&json).map_err(|error| damaged(name, error))
            }
            Versioned { format } => Err(Error::unusable(format!(
                "rule set {name} has format {format}, and this release of Weir knows {FORMAT}"
            ))),
        }
    }
}

fn is_past_support(version: Option<&str>) -> bool {
    version.and_then(content::major).is_some_and(|major| major < OLDEST_SUPPORTED)
}

fn damaged(name: &str, cause: impl std::fmt::Display) -> Error {
    Error::unusable(format!("rule set {name} is damaged; import it again: {cause}"))
}

/// In byte order, which is that of loading.
fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into());
    let mut names = fs::read_dir(folder)?.map(name).collect::<io::Result<Vec<String>>>()?;
    names.sort();
    Ok(names)
}

fn absent_as_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
