//! The lists of addresses and countries.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use weir_engine::operator::addresses::Addresses;

use crate::{Countries, Country, Error, Plan, Refusal};

/// What the lists say of a client that they do not refuse.
pub enum Standing {
    Allowed,
    Unlisted,
}

pub struct Lists {
    allow_addresses: Addresses,
    deny_addresses: Addresses,
    allow_countries: BTreeSet<Country>,
    deny_countries: BTreeSet<Country>,
    /// None without a list of countries.
    countries: Option<Countries>,
}

impl Lists {
    pub fn new(plan: &Plan) -> Result<Self, Error> {
        let codes =
            |list: &[String]| list.iter().map(|code| code.parse()).collect::<Result<_, _>>();
        let needs_database = !plan.allow_countries.is_empty() || !plan.deny_countries.is_empty();
        let database = || Countries::open(plan.countries.as_ref().ok_or(Error::NoDatabase)?);
        Ok(Self {
            allow_addresses: addresses(&plan.allow_addresses),
            deny_addresses: addresses(&plan.deny_addresses),
            allow_countries: codes(&plan.allow_countries)?,
            deny_countries: codes(&plan.deny_countries)?,
            countries: needs_database.then(database).transpose()?,
        })
    }

    /// An IPv4 client must come as such, not mapped to IPv6.
    pub fn standing(&self, client: IpAddr) -> Result<Standing, Refusal> {
        if self.allows(client) {
            return Ok(Standing::Allowed);
        }
        if self.deny_addresses.has(client) {
            return Err(Refusal::Address);
        }
        match self.countries.as_ref().and_then(|countries| countries.lookup(client)) {
            Some(country) if self.refuses(country) => Err(Refusal::Country(country)),
            _ => Ok(Standing::Unlisted),
        }
    }

    pub fn allows(&self, client: IpAddr) -> bool {
        self.allow_addresses.has(client)
    }

    fn refuses(&self, country: Country) -> bool {
        self.deny_countries.contains(&country)
            || !(self.allow_countries.is_empty() || self.allow_countries.contains(&country))
    }
}

fn addresses(list: &[IpNet]) -> Addresses {
    let mut set = Addresses::default();
    list.iter().for_each(|&prefix| set.add(as_ipv4(prefix).unwrap_or(prefix)));
    set
}

/// `192.0.2.0/24` for `::ffff:192.0.2.0/120`.
fn as_ipv4(prefix: IpNet) -> Option<IpNet> {
    let IpAddr::V6(address) = prefix.network() else { return None };
    IpNet::new(address.to_ipv4_mapped()?.into(), prefix.prefix_len().checked_sub(96)?).ok()
}
