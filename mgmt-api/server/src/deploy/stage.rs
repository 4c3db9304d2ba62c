//! Turns a configuration into a folder of files that nginx can serve, beside those that it does.

use std::collections::BTreeMap;
use std::io::Write;
use std::num::NonZeroU16;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use weir_config::{Config, Invalid, Learner, Rendered, Resources};
use weir_loader::{EngineKind, Options, Source};
use weir_store::Store;

use super::addresses::{Addresses, listeners};
use crate::{Problem, Setup, resources};

/// The link, in the run folder, to the folder that nginx serves.
pub const CURRENT: &str = "current";
const PREFIX: &str = "generation-";
const MANIFEST: &str = "manifest.json";
/// An operator did not write the package's files, and cannot mend them.
const PACKAGED_RULES: &str = "/usr/share/modsecurity-crs";

/// What the services need to know about a staged configuration.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Manifest {
    /// The configuration's.
    pub workers: Option<NonZeroU16>,
    /// The configuration's.
    pub learner: Learner,
    /// Where all its sites listen.
    pub listeners: Addresses,
    /// The rules of each site that is inspected.
    pub sites: BTreeMap<String, Source>,
}

impl Manifest {
    /// That of a staged folder.
    pub fn read(folder: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(folder.join(MANIFEST))?)?)
    }
}

/// Where configurations are staged.
#[derive(Clone, Copy)]
pub struct Stage<'a> {
    /// The instance.
    pub setup: &'a Setup,
    /// Has the certificates.
    pub store: &'a Store,
}

/// A rendered configuration. Its folder goes when it is dropped, unless nginx serves that.
pub struct Staged {
    /// Holds its files.
    pub folder: PathBuf,
    /// For each policy that is not off, what loads its rules as nginx does.
    pub policies: BTreeMap<String, Source>,
    fields: BTreeMap<PathBuf, String>,
    is_served: AtomicBool,
}

/// What loading a configuration's rules has shown.
#[derive(Debug, Default)]
pub struct Compiled {
    /// The engine that each policy gets.
    pub engines: BTreeMap<String, EngineKind>,
    /// One line each.
    pub warnings: Vec<String>,
}

impl Stage<'_> {
    /// Validates and renders `config` into a new folder.
    pub fn render(self, config: &Config) -> Result<Staged, Problem> {
        self.render_with(config, |_| ())
    }

    /// The same, as if what is stored had been changed by `amend`.
    pub(super) fn render_with(
        self,
        config: &Config,
        amend: impl FnOnce(&mut Resources),
    ) -> Result<Staged, Problem> {
        let folder = TempDir::with_prefix_in(PREFIX, &self.setup.run_dir)?;
        let (files, staged) = self.files(config, folder.path().to_owned(), amend)?;
        let _ = folder.keep();
        for (name, content) in files {
            // A key is for the folder's group alone, which is nginx's.
            let mode =
                self.setup.mode_of_rules() & if name.ends_with(".pem") { 0o770 } else { 0o777 };
            let mut options = fs::File::options();
            let mut file =
                options.write(true).create_new(true).mode(mode).open(staged.folder.join(name))?;
            file.write_all(&content)?;
        }
        Ok(staged)
    }

    /// What nginx serves, if that is `config`. Removes the folders that an earlier process left.
    pub(super) fn served(self, config: &Config) -> Option<Staged> {
        let run_dir = &self.setup.run_dir;
        let folder = run_dir.join(fs::read_link(run_dir.join(CURRENT)).ok()?);
        for entry in fs::read_dir(run_dir).ok()?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX) && entry.path() != folder {
                // What cannot be removed is not in the way.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let (files, staged) = self.files(config, folder, |_| ()).ok()?;
        staged.set_served(true);
        let is_there = |(name, content): (&String, &Vec<u8>)| {
            fs::read(staged.folder.join(name)).is_ok_and(|found| found == *content)
        };
        files.iter().all(is_there).then_some(staged)
    }

    fn files(
        self,
        config: &Config,
        folder: PathBuf,
        amend: impl FnOnce(&mut Resources),
    ) -> Result<(BTreeMap<String, Vec<u8>>, Staged), Problem> {
        let Setup { state, machine, most_workers, .. } = self.setup;
        config.validate()?;
        if config.workers.is_some_and(|workers| workers.get() > *most_workers) {
            let remedy = match self.setup.helper {
                Some(_) => "the hardware profile decides that",
                None => "start Weir with --workers for more",
            };
            let problem = format!("this machine has room for {most_workers}; {remedy}");
            return Err(Invalid::new("workers", problem).into());
        }
        let mut resources = resources::gather(self.store, state, config)?;
        amend(&mut resources);
        let Rendered { files: texts, models: mut files, policies, fields } =
            weir_config::render(config, machine, &resources, &folder)?;
        files.extend(texts.into_iter().map(|(name, text)| (name, text.into_bytes())));
        let sites = (config.sites.iter())
            .filter_map(|(name, site)| Some((name.clone(), policies.get(&site.policy)?.clone())));
        let manifest = Manifest {
            workers: config.workers,
            learner: config.learner.clone(),
            listeners: listeners(config),
            sites: sites.collect(),
        };
        files.insert(MANIFEST.to_owned(), serde_json::to_vec(&manifest).map_err(io::Error::from)?);
        Ok((files, Staged { folder, policies, fields, is_served: AtomicBool::new(false) }))
    }
}

impl Staged {
    /// Whether its folder outlasts it.
    pub fn set_served(&self, is_served: bool) {
        self.is_served.store(is_served, Ordering::Relaxed);
    }

    /// Loads each policy's rules. The matchers stay in the cache, where nginx finds them.
    pub fn compile(&self) -> Result<Compiled, Invalid> {
        let (mut compiled, mut shared) = (Compiled::default(), Vec::new());
        for (name, source) in &self.policies {
            // The persistent collections are nginx's alone.
            let options = Options { state_dir: None, ..source.options.clone() };
            let loaded = weir_loader::load(source.kind, &source.file, &options)
                .map_err(|error| self.blame(name, &error.to_string()))?;
            compiled.engines.insert(name.clone(), loaded.kind);
            for warning in loaded.warnings.iter().filter(|it| !it.starts_with(PACKAGED_RULES)) {
                compiled.warnings.push(describe(&self.blame(name, warning)));
            }
            // While a core lives, the policies that follow can share it.
            shared.extend(Some(loaded.engine).filter(|_| loaded.kind == EngineKind::Core));
        }
        Ok(compiled)
    }

    /// Turns a message that starts with `FILE:LINE:COLUMN` into one about that file's field.
    fn blame(&self, policy: &str, message: &str) -> Invalid {
        let in_field = self.fields.iter().find_map(|(file, field)| {
            let mut parts = message.strip_prefix(file.to_str()?)?.strip_prefix(':')?.splitn(3, ':');
            let (line, column) = (parts.next()?.parse().ok(), parts.next()?.parse().ok());
            Some(Invalid { line, column, ..Invalid::new(field, parts.next()?.trim()) })
        });
        // The operator has never seen the files that are rendered.
        let rendered = self.folder.to_str().and_then(|folder| message.strip_prefix(folder));
        let message = rendered.and_then(|rest| rest.split_once(": ")).map_or(message, |(_, it)| it);
        in_field.unwrap_or_else(|| Invalid::new(format!("policies.{policy}"), message))
    }
}

fn describe(Invalid { field, problem, line, .. }: &Invalid) -> String {
    let place = line.map(|line| format!(", line {line}")).unwrap_or_default();
    format!("{field}{place}: {problem}")
}

impl Drop for Staged {
    fn drop(&mut self) {
        if !*self.is_served.get_mut() {
            // What stays goes with the run folder.
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}
