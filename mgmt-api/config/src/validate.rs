//! What the types alone cannot check.

use weir_loader::{EngineKind, Pruning};

use crate::{Config, Invalid, Policy};

/// nginx has room for 1,024 processes, and a reload runs the old workers beside the new.
const MAX_WORKERS: u16 = 512;

impl Config {
    /// Finds the first field that cannot be served on any machine.
    pub fn validate(&self) -> Result<(), Invalid> {
        if self.workers.is_some_and(|workers| workers.get() > MAX_WORKERS) {
            return Err(Invalid::new("workers", format!("at most {MAX_WORKERS} are possible")));
        }
        for (name, site) in &self.sites {
            if site.listeners.iter().any(|it| it.address.port() == 0) {
                let field = format!("sites.{name}.listeners");
                return Err(Invalid::new(field, "the port must be from 1 to 65535"));
            }
            if !self.policies.contains_key(&site.policy) {
                let problem = format!("no policy is named `{}`", site.policy);
                return Err(Invalid::new(format!("sites.{name}.policy"), problem));
            }
        }
        self.policies.iter().try_for_each(|(name, policy)| policy.validate(name))
    }
}

impl Policy {
    fn validate(&self, name: &str) -> Result<(), Invalid> {
        let is_stack = self.pruning == Pruning::Stack;
        let problem = if is_stack && self.engine == EngineKind::Modsecurity {
            "the modsecurity engine takes the rules as they are, so it cannot be `stack`"
        } else if !(is_stack || self.without.is_empty() && self.static_paths.is_empty()) {
            "leaving out tags or static paths changes verdicts, so it must be `stack`"
        } else {
            return Ok(());
        };
        Err(Invalid::new(format!("policies.{name}.pruning"), problem))
    }
}
