//! How the flags of `weir run` become part of the stored configuration.
//!
//! A flag counts when it differs from that of the last start. So the same command line can start
//! an instance again and again without undoing what was changed through the API meanwhile.

use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use weir_config::{Config, Origin, Site};
use weir_engine::scoring::ScoreMode;
use weir_loader::{Blocking, EngineKind, Pruning, Stack};

/// Of the site of `--listen`, and of its policy.
pub const NAME: &str = "default";

#[derive(Default, Deserialize, Serialize)]
pub struct Flags {
    pub site: Option<SiteFlags>,
    pub workers: Option<NonZeroU16>,
    pub window: Option<NonZeroU32>,
    pub verify: Option<u8>,
}

#[derive(PartialEq, Deserialize, Serialize)]
pub struct SiteFlags {
    pub listen: SocketAddr,
    pub upstream: Origin,
    pub rules: Option<PathBuf>,
    pub engine: EngineKind,
    pub blocking: Blocking,
    pub pruning: Pruning,
    pub stack: Stack,
    pub attack_score: Option<ScoreMode>,
}

impl Flags {
    /// `config` with the flags that differ from the `last`.
    pub fn overlay(&self, last: &Self, config: &Config) -> Config {
        let mut config = config.clone();
        if let Some(workers) = self.workers.filter(|_| self.workers != last.workers) {
            config.workers = Some(workers);
        }
        if let Some(window) = self.window.filter(|_| self.window != last.window) {
            config.learner.window_seconds = window;
        }
        if let Some(percent) = self.verify.filter(|_| self.verify != last.verify) {
            config.learner.verifier_percent = percent;
        }
        if let Some(site) = self.site.as_ref().filter(|_| self.site != last.site) {
            site.overlay(last.site.as_ref(), &mut config);
        }
        config
    }
}

impl SiteFlags {
    fn overlay(&self, last: Option<&Self>, config: &mut Config) {
        let last =
            last.filter(|_| config.sites.contains_key(NAME) && config.policies.contains_key(NAME));
        let differs =
            |is_same: fn(&Self, &Self) -> bool| last.is_none_or(|last| !is_same(self, last));

        let fresh = Site::new(self.listen, self.upstream.clone(), NAME.to_owned());
        let site = config.sites.entry(NAME.to_owned()).or_insert_with(|| fresh.clone());
        if differs(|a, b| a.listen == b.listen) {
            site.listeners[0].address = self.listen;
        }
        if differs(|a, b| a.upstream == b.upstream) {
            site.origins = fresh.origins;
        }

        let policy = config.policies.entry(NAME.to_owned()).or_default();
        if differs(|a, b| a.rules == b.rules) {
            (site.policy, policy.rule_file) = (fresh.policy, self.rules.clone());
        }
        if differs(|a, b| a.engine == b.engine) {
            policy.engine = self.engine;
        }
        if differs(|a, b| a.blocking == b.blocking) {
            policy.blocking = self.blocking;
        }
        if let Some(mode) =
            self.attack_score.filter(|_| differs(|a, b| a.attack_score == b.attack_score))
        {
            policy.attack_score.mode = mode;
        }
        if differs(|a, b| (a.pruning, &a.stack) == (b.pruning, &b.stack)) {
            policy.pruning = self.pruning;
            Stack { without: policy.without, static_paths: policy.static_paths } =
                self.stack.clone();
        }
    }
}
