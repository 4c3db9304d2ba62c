//! The files for systemd-networkd and nftables that valid settings come to.

use std::collections::{BTreeMap, BTreeSet};

use weir_config::{BondMode, Interface, InterfaceRole, System};
use weir_filter::KERNEL_PORT;

/// Starts the name of each file.
pub const PREFIX: &str = "50-weir-";
/// Has only the default routes of the management interfaces.
const MANAGEMENT_TABLE: u32 = 100;

/// By name. `taken` is the port that DPDK has, whose settings go to its stand-in.
pub fn networkd(system: &System, taken: Option<&str>) -> BTreeMap<String, String> {
    let mut links = BTreeSet::new();
    let mut files = BTreeMap::new();
    for interface in &system.interfaces {
        links.extend(system.ports_of(&interface.name).into_iter().chain([&*interface.name]));
        files
            .extend(netdev(interface).map(|it| (format!("{PREFIX}{}.netdev", interface.name), it)));
    }
    for name in links {
        let known_as = if taken == Some(name) { KERNEL_PORT } else { name };
        let mut lines = vec![format!("[Match]\nName={known_as}\n\n[Network]")];
        for other in &system.interfaces {
            if other.vlan.as_ref().is_some_and(|it| it.parent == name) {
                lines.push(format!("VLAN={}", other.name));
            }
            if other.bond.as_ref().is_some_and(|it| it.ports.iter().any(|port| port == name)) {
                lines.push(format!("Bond={}", other.name));
            }
        }
        match system.interface(name).and_then(|it| Some((it, it.role?))) {
            Some((interface, role)) => lines.extend(addressing(system, interface, role)),
            None => lines.push("LinkLocalAddressing=no\nIPv6AcceptRA=no".to_owned()),
        }
        files.insert(format!("{PREFIX}{name}.network"), lines.join("\n") + "\n");
    }
    files
}

fn netdev(Interface { name, vlan, bond, .. }: &Interface) -> Option<String> {
    let vlan = vlan.as_ref().map(|it| format!("vlan\n\n[VLAN]\nId={}\n# On {}.", it.id, it.parent));
    let bond = bond.as_ref().map(|it| {
        let mode = match it.mode {
            BondMode::ActiveBackup => "active-backup",
            BondMode::Lacp => "802.3ad\nTransmitHashPolicy=layer3+4",
        };
        format!("bond\n\n[Bond]\nMIIMonitorSec=100ms\nMode={mode}")
    });
    Some(format!("[NetDev]\nName={name}\nKind={}\n", vlan.or(bond)?))
}

/// It goes on in the section `[Network]`.
fn addressing(system: &System, interface: &Interface, role: InterfaceRole) -> Vec<String> {
    // Clients are anywhere, so the outside's default route comes first.
    let metric = match role {
        InterfaceRole::Outside => 100,
        InterfaceRole::Inside => 200,
        InterfaceRole::Management => 300,
    };
    let mut lines = vec![format!("IPv6AcceptRA={}", interface.dhcp)];
    lines.extend(interface.addresses.iter().map(|it| format!("Address={it}")));
    if interface.dhcp {
        let (dns, ntp) = (system.dns.is_empty(), system.ntp.is_empty());
        lines.push(format!(
            "DHCP=ipv4\n\n[DHCPv4]\nClientIdentifier=mac\nUseHostname=no\nUseDNS={dns}\nUseNTP={ntp}\n\
             RouteMetric={metric}\n\n[IPv6AcceptRA]\nUseDNS={dns}\nRouteMetric={metric}"
        ));
    }
    let gateways = interface.gateways.iter().map(ToString::to_string);
    lines.extend(gateways.clone().map(|it| format!("\n[Route]\nGateway={it}\nMetric={metric}")));
    for route in system.routes.iter().filter(|it| it.interface == interface.name) {
        lines.push(format!("\n[Route]\nDestination={}\nGateway={}", route.to, route.via));
    }
    if role == InterfaceRole::Management {
        let learned =
            ["_dhcp4", "_ipv6ra"].map(String::from).into_iter().filter(|_| interface.dhcp);
        let route = |it| format!("\n[Route]\nGateway={it}\nTable={MANAGEMENT_TABLE}");
        lines.extend(gateways.chain(learned).map(route).chain(answering_rules()));
    }
    lines
}

/// Management's answers take its own default route, and never the outside's.
fn answering_rules() -> impl Iterator<Item = String> {
    let ports = System::TCP_PORTS.map(|port| ("tcp", port)).into_iter();
    ports.chain([("udp", System::SNMP_PORT)]).map(|(protocol, port)| {
        let rule =
            format!("\n[RoutingPolicyRule]\nFamily=both\nIPProtocol={protocol}\nSourcePort={port}");
        format!(
            "{rule}\nPriority=100\nTable=main\nSuppressPrefixLength=0\n\
             {rule}\nPriority=101\nTable={MANAGEMENT_TABLE}"
        )
    })
}

/// It replaces the last in one step. It tracks no connections, which would cost every packet.
pub fn firewall(system: &System, taken: Option<&str>) -> String {
    let names = system.with_role(InterfaceRole::Management).map(|it| &*it.name);
    let names = names.map(|name| if taken == Some(name) { KERNEL_PORT } else { name });
    let names = Vec::from_iter(names.chain(["lo"]).map(|name| format!("\"{name}\""))).join(", ");
    let ([ssh, api], snmp) = (System::TCP_PORTS, System::SNMP_PORT);
    format!(
        "flush ruleset
table inet weir {{
    chain input {{
        type filter hook input priority filter
        tcp dport {{ {ssh}, {api} }} iifname != {{ {names} }} drop
        udp dport {snmp} iifname != {{ {names} }} drop
    }}
    # Else a site could have the API as its origin, and so show it to the outside.
    chain output {{
        type filter hook output priority filter
        oif \"lo\" meta skuid \"weir-nginx\" tcp dport {{ {ssh}, {api} }} reject with tcp reset
    }}
}}
"
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn trunk() -> System {
        let system: System = serde_json::from_value(json!({
            "interfaces": [
                {"name": "eno1", "role": "management", "addresses": ["10.0.0.2/24"], "gateways": ["10.0.0.1"]},
                {"name": "bond0", "bond": {"ports": ["ens1", "ens2"], "mode": "lacp"}},
                {"name": "wan", "role": "outside", "dhcp": true, "vlan": {"parent": "bond0", "id": 7}},
                {"name": "lan", "role": "inside", "addresses": ["10.1.0.2/24"], "vlan": {"parent": "eno2", "id": 8}},
            ],
            "routes": [{"to": "10.2.0.0/16", "via": "10.1.0.1", "interface": "lan"}],
        }))
        .unwrap();
        system.validate().unwrap();
        system
    }

    #[test]
    fn carriers_get_files_without_being_named() {
        let files = networkd(&trunk(), None);
        let has = |file: &str, text: &str| files[&format!("{PREFIX}{file}")].contains(text);
        assert!(has("ens1.network", "Bond=bond0") && has("ens2.network", "Bond=bond0"));
        assert!(has("bond0.netdev", "Mode=802.3ad") && has("bond0.network", "VLAN=wan"));
        assert!(
            has("eno2.network", "VLAN=lan\nLinkLocalAddressing=no") && has("lan.netdev", "Id=8")
        );
        assert!(has("lan.network", "Destination=10.2.0.0/16\nGateway=10.1.0.1"));
        assert!(
            has("eno1.network", "Gateway=10.0.0.1\nTable=100") && !has("wan.network", "Table=")
        );
    }

    #[test]
    fn the_port_that_dpdk_has_is_known_by_its_stand_in() {
        let files = networkd(&trunk(), Some("eno2"));
        assert!(files["50-weir-eno2.network"].starts_with("[Match]\nName=weir0\n"));
        assert!(firewall(&trunk(), Some("eno2")).contains(r#"!= { "eno1", "lo" } drop"#));
    }
}
