//! What a configuration, with the lists and the countries that it names, means for the filter.

use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_config::{Config, FilterMode, Invalid, Network};
use weir_filter::{Range, Ranges, Rules, Source, list};
use weir_guard::{Countries, Country};
use weir_store::{AddressList, Store};

use super::exempt::{Groups, authorities, peers};
use super::names::Names;
use super::{Filter, lock};
use crate::resources::COUNTRIES_FILE;
use crate::{App, Problem, Setup};

/// Of all lists in use together. With the countries, the filter has room for their spans.
const MOST_ENTRIES: u64 = 2_000_000;
/// After a list could not be read.
const RETRY: Duration = Duration::from_secs(30);

pub struct Plan {
    pub rules: Arc<Rules>,
    /// What has had to be left out.
    pub faults: Vec<String>,
    unbannable: Groups,
    basis: Basis,
    made: Instant,
}

/// What a plan is made of: the revision, the stored lists, the inode of the countries' file, and
/// the addresses of the names.
#[derive(PartialEq)]
struct Basis(u32, Vec<AddressList>, Option<u64>, Names);

/// Whether all that the filter of `config` names is there, with `lists` as the stored ones.
pub fn check(config: &Config, lists: &[AddressList], setup: &Setup) -> Result<(), Invalid> {
    let (filter, mut entries) = (&config.filter, 0);
    for (key, names) in [("allow_lists", &filter.allow_lists), ("deny_lists", &filter.deny_lists)] {
        for (index, name) in names.iter().enumerate() {
            let invalid = |problem| Invalid::new(format!("filter.{key}[{index}]"), problem);
            let list = lists.iter().find(|it| it.name == *name);
            entries += u64::from(
                list.ok_or_else(|| invalid(format!("no address list is named `{name}`")))?.entries,
            );
            if entries > MOST_ENTRIES {
                return Err(invalid(format!(
                    "with {name} the lists in use have {entries} entries, and there is room for {MOST_ENTRIES}"
                )));
            }
        }
    }
    if filter.has_countries() && !setup.state.join(COUNTRIES_FILE).is_file() {
        let verb = if filter.deny_countries.is_empty() { "allow" } else { "deny" };
        let problem = "it needs a database of countries: upload one first";
        return Err(Invalid::new(format!("filter.{verb}_countries"), problem));
    }
    Ok(())
}

impl Filter {
    /// The plan for what is in force. To make a new one can take seconds.
    pub(super) fn fresh_plan(&self, app: &App) -> Result<Arc<Plan>, Problem> {
        let _turn = lock(&self.planning);
        let (deployed, last) = (app.deployer.current(), lock(&self.plan).clone());
        let countries = app.setup.state.join(COUNTRIES_FILE).metadata().ok().map(|it| it.ino());
        let names = self.directory.names(authorities(&deployed.config));
        let basis = Basis(deployed.revision.number, app.store.address_lists()?, countries, names);
        let is_due = |it: &Plan| !it.faults.is_empty() && it.made.elapsed() > RETRY;
        if let Some(last) = last.clone().filter(|it| it.basis == basis && !is_due(it)) {
            return Ok(last);
        }
        let mut plan = Plan::new(&deployed.config, app, basis)?;
        // The same rules are then not loaded again.
        if let Some(last) = last.filter(|last| last.rules == plan.rules) {
            plan.rules = last.rules.clone();
        }
        Ok(lock(&self.plan).insert(Arc::new(plan)).clone())
    }
}

impl Plan {
    fn new(config: &Config, app: &App, basis: Basis) -> Result<Self, Problem> {
        let (filter, mut faults) = (&config.filter, Vec::new());
        let mut unbannable = peers(config, &basis.3);
        unbannable.push((
            "in `filter.allow_addresses`".to_owned(),
            ranges(&filter.allow_addresses).collect(),
        ));
        // Without an allow list, the deny lists would drop whom it is there to spare.
        for name in &filter.allow_lists {
            unbannable.push((
                format!("on the allow list {name}"),
                read(&app.store, name)?.into_iter().collect(),
            ));
        }
        let allowed = unbannable.iter().flat_map(|(_, it)| it.as_slice()).copied().collect();
        for (name, policy) in &config.policies {
            let what = format!("in `allow_addresses` of the policy {name}");
            unbannable.push((what, ranges(&policy.allow_addresses).collect()));
        }

        let lists = filter.deny_lists.iter().map(|name| read(&app.store, name));
        let listed = lists.filter_map(|list| list.map_err(|it| faults.push(it.detail)).ok());
        let denied = listed.flatten().chain(ranges(&filter.deny_addresses)).collect();
        let countries = countries(filter, &app.setup).map_err(|it| faults.push(it.to_string()));
        let anywhere = |&port| SocketAddr::from((Ipv4Addr::UNSPECIFIED, port));
        let rules = Rules {
            detect: filter.mode == FilterMode::Detect,
            syns_per_second: filter.syns_per_second,
            packets_per_second: filter.packets_per_second,
            management: filter
                .management_ports
                .iter()
                .map(anywhere)
                .chain([app.setup.admin])
                .collect(),
            allowed,
            denied,
            countries: countries.unwrap_or_default(),
        };
        Ok(Self { rules: Arc::new(rules), faults, unbannable, basis, made: Instant::now() })
    }

    /// Why `source` is never banned, in words that follow "it is".
    pub fn exemption(&self, source: Source) -> Option<&str> {
        let has = |group: &Ranges| source.ranges().any(|it| group.overlaps(it));
        self.unbannable.iter().find(|(_, it)| has(it)).map(|(what, _)| &**what)
    }
}

fn ranges(networks: &[Network]) -> impl Iterator<Item = Range> {
    networks.iter().map(|it| it.0.into())
}

fn read(store: &Store, name: &str) -> Result<Vec<Range>, Problem> {
    let file = store
        .address_list(name)?
        .ok_or_else(|| Problem::internal(format!("the address list {name} is gone")))?;
    list::parse(&file)
        .map_err(|faults| Problem::internal(format!("the address list {name}: {faults}")))
}

fn countries(filter: &weir_config::Filter, setup: &Setup) -> Result<Ranges, weir_guard::Error> {
    if !filter.has_countries() {
        return Ok(Ranges::default());
    }
    let codes =
        |list: &[String]| list.iter().map(|it| it.parse()).collect::<Result<Vec<Country>, _>>();
    let (allowed, denied) = (codes(&filter.allow_countries)?, codes(&filter.deny_countries)?);
    let is_denied = |it| denied.contains(&it) || !(allowed.is_empty() || allowed.contains(&it));
    let database = Countries::open(&setup.state.join(COUNTRIES_FILE))?;
    Ok(database
        .networks()
        .filter(|&(_, country)| is_denied(country))
        .map(|(it, _)| it.into())
        .collect())
}
