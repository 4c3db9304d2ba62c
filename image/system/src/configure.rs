//! Puts settings in force, and keeps them for the next boot.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use weir_config::{Config, Format, Interface, InterfaceRole, Invalid, System};
use weir_hardware::Topology;
use weir_system::{Layout, Settings, SnmpSecrets, credential, image_version};

use crate::tools::{PUBLIC, SECRET, names, put, read, run, set, systemctl};
use crate::{OWN_STATE, hardware, network};

const NETWORKD: &str = "/run/systemd/network";
const FIREWALL: &str = "/run/weir/firewall.nft";

/// The second is for this version alone, which may not understand what a later one has left in the first.
fn kept() -> [PathBuf; 2] {
    ["settings.json".to_owned(), format!("settings-{}.json", image_version())]
        .map(|it| Path::new(OWN_STATE).join(it))
}

/// Those that were last put in force.
pub fn last() -> Option<Settings> {
    let mut readable =
        kept().into_iter().filter_map(|it| serde_json::from_str::<Settings>(&read(it)).ok());
    readable.find(|it| it.system.validate().is_ok())
}

/// Sets the machine up as it was last told to, so that the sites need not wait for the API.
pub fn prepare() -> anyhow::Result<()> {
    let topology = Topology::detect(Path::new("/"))?;
    let given = || {
        let text = credential("weir.config")?;
        let config = Config::parse(&text, Format::guess(&text)).ok()?;
        config.validate().ok().and(config.system)
    };
    let first = || Settings { system: given().unwrap_or_else(|| factory(&topology)), snmp: None };
    let settings = last().unwrap_or_else(first);
    let layout = hardware::lay_out(&settings.system, topology)?;
    follow(&settings, &layout)
}

/// Management by DHCP on the first port.
fn factory(topology: &Topology) -> System {
    let driven = topology.ports.iter().filter(|it| it.pci.as_ref() != Some(&it.name));
    // A service processor's USB port leads to no network.
    let first = driven.min_by_key(|it| it.pci.is_none());
    let management = Interface {
        name: first.map_or("eth0", |it| &it.name).to_owned(),
        role: Some(InterfaceRole::Management),
        dhcp: true,
        ..Interface::default()
    };
    System { interfaces: vec![management], ..System::default() }
}

pub fn in_force(layout: &Layout) -> System {
    last().map_or_else(|| layout.system.clone(), |it| it.system)
}

fn ports(layout: &Layout) -> BTreeSet<String> {
    let is_port = |name: &String| Path::new("/sys/class/net").join(name).join("device").exists();
    let own = names("/sys/class/net").into_iter().filter(is_port);
    own.chain(hardware::taken(layout).map(str::to_owned)).collect()
}

/// Those that `system` needs, and the machine lacks.
pub fn lost_ports<'a>(system: &'a System, layout: &Layout) -> BTreeSet<&'a str> {
    let (ports, needed) =
        (ports(layout), system.interfaces.iter().flat_map(|it| system.ports_of(&it.name)));
    needed.filter(|&it| !ports.contains(it)).collect()
}

/// Finds an interface that needs a port which the machine lacks, or takes the name of one that it has.
pub fn check(system: &System, layout: &Layout) -> Result<(), Invalid> {
    system.validate()?;
    let (ports, in_force) = (ports(layout), in_force(layout));
    // A card that has died must not stand in the way of mending the rest.
    let lost = lost_ports(&in_force, layout);
    for (index, Interface { name, vlan, bond, .. }) in system.interfaces.iter().enumerate() {
        let invalid =
            |problem| Err(Invalid::new(format!("system.interfaces[{index}].name"), problem));
        if (vlan.is_some() || bond.is_some()) && ports.contains(name) {
            return invalid(format!("{name} is the name of a port"));
        }
        if let Some(missing) =
            system.ports_of(name).into_iter().find(|&it| !ports.contains(it) && !lost.contains(it))
        {
            let known = Vec::from_iter(ports.iter().map(String::as_str)).join(", ");
            return invalid(format!("this machine has no port {missing}, only {known}"));
        }
    }
    Ok(())
}

pub fn configure(settings: &Settings) -> anyhow::Result<()> {
    settings.system.validate()?;
    settings.snmp.iter().try_for_each(SnmpSecrets::validate)?;
    let layout = hardware::follow_outside(&settings.system, Layout::read()?)?;
    // In this order, a full disk does not keep a network from being mended.
    follow(settings, &layout)?;
    let text = serde_json::to_string(settings)?;
    kept().into_iter().try_for_each(|file| put(file, &text, SECRET).map(drop))
}

fn follow(Settings { system, snmp }: &Settings, layout: &Layout) -> anyhow::Result<()> {
    put(FIREWALL, &network::firewall(system, hardware::taken(layout)), PUBLIC)?;
    run("nft", &["--file", FIREWALL])?;
    set("/proc/sys/kernel/hostname", &system.hostname)?;
    follow_network(system, layout)?;

    let dns = Vec::from_iter(system.dns.iter().map(ToString::to_string));
    let servers = [("resolved", "[Resolve]\nDNS", &dns), ("timesyncd", "[Time]\nNTP", &system.ntp)];
    for (service, key, servers) in servers {
        let text = if servers.is_empty() {
            String::new()
        } else {
            format!("{key}={}\n", servers.join(" "))
        };
        if put(format!("/run/systemd/{service}.conf.d/weir-servers.conf"), &text, PUBLIC)? {
            systemctl("try-restart", &format!("systemd-{service}"))?;
        }
    }
    // Neither starts with an empty file. The restart also ends the sessions of a key that has gone.
    let keys: String = system.ssh_keys.iter().map(|key| format!("{}\n", key.trim())).collect();
    if put("/run/weir/authorized_keys", &keys, PUBLIC)? {
        systemctl("restart", "weir-ssh")?;
    }
    if put("/run/weir/snmpd.conf", &snmpd(system, snmp.as_ref()).unwrap_or_default(), SECRET)? {
        systemctl("restart", "weir-snmp")?;
    }
    Ok(())
}

fn follow_network(system: &System, layout: &Layout) -> anyhow::Result<()> {
    let (files, folder) = (network::networkd(system, hardware::taken(layout)), Path::new(NETWORKD));
    let mut has_changed = false;
    for name in names(folder) {
        let Some(link) = name.strip_prefix(network::PREFIX) else { continue };
        if files.get(&name) != Some(&read(folder.join(&name))) {
            fs::remove_file(folder.join(&name))?;
            has_changed = true;
            // networkd neither changes nor removes what it has made. It may have gone with its parent.
            _ = link
                .strip_suffix(".netdev")
                .map(|link| run("ip", &["link", "delete", "dev", link]));
        }
    }
    for (name, text) in &files {
        has_changed |= put(folder.join(name), text, PUBLIC)?;
    }
    if has_changed { systemctl("try-reload-or-restart", "systemd-networkd") } else { Ok(()) }
}

fn snmpd(system: &System, secrets: Option<&SnmpSecrets>) -> Option<String> {
    let (snmp, SnmpSecrets { authentication, privacy }) = (system.snmp.as_ref()?, secrets?);
    let (user, port) = (&snmp.user, System::SNMP_PORT);
    let mut text = format!(
        "agentaddress udp:{port},udp6:{port}\ndisk /var\nsysName {}\n\
         createUser {user} SHA-256 \"{authentication}\" AES \"{privacy}\"\nrouser {user} priv\n",
        system.hostname
    );
    text.extend(snmp.location.iter().map(|it| format!("sysLocation {it}\n")));
    text.extend(snmp.contact.iter().map(|it| format!("sysContact {it}\n")));
    Some(text)
}
