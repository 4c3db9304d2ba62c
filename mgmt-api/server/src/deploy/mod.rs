//! Changes as transactions.
//!
//! The store says which configuration is in force. A change is staged, compiled, tested and served
//! first, and only then stored, in one SQLite transaction. So whenever this process is killed, the
//! store holds the old or the new one whole, and the next process has nginx serve that.

mod addresses;
mod confinement;
mod keeper;
mod stage;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use tokio::sync::watch;
use weir_config::{Config, Mode, Resources};
use weir_loader::Source;
use weir_store::{Confirmation, NewRevision, Revision, Store};
use weir_tuning::Regime;

pub use self::addresses::check_addresses;
pub use self::keeper::keep_in_force;
pub use self::stage::{CURRENT, Manifest, Stage, Staged};
use crate::{Host, Problem, Setup, filter, system};

/// How long a change of the network waits to be confirmed, unless it says otherwise.
const NETWORK_TRIAL_SECONDS: u32 = 120;

/// The configuration in force.
#[derive(Clone)]
pub struct Deployed {
    pub revision: Revision,
    pub config: Arc<Config>,
    /// For each policy that is not off, what loads its rules. The files last as long as this does.
    pub policies: BTreeMap<String, Source>,
    /// None while nginx serves something else.
    staged: Option<Arc<Staged>>,
}

impl Deployed {
    fn new(revision: Revision, config: Arc<Config>, staged: Option<Staged>) -> Self {
        let policies = staged.as_ref().map(|it| it.policies.clone()).unwrap_or_default();
        Self { revision, config, policies, staged: staged.map(Arc::new) }
    }

    pub fn is_served(&self) -> bool {
        self.staged.is_some()
    }

    /// The terms of its trial, if that has ended without a confirmation.
    pub fn missed_confirmation(&self) -> Option<Confirmation> {
        self.revision.unconfirmed.filter(|it| it.deadline <= Timestamp::now())
    }

    /// Whether `config` is the same to nginx.
    fn differs_only_in_system(&self, config: &Config) -> bool {
        config.system != self.config.system
            && Config { system: self.config.system.clone(), ..config.clone() } == *self.config
    }

    /// The policy of this name, with what loads its rules.
    pub fn regime(&self, name: &str) -> Result<Regime, Problem> {
        let policy = self.config.policies.get(name).ok_or_else(|| Problem::no_policy(name))?;
        let source = self.policies.get(name).cloned();
        if source.is_none() && policy.mode != Mode::Off {
            return Err(Problem::conflict("the revision in force is not served: see the alarms"));
        }
        Ok(Regime { policy: policy.clone(), source })
    }
}

/// All about a change but its content.
#[derive(Clone, Debug, Default)]
pub struct Change {
    pub author: String,
    pub comment: String,
    /// The revision that it was made from, which must still be in force.
    pub base: Option<u32>,
    /// It is reverted unless confirmed within this many seconds.
    pub confirm_seconds: Option<u32>,
    /// Whether it may take the place of a revision that awaits confirmation, as a rollback does.
    pub ends_trial: bool,
}

/// What a change came to.
pub struct Applied {
    pub before: Arc<Deployed>,
    /// The same revision, if there was nothing to change.
    pub after: Arc<Deployed>,
    pub warnings: Vec<String>,
}

impl Applied {
    pub fn changed(&self) -> bool {
        self.before.revision.number != self.after.revision.number
    }
}

/// All its methods but `current` and `watch` block.
pub struct Deployer {
    setup: Setup,
    store: Arc<Store>,
    host: Arc<dyn Host>,
    current: watch::Sender<Arc<Deployed>>,
    turn: Mutex<()>,
}

/// The right to change what is served. Hold it too while changing what a configuration names.
pub struct Turn<'a> {
    deployer: &'a Deployer,
    _held: MutexGuard<'a, ()>,
}

impl Deployer {
    pub fn open(setup: Setup, store: Arc<Store>, host: Arc<dyn Host>) -> Result<Self, Problem> {
        let latest = store.latest_revision()?;
        let (revision, config) =
            latest.ok_or_else(|| Problem::internal("the store has no revision"))?;
        let staged = Stage { setup: &setup, store: &store }.served(&config);
        let current =
            watch::Sender::new(Arc::new(Deployed::new(revision, Arc::new(config), staged)));
        Ok(Self { setup, store, host, current, turn: Mutex::default() })
    }

    pub fn current(&self) -> Arc<Deployed> {
        self.current.borrow().clone()
    }

    /// Tells of each change.
    pub fn watch(&self) -> watch::Receiver<Arc<Deployed>> {
        self.current.subscribe()
    }

    /// Validates and renders a configuration from the API, without compiling it.
    pub fn stage(&self, config: &Config) -> Result<Staged, Problem> {
        self.admit(self.own_stage(), config)?;
        self.render(config)
    }

    /// Goes through all steps of a change but the last. Returns its warnings.
    pub fn check(&self, config: &Config) -> Result<Vec<String>, Problem> {
        self.check_in(self.own_stage(), config)
    }

    /// The same with the certificates and rule sets of another stage.
    pub fn check_in(&self, stage: Stage<'_>, config: &Config) -> Result<Vec<String>, Problem> {
        self.admit(stage, config)?;
        self.test(config, &stage.render(config)?)
    }

    /// Waits for any change that is under way.
    pub fn turn(&self) -> Turn<'_> {
        Turn { deployer: self, _held: self.turn.lock().unwrap_or_else(PoisonError::into_inner) }
    }

    fn own_stage(&self) -> Stage<'_> {
        Stage { setup: &self.setup, store: &self.store }
    }

    fn render(&self, config: &Config) -> Result<Staged, Problem> {
        self.own_stage().render(config)
    }

    /// What only a change must pass. At a start, a list that has gone must keep no site down.
    fn admit(&self, stage: Stage<'_>, config: &Config) -> Result<(), Problem> {
        config.validate()?;
        filter::check(config, &stage.store.address_lists()?, stage.setup)?;
        system::check(config, &self.current().config, &self.setup)?;
        if !self.setup.trusts_rules {
            confinement::check(config, &self.current().config)?;
        }
        Ok(())
    }

    fn test(&self, config: &Config, staged: &Staged) -> Result<Vec<String>, Problem> {
        let served = Manifest::read(&self.setup.run_dir.join(CURRENT))?;
        check_addresses(config, &served.listeners)?;
        let warnings = staged.compile()?.warnings;
        self.host.test(&staged.folder).map_err(Problem::unusable)?;
        Ok(warnings)
    }
}

impl Turn<'_> {
    /// Puts in force what `edit` makes of the configuration in force.
    pub fn apply(
        &self,
        change: &Change,
        edit: impl FnOnce(&mut Config) -> Result<(), Problem>,
    ) -> Result<Applied, Problem> {
        let before = self.deployer.current();
        let Revision { number, unconfirmed, .. } = before.revision;
        if let Some(base) = change.base.filter(|&base| base != number) {
            let detail =
                format!("the change was made from revision {base}, and {number} is in force");
            return Err(Problem::new(StatusCode::PRECONDITION_FAILED, detail));
        }
        let mut config = Config::clone(&before.config);
        edit(&mut config)?;
        if config == *before.config && !(change.ends_trial && unconfirmed.is_some()) {
            return Ok(Applied { after: before.clone(), before, warnings: Vec::new() });
        }
        if unconfirmed.is_some() && change.confirm_seconds.is_none() && !change.ends_trial {
            let detail =
                format!("revision {number} awaits confirmation: confirm it or roll back first");
            return Err(Problem::conflict(detail));
        }

        let is_appliance = self.deployer.setup.helper.is_some();
        let trial = (is_appliance && self.may_cut_off(&config)?).then_some(NETWORK_TRIAL_SECONDS);
        let change =
            &Change { confirm_seconds: change.confirm_seconds.or(trial), ..change.clone() };

        let mut warnings = Vec::new();
        if !is_appliance && config.system.is_some() {
            warnings.push("system: it has no effect, for this instance is no appliance".to_owned());
        }
        if before.differs_only_in_system(&config) {
            config.validate()?;
            system::check(&config, &before.config, &self.deployer.setup)?;
            self.commit_system(change, config)?;
        } else {
            let staged = self.deployer.stage(&config)?;
            warnings.extend(self.deployer.test(&config, &staged)?);
            self.commit(change, config, staged)?;
        }
        Ok(Applied { before, after: self.deployer.current(), warnings })
    }

    /// Serves the configuration in force anew, after a change to something that it names.
    pub fn refresh(&self) -> Result<(), Problem> {
        let Deployed { revision, config, .. } = Deployed::clone(&self.deployer.current());
        let staged = self.deployer.render(&config)?;
        self.deployer.test(&config, &staged)?;
        self.activate(&staged)?;
        self.publish(Deployed::new(revision, config, Some(staged)));
        Ok(())
    }

    /// Whether the configuration in force could be served after `amend` to what it names.
    pub fn test_with(&self, amend: impl FnOnce(&mut Resources)) -> Result<(), Problem> {
        let config = &self.deployer.current().config;
        self.deployer.test(config, &self.deployer.own_stage().render_with(config, amend)?).map(drop)
    }

    /// Serves a revision that has been stored by other means. If that fails, the keeper goes on trying.
    pub fn adopt(&self, revision: Revision, config: Config) -> Result<(), Problem> {
        // The old files must last until nginx has left them.
        let old = self.deployer.current.send_replace(Arc::new(Deployed::new(
            revision,
            Arc::new(config),
            None,
        )));
        self.refresh()?;
        old.staged.iter().for_each(|old| old.set_served(false));
        Ok(())
    }

    /// What `users` finds in the configuration in force, and in the one that would return by itself.
    pub fn needs(&self, users: impl Fn(&Config) -> Vec<String>) -> Result<Vec<String>, Problem> {
        let current = self.deployer.current();
        let mut found = users(&current.config);
        if let Some(Confirmation { fallback, .. }) = current.revision.unconfirmed
            && let Some((_, config)) = self.deployer.store.revision(fallback)?
        {
            found
                .extend(users(&config).iter().map(|user| format!("{user} in revision {fallback}")));
        }
        Ok(found)
    }

    /// Keeps the revision in force from being reverted. Returns whether it would have been.
    pub fn confirm(&self, number: Option<u32>) -> Result<bool, Problem> {
        let mut current = Deployed::clone(&self.deployer.current());
        let Revision { number: in_force, ref comment, .. } = current.revision;
        if let Some(number) = number.filter(|&number| number != in_force) {
            let detail = format!("revision {number} is not in force; {in_force} is ({comment})");
            return Err(Problem::new(StatusCode::PRECONDITION_FAILED, detail));
        }
        let was_pending = current.revision.unconfirmed.take().is_some();
        if was_pending {
            self.deployer.store.confirm_revision(in_force)?;
            self.deployer.current.send_replace(Arc::new(current));
        }
        Ok(was_pending)
    }

    fn commit(&self, change: &Change, config: Config, staged: Staged) -> Result<(), Problem> {
        let before = self.deployer.current();
        self.activate(&staged)?;
        match self.record(change, &config) {
            Ok(revision) => {
                self.publish(Deployed::new(revision, Arc::new(config), Some(staged)));
                Ok(())
            }
            Err(error) => {
                match before.staged.as_deref().map(|old| self.activate(old)) {
                    Some(Ok(())) => staged.set_served(false),
                    // The keeper goes on trying.
                    _ => self.publish(Deployed::new(
                        before.revision.clone(),
                        before.config.clone(),
                        None,
                    )),
                }
                Err(error.into())
            }
        }
    }

    /// Whether `config` has another network than the last that was confirmed.
    fn may_cut_off(&self, config: &Config) -> Result<bool, Problem> {
        let current = self.deployer.current();
        let proven = match current.revision.unconfirmed {
            Some(trial) => {
                self.deployer.store.revision(trial.fallback)?.and_then(|(_, it)| it.system)
            }
            None => current.config.system.clone(),
        };
        Ok(proven.zip(config.system.as_ref()).is_some_and(|(old, new)| old.has_other_network(new)))
    }

    /// It leaves nginx alone, so a network can be mended while the sites cannot be served.
    fn commit_system(&self, change: &Change, config: Config) -> Result<(), Problem> {
        let (revision, before) = (self.record(change, &config)?, self.deployer.current());
        let after = Deployed { revision, config: Arc::new(config), ..Deployed::clone(&before) };
        self.deployer.current.send_replace(Arc::new(after));
        Ok(())
    }

    fn record(&self, change: &Change, config: &Config) -> Result<Revision, weir_store::Error> {
        let before = self.deployer.current();
        let unconfirmed = change.confirm_seconds.map(|seconds| Confirmation {
            deadline: Timestamp::now() + SignedDuration::from_secs(seconds.into()),
            // A second trial falls back past the first.
            fallback: before.revision.unconfirmed.map_or(before.revision.number, |it| it.fallback),
        });
        let Change { author, comment, .. } = change;
        let new = NewRevision { config, author, comment, unconfirmed };
        self.deployer.store.add_revision(&new)
    }

    fn activate(&self, staged: &Staged) -> Result<(), Problem> {
        self.deployer.host.activate(&staged.folder).map_err(Problem::unusable)?;
        staged.set_served(true);
        Ok(())
    }

    fn publish(&self, deployed: Deployed) {
        let old = self.deployer.current.send_replace(Arc::new(deployed));
        old.staged.iter().for_each(|old| old.set_served(false));
    }
}
