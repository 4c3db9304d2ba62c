//! What the types alone cannot check.

mod field;
mod filter;
mod forms;
mod listeners;
mod policy;
mod service;
mod site;
mod system;
#[cfg(test)]
mod tests;

pub use self::field::Field;
use crate::{Config, Invalid, System, VERSION};

/// nginx has room for 1,024 processes, and a reload runs the old workers beside the new.
const MAX_WORKERS: u16 = 512;

impl Config {
    /// Finds the first field that cannot be served on any machine.
    pub fn validate(&self) -> Result<(), Invalid> {
        let top = Field::default();
        top.key("version")
            .require(self.version == VERSION, format_args!("it must be {VERSION}"))?;
        let fits = self.workers.is_none_or(|workers| workers.get() <= MAX_WORKERS);
        top.key("workers").require(fits, format_args!("at most {MAX_WORKERS} are possible"))?;
        self.learner.validate(&top.key("learner"))?;
        self.events.validate(&top.key("events"))?;
        self.acme.iter().try_for_each(|acme| acme.validate(&top.key("acme")))?;

        for (name, policy) in &self.policies {
            let field = Field::policy(name);
            field.text(Some(name), forms::name)?;
            policy.validate(&field)?;
        }
        for (name, site) in &self.sites {
            let field = Field::site(name);
            field.text(Some(name), forms::name)?;
            site.validate(&field, self)?;
        }
        self.filter.validate(&top.key("filter"), self)?;
        if let Some(system) = &self.system {
            system.validate()?;
            System::validate_listeners(self)?;
        }
        listeners::validate_sharing(self)
    }
}
