//! Checks the packet filter, and when a policy bans.

use super::{Field, forms};
use crate::{Banning, Config, Filter, Invalid};

/// The filter has room for one more, which is the API's.
const MOST_MANAGEMENT_PORTS: usize = 7;

impl Filter {
    pub(super) fn validate(&self, at: &Field, config: &Config) -> Result<(), Invalid> {
        at.allowed_and_denied("lists", &self.allow_lists, &self.deny_lists, forms::reference)?;
        at.allowed_and_denied(
            "countries",
            &self.allow_countries,
            &self.deny_countries,
            forms::country,
        )?;
        let at = at.key("management_ports");
        let fits = self.management_ports.len() <= MOST_MANAGEMENT_PORTS;
        at.require(fits, format_args!("at most {MOST_MANAGEMENT_PORTS} are possible"))?;
        for (at, &port) in at.items(&self.management_ports) {
            at.within(port, 1..=u16::MAX)?;
            for (name, site) in &config.sites {
                at.require(
                    site.listeners.iter().all(|it| it.address.port() != port),
                    format_args!(
                        "the site `{name}` listens on port {port}, and would go unfiltered"
                    ),
                )?;
            }
        }
        Ok(())
    }
}

impl Banning {
    pub(super) fn validate(&self, at: &Field) -> Result<(), Invalid> {
        for (key, tolerance) in [("blocked", self.blocked), ("rate", self.rate)] {
            let Some(tolerance) = tolerance else { continue };
            at.key(key).key("requests").within(tolerance.requests, 1..=u32::MAX)?;
            at.key(key).key("seconds").within(tolerance.seconds, 1..=u32::MAX)?;
        }
        at.key("seconds").within(self.seconds, 1..=Self::MOST_SECONDS)?;
        at.key("longest_seconds").within(self.longest_seconds, self.seconds..=Self::MOST_SECONDS)
    }
}
