//! The configuration that an instance starts with.

use std::collections::{BTreeMap, BTreeSet};

use std::path::PathBuf;

use anyhow::bail;
use weir_config::{Config, Invalid};
use weir_loader::EngineKind;
use weir_server::{Problem, Setup, Stage, check_addresses};
use weir_store::{NewRevision, Revision, Store};

use super::flags::{self, Flags};
use super::say;

/// The store's name for the flags of the last start.
const LAST_FLAGS: &str = "flags";

/// The stored configuration, with the flags laid over it.
pub struct Boot {
    flags: Flags,
    stored: Option<(Revision, Config)>,
    config: Config,
}

/// What nginx is to serve first.
pub struct Start {
    pub folder: PathBuf,
    pub config: Config,
    /// What each policy that is not off gets.
    pub engines: BTreeMap<String, EngineKind>,
}

impl Boot {
    pub fn plan(store: &Store, flags: Flags) -> anyhow::Result<Self> {
        let last = store.setting(LAST_FLAGS)?.and_then(|text| serde_json::from_str(&text).ok());
        let stored = store.latest_revision()?;
        let base = stored.as_ref().map(|(_, config)| config.clone()).unwrap_or_default();
        let config = flags.overlay(&last.unwrap_or_default(), &base);
        config.validate()?;
        Ok(Self { flags, stored, config })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Renders and compiles it, and only then stores what the flags have changed.
    ///
    /// What could be served yesterday may not be today: a port is taken, or a name does not resolve.
    /// Such a site is left out, so that the others and the API come up. The API raises the alarm, and
    /// keeps trying. Only a fault in what the command line asks for ends the start.
    pub fn stage(self, setup: &Setup, store: &Store) -> anyhow::Result<Start> {
        let mut config = self.config.clone();
        let start = loop {
            let problem = match stage(&config, Stage { setup, store }) {
                Ok(start) => break start,
                Err(problem) => problem,
            };
            let sites = config.sites.len();
            let is_smaller = leave_out(&mut config, problem.invalid.as_deref());
            if !is_smaller
                || self.flags.site.is_some()
                    && sites > config.sites.len()
                    && !config.sites.contains_key(flags::NAME)
            {
                bail!("{}", in_terms_of_flags(&problem));
            }
            say(format_args!("warning: left out for now: {problem}"));
        };
        self.record(store)?;
        Ok(start)
    }

    fn record(&self, store: &Store) -> anyhow::Result<()> {
        let Self { flags, stored, config } = self;
        if stored.as_ref().is_none_or(|(_, stored)| stored != config) {
            let unconfirmed = stored.as_ref().and_then(|(revision, _)| revision.unconfirmed);
            let comment = "from the flags of weir run";
            store.add_revision(&NewRevision { config, author: "weir", comment, unconfirmed })?;
        }
        // Nothing is written in an ordinary start, which so works on a full disk.
        let text = serde_json::to_string(flags)?;
        if store.setting(LAST_FLAGS)?.as_ref() != Some(&text) {
            store.set_setting(LAST_FLAGS, &text)?;
        }
        let overruled =
            weir_config::diff(&flags.overlay(&Flags::default(), config), config).changes;
        if !overruled.is_empty() {
            let fields: Vec<_> = overruled.into_iter().map(|change| change.field).collect();
            let fields = fields.join(", ");
            say(format_args!(
                "warning: changed through the API, so not as the flags say: {fields}"
            ));
        }
        Ok(())
    }
}

fn stage(config: &Config, stage: Stage<'_>) -> Result<Start, Problem> {
    check_addresses(config, &BTreeSet::new())?;
    let staged = stage.render(config)?;
    let compiled = staged.compile()?;
    compiled.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    staged.set_served(true);
    Ok(Start { folder: staged.folder.clone(), config: config.clone(), engines: compiled.engines })
}

/// Takes out the site or the policy that is at fault, or all if none is. Returns whether there was
/// anything to take out.
fn leave_out(config: &mut Config, fault: Option<&Invalid>) -> bool {
    let is_in = |table: &str, name: &str| {
        let rest = fault.and_then(|it| it.field.strip_prefix(&format!("{table}.{name}")));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let size = |config: &Config| config.sites.len() + config.policies.len();
    let before = size(config);
    config.sites.retain(|name, site| !is_in("sites", name) && !is_in("policies", &site.policy));
    config.policies.retain(|name, _| !is_in("policies", name));
    if size(config) == before {
        config.sites.clear();
        config.policies.clear();
    }
    before > 0
}

/// One who gave flags has written no fields.
fn in_terms_of_flags(problem: &Problem) -> &str {
    let is_of_flags = |it: &&Invalid| it.field.split('.').nth(1) == Some(flags::NAME);
    problem.invalid.as_deref().filter(is_of_flags).map_or(&problem.detail, |it| &it.problem)
}
