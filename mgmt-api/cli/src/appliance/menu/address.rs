//! Sets the management address.

use anyhow::{Context, anyhow, ensure};
use serde_json::Value;
use weir_config::{Config, Interface, InterfaceAddress, InterfaceRole, System, Vlan};
use weir_system::Call;

use super::{api, ask_usual, prompt};
use crate::client::output::cell;
use crate::client::system;

const MANAGEMENT: Option<InterfaceRole> = Some(InterfaceRole::Management);

pub fn set() -> anyhow::Result<()> {
    let api = api()?;
    println!("{}", system::links(&ask_usual::<Value>(Call::Status)?));
    let interface = inquire()?;

    let revision = &api.get("/status")?["revision"];
    ensure!(revision["unconfirmed"].is_null(), "another change is on trial: it ends by itself");
    let mut config: Config = serde_json::from_value(api.get("/config")?)?;
    replace_management(config.system.get_or_insert_default(), interface)?;
    let change = api
        .request("PUT", "/config")
        .query("comment", Some("the management address, from the console"));
    let outcome = change
        .header("If-Match", Some(cell(&revision["number"])))
        .send_json(&serde_json::to_value(config)?)?;
    if std::env::var_os("SSH_CONNECTION").is_some() && !outcome["revision"]["unconfirmed"].is_null()
    {
        println!("The address is on trial: sign in at it within two minutes, and confirm it.");
        return Ok(());
    }
    // Whoever is at the machine cannot be cut off.
    api.request("POST", "/config/confirm")
        .header("If-Match", Some(cell(&outcome["revision"]["number"])))
        .call()?;
    println!("The address is set.");
    Ok(())
}

fn inquire() -> anyhow::Result<Interface> {
    let mut interface =
        Interface { name: prompt("Interface")?, role: MANAGEMENT, ..Interface::default() };
    if let id @ [_, ..] = prompt("VLAN id, or Enter for none")?.as_bytes() {
        let id = String::from_utf8_lossy(id).parse().context("that is no VLAN id")?;
        let parent = std::mem::replace(&mut interface.name, format!("vlan{id}"));
        interface.vlan = Some(Vlan { parent, id });
    }
    let address = prompt("Address, such as 192.0.2.10/24, or `dhcp`")?;
    interface.dhcp = address.eq_ignore_ascii_case("dhcp");
    if !interface.dhcp {
        interface.addresses = vec![InterfaceAddress::try_from(address).map_err(|it| anyhow!(it))?];
        let gateway = Some(prompt("Gateway, or Enter for none")?).filter(|it| !it.is_empty());
        interface.gateways.extend(
            gateway
                .map(|it| it.parse::<std::net::IpAddr>())
                .transpose()
                .context("that is no gateway")?,
        );
    }
    Ok(interface)
}

/// Other management interfaces go, or stay as mere carriers. A route stays if its router is in reach.
fn replace_management(system: &mut System, mut new: Interface) -> anyhow::Result<()> {
    if let Some(old) = system.interface(&new.name) {
        ensure!(old.role.is_none() || old.role == MANAGEMENT, "{} has another role", old.name);
        new.bond.clone_from(&old.bond);
        new.vlan = new.vlan.or(old.vlan.clone());
    }
    let former =
        Vec::from_iter(system.with_role(InterfaceRole::Management).map(|it| it.name.clone()));
    system.routes.retain_mut(|route| {
        if !former.contains(&route.interface) {
            return true;
        }
        route.interface.clone_from(&new.name);
        new.dhcp || new.addresses.iter().any(|it| it.0.contains(&route.via))
    });
    let is_needed = |bond: &Interface, all: &[Interface]| {
        all.iter().chain([&new]).flat_map(|it| &it.vlan).any(|it| it.parent == bond.name)
    };
    let all = std::mem::take(&mut system.interfaces);
    for old in all.iter().filter(|it| it.name != new.name) {
        if old.role != MANAGEMENT {
            system.interfaces.push(old.clone());
        } else if old.bond.is_some() && is_needed(old, &all) {
            system.interfaces.push(Interface {
                name: old.name.clone(),
                bond: old.bond.clone(),
                ..Interface::default()
            });
        }
    }
    system.interfaces.insert(0, new);
    Ok(())
}

#[test]
fn the_other_roles_and_their_carriers_stay() {
    let system = |value: Value| serde_json::from_value::<System>(value).unwrap();
    let wan = serde_json::json!({"name": "wan", "role": "outside", "dhcp": true, "vlan": {"parent": "bond0", "id": 7}});
    let (bond, route) = (
        serde_json::json!({"ports": ["a", "b"]}),
        serde_json::json!({"to": "10.9.0.0/16", "via": "10.0.0.1", "interface": "bond0"}),
    );
    let mut changed = system(serde_json::json!({
        "interfaces": [{"name": "bond0", "role": "management", "addresses": ["10.0.0.2/24"], "bond": bond}, wan],
        "routes": [route],
    }));
    let new = serde_json::json!({"name": "c", "role": "management", "addresses": ["10.1.0.2/24"]});
    replace_management(&mut changed, serde_json::from_value(new.clone()).unwrap()).unwrap();
    assert_eq!(
        changed,
        system(serde_json::json!({"interfaces": [new, {"name": "bond0", "bond": bond}, wan]}))
    );
    changed.validate().unwrap();

    let taken = Interface { name: "wan".to_owned(), ..Interface::default() };
    assert!(replace_management(&mut changed, taken).is_err());
}
