//! What the workers enforce around a site's rules.

use weir_guard::Plan;

use crate::validate::Field;
use crate::{
    Exclusion, Invalid, Mode, Network, Policy, RateLimit, RateScope, Resources, Site, Tolerance,
};

/// The plan that the sites of the policy called `name` start from.
pub fn of_policy(name: &str, policy: &Policy, resources: &Resources) -> Result<Plan, Invalid> {
    let lists =
        [("allow_countries", &policy.allow_countries), ("deny_countries", &policy.deny_countries)];
    let countries = lists.iter().find(|(_, codes)| !codes.is_empty()).map(|(key, _)| {
        let problem = "it needs a database of countries: upload one first";
        resources.countries.clone().ok_or_else(|| Field::policy(name).key(key).invalid(problem))
    });
    let networks = |list: &[Network]| list.iter().map(|network| network.0).collect();
    let codes = |list: &[String]| list.iter().map(|code| code.to_ascii_uppercase()).collect();
    let tolerated = |tolerance: Option<Tolerance>| {
        let Tolerance { requests, seconds } = tolerance.filter(|_| policy.mode == Mode::Block)?;
        Some(weir_guard::Tolerance { requests, seconds })
    };
    Ok(Plan {
        detect: policy.mode == Mode::Detect,
        exclusions: policy.exclusions.iter().map(Into::into).collect(),
        allow_addresses: networks(&policy.allow_addresses),
        deny_addresses: networks(&policy.deny_addresses),
        allow_countries: codes(&policy.allow_countries),
        deny_countries: codes(&policy.deny_countries),
        countries: countries.transpose()?,
        rate_limits: policy.rate_limits.iter().map(Into::into).collect(),
        tolerated_blocks: tolerated(policy.ban.blocked),
        tolerated_requests: tolerated(policy.ban.rate),
        ..Plan::default()
    })
}

/// The content of a site's plan file.
pub fn write(site: &Site, of_policy: &Plan) -> Result<String, Invalid> {
    let plan = Plan { acme: site.acme, block_page: site.block_page.clone(), ..of_policy.clone() };
    serde_json::to_string(&plan).map_err(|error| Invalid::new("", error))
}

impl From<&Exclusion> for weir_engine::Exclusion {
    fn from(exclusion: &Exclusion) -> Self {
        let Exclusion { rules, tags, path, methods, targets, comment: _ } = exclusion.clone();
        let ids = rules.iter().map(|ids| ids.first..=ids.last).collect();
        Self { ids, tags, path, methods, targets }
    }
}

impl From<&RateLimit> for weir_guard::RateLimit {
    fn from(limit: &RateLimit) -> Self {
        let RateLimit { requests, seconds, path, methods, per } = limit.clone();
        let per = match per {
            RateScope::Client => weir_guard::RateScope::Client,
            RateScope::ClientAndPath => weir_guard::RateScope::ClientAndPath,
            RateScope::Path => weir_guard::RateScope::Path,
        };
        Self { requests, seconds, path, methods, per }
    }
}
