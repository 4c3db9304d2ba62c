//! The appliance's own settings: its network, its hardware profile, and the ways into it.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_hardware::{AUTO, Profile};

use super::Network;

/// The appliance's own settings. Only an admin can change them.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = SystemSettings)]
pub struct System {
    /// The machine's name.
    pub hostname: String,
    /// The name of a built-in profile, or the text of a profile's file. It applies from the next boot.
    pub hardware_profile: String,
    /// Name servers. Without any, those that DHCP gives.
    #[schema(value_type = Vec<String>)]
    pub dns: Vec<IpAddr>,
    /// Time servers. Without any, those that DHCP gives, or else Debian's pool.
    pub ntp: Vec<String>,
    /// Public keys that may open the console's menu over SSH, as the user `console`.
    pub ssh_keys: Vec<String>,
    /// Without it, there is no SNMP agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snmp: Option<Snmp>,
    /// A port that is not named here, nor carries a VLAN or a bond, stays down.
    pub interfaces: Vec<Interface>,
    /// Beside those that addresses and gateways imply.
    pub routes: Vec<Route>,
}

impl Default for System {
    fn default() -> Self {
        Self {
            hostname: "weir".to_owned(),
            hardware_profile: AUTO.to_owned(),
            dns: Vec::new(),
            ntp: Vec::new(),
            ssh_keys: Vec::new(),
            snmp: None,
            interfaces: Vec::new(),
            routes: Vec::new(),
        }
    }
}

impl System {
    /// The TCP port of the API on the appliance.
    pub const API_PORT: u16 = 9443;
    /// The TCP ports that answer only on management interfaces.
    pub const TCP_PORTS: [u16; 2] = [22, Self::API_PORT];
    /// The UDP port that does.
    pub const SNMP_PORT: u16 = 161;

    /// The hardware profile, and its name.
    pub fn profile(&self) -> Result<(&str, Profile), String> {
        let given = self.hardware_profile.trim_start_matches('\u{feff}').trim();
        if given.contains('=') {
            return Ok(("custom", Profile::parse(given).map_err(|fault| fault.to_string())?));
        }
        let names = || Vec::from_iter(Profile::all().map(|(name, _)| name)).join(", ");
        let missing = || format!("give the text of a profile, or one of {}", names());
        Ok((given, Profile::built_in(given).ok_or_else(missing)?))
    }

    /// The interface of this name.
    pub fn interface(&self, name: &str) -> Option<&Interface> {
        self.interfaces.iter().find(|it| it.name == name)
    }

    /// Those that have this role.
    pub fn with_role(&self, role: InterfaceRole) -> impl Iterator<Item = &Interface> {
        self.interfaces.iter().filter(move |it| it.role == Some(role))
    }

    /// The machine's ports that an interface's frames pass through. It must be valid.
    pub fn ports_of<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        match self.interface(name) {
            Some(Interface { vlan: Some(vlan), .. }) => self.ports_of(&vlan.parent),
            Some(Interface { bond: Some(bond), .. }) => bond.ports.iter().map(|it| &**it).collect(),
            _ => vec![name],
        }
    }

    /// Whether a change from this to `other` could cut an operator off.
    pub fn has_other_network(&self, other: &Self) -> bool {
        (&self.interfaces, &self.routes) != (&other.interfaces, &other.routes)
    }
}

/// A port of the machine, a VLAN or a bond.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Interface {
    /// The port's name, or a new one for a VLAN or a bond.
    pub name: String,
    /// Without it, the interface only carries VLANs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<InterfaceRole>,
    /// Whether it takes an address by DHCP, and heeds IPv6 routers.
    #[serde(default)]
    pub dhcp: bool,
    /// Its static addresses.
    #[serde(default)]
    pub addresses: Vec<InterfaceAddress>,
    /// Its default routers: at most one for IPv4, and one for IPv6.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub gateways: Vec<IpAddr>,
    /// Makes it a VLAN.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vlan: Option<Vlan>,
    /// Makes it a bond.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bond: Option<Bond>,
}

/// What an interface is for.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum InterfaceRole {
    /// The API, the console, SSH and SNMP answer only here.
    Management,
    /// It faces the clients, and has the packet filter.
    Outside,
    /// It faces the origins.
    Inside,
}

/// An address with the length of its prefix, such as `192.0.2.10/24`.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String)]
pub struct InterfaceAddress(pub IpNet);

impl TryFrom<String> for InterfaceAddress {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim();
        let fault =
            |_| format!("`{text}` is no address with a prefix length, such as 192.0.2.10/24");
        text.parse().map(Self).map_err(fault)
    }
}

impl fmt::Display for InterfaceAddress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl From<InterfaceAddress> for String {
    fn from(address: InterfaceAddress) -> Self {
        address.to_string()
    }
}

/// An 802.1Q VLAN.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Vlan {
    /// The port or the bond that carries it.
    pub parent: String,
    /// Its tag.
    #[schema(minimum = 1, maximum = 4094)]
    pub id: u16,
}

/// Ports that act as one.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Bond {
    /// Their names.
    pub ports: Vec<String>,
    /// How they share the work.
    #[serde(default)]
    pub mode: BondMode,
}

/// How the ports of a bond share the work.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum BondMode {
    /// One at a time, with any switch.
    #[default]
    ActiveBackup,
    /// All, by 802.3ad.
    Lacp,
}

/// A static route.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// Where it leads.
    pub to: Network,
    /// The router.
    #[schema(value_type = String)]
    pub via: IpAddr,
    /// The name of the interface that the router is on.
    pub interface: String,
}

/// A read-only SNMPv3 user, with SHA-256 and AES. Its passphrases are no part of the configuration.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Snmp {
    /// Its name.
    pub user: String,
    /// `sysLocation`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// `sysContact`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contact: Option<String>,
}
