//! Checks the appliance's own settings. Their texts go into root's files as they are.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use super::{Field, forms};
use crate::{Config, Interface, InterfaceAddress, InterfaceRole, Invalid, System};

impl System {
    /// Finds the first field that no machine could use.
    pub fn validate(&self) -> Result<(), Invalid> {
        let at = Field::default().key("system");
        at.key("hostname").text(Some(&self.hostname), forms::own_name)?;
        self.profile().map_err(|problem| at.key("hardware_profile").invalid(problem))?;
        at.key("ntp").texts(&self.ntp, forms::server)?;
        at.key("ssh_keys").texts(&self.ssh_keys, forms::ssh_key)?;
        if let Some(snmp) = &self.snmp {
            let at = at.key("snmp");
            at.key("user").text(Some(&snmp.user), forms::snmp_user)?;
            at.key("location").text(snmp.location.as_deref(), forms::line)?;
            at.key("contact").text(snmp.contact.as_deref(), forms::line)?;
        }

        let mut taken = BTreeSet::new();
        for (at, interface) in at.key("interfaces").items(&self.interfaces) {
            interface.validate_link(&at, self, &mut taken)?;
            interface.validate_addresses(&at, &mut taken)?;
        }
        at.key("interfaces").require(
            self.with_role(InterfaceRole::Management).any(|it| it.dhcp || !it.addresses.is_empty()),
            "one must have the role `management`, and an address or `dhcp`",
        )?;

        for (at, route) in at.key("routes").items(&self.routes) {
            let name = route.interface.escape_debug();
            let found = self.interface(&route.interface).filter(|it| it.role.is_some());
            let missing = format!("no interface with a role is named `{name}`");
            let interface = found.ok_or_else(|| at.key("interface").invalid(missing))?;
            let is_alike = route.to.0.addr().is_ipv4() == route.via.is_ipv4();
            at.key("via").require(is_alike, "it must be of the same IP version as `to`")?;
            interface.validate_router(&at.key("via"), route.via)?;
        }
        Ok(())
    }

    /// A site on such a port would be out of its clients' reach.
    pub(super) fn validate_listeners(config: &Config) -> Result<(), Invalid> {
        for (name, site) in &config.sites {
            for (at, listener) in Field::site(name).key("listeners").items(&site.listeners) {
                let port = listener.address.port();
                at.key("address").require(
                    !Self::TCP_PORTS.contains(&port),
                    format_args!("port {port} is the appliance's own"),
                )?;
            }
        }
        Ok(())
    }
}

/// `taken` has what earlier interfaces have claimed, in words.
fn claim(at: &Field, what: String, taken: &mut BTreeSet<String>) -> Result<(), Invalid> {
    at.require(taken.insert(what.clone()), format_args!("{what} is in use already"))
}

impl Interface {
    fn validate_link(
        &self,
        at: &Field,
        system: &System,
        taken: &mut BTreeSet<String>,
    ) -> Result<(), Invalid> {
        at.key("name").text(Some(&self.name), forms::interface)?;
        claim(&at.key("name"), self.name.clone(), taken)?;
        at.require(self.vlan.is_none() || self.bond.is_none(), "it is a VLAN or a bond, not both")?;
        if let Some(bond) = &self.bond {
            let at = at.key("bond").key("ports");
            at.require(!bond.ports.is_empty(), "name at least one")?;
            at.texts(&bond.ports, forms::interface)?;
            at.items(&bond.ports).try_for_each(|(at, port)| claim(&at, port.clone(), taken))?;
        }
        if let Some(vlan) = &self.vlan {
            let (id, parent) = (at.key("vlan").key("id"), at.key("vlan").key("parent"));
            parent.text(Some(&vlan.parent), forms::interface)?;
            let is_vlan = system.interface(&vlan.parent).is_some_and(|it| it.vlan.is_some());
            let mut bonded = system.interfaces.iter().flat_map(|it| &it.bond);
            let is_bonded = bonded.any(|bond| bond.ports.contains(&vlan.parent));
            parent.require(!is_vlan && !is_bonded, "it must be a bond, or a port in none")?;
            id.within(vlan.id, 1..=4094)?;
            claim(&id, format!("VLAN {} on {}", vlan.id, vlan.parent), taken)?;
        }
        Ok(())
    }

    fn validate_addresses(&self, at: &Field, taken: &mut BTreeSet<String>) -> Result<(), Invalid> {
        let has_address = self.dhcp || !self.addresses.is_empty();
        at.key("role")
            .require(self.role.is_some() || !has_address, "with an address it needs one")?;
        for (at, InterfaceAddress(net)) in at.key("addresses").items(&self.addresses) {
            at.require(is_for_a_host(net), format_args!("no host can have the address {net}"))?;
            claim(&at, net.addr().to_string(), taken)?;
        }
        let mut versions = BTreeSet::new();
        for (at, &gateway) in at.key("gateways").items(&self.gateways) {
            at.require(versions.insert(gateway.is_ipv4()), "one for each IP version is the most")?;
            self.validate_router(&at, gateway)?;
        }
        Ok(())
    }

    fn validate_router(&self, at: &Field, router: IpAddr) -> Result<(), Invalid> {
        let is_own = self.addresses.iter().any(|it| it.0.addr() == router);
        at.require(!is_own, format_args!("{router} is the interface's own address"))?;
        let is_on_link = self.addresses.iter().any(|it| it.0.contains(&router))
            || matches!(router, IpAddr::V6(it) if it.is_unicast_link_local());
        at.require(
            is_on_link || self.dhcp,
            format_args!("{router} is in no network of {}", self.name),
        )
    }
}

fn is_for_a_host(net: &IpNet) -> bool {
    let address = net.addr();
    let is_reserved = address.is_ipv4()
        && net.prefix_len() < 31
        && [net.network(), net.broadcast()].contains(&address);
    let is_special = address.is_loopback() || address.is_multicast() || address.is_unspecified();
    !is_reserved && !is_special && net.prefix_len() > 0
}
